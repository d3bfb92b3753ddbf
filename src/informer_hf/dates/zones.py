"""Recover a time zone from the UTC offsets written in a file."""

import datetime
import re
import zoneinfo

import numpy as np
import pandas as pd

# Abbreviations with several meanings (CST, IST) are left out: an error is better than a wrong instant.
_NAMED_HOURS = {"Z": 0, "UTC": 0, "GMT": 0, "BST": 1, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2, "EET": 2, "EEST": 3}
_NAMED_HOURS |= {"EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "JST": 9, "AEST": 10, "AEDT": 11}
# Many zones share their rules. These are tried first so that the reported name is a familiar one.
_FAMILIAR = (
    *("Europe/Berlin", "Europe/London", "Europe/Helsinki", "Australia/Sydney", "Pacific/Auckland"),
    *("America/New_York", "America/Chicago", "America/Denver", "America/Los_Angeles"),
)


def offset_minutes(zone: str) -> float:
    """Minutes east of UTC for '+01:00', 'Z' or 'CET', and NaN for anything else."""
    if match := re.fullmatch(r"(?:UTC|GMT)?\s*([+-])(\d{1,2}):?(\d\d)?", zone.strip().upper()):
        return int(match[1] + "1") * (int(match[2]) * 60 + int(match[3] or 0)) if int(match[2]) < 24 else np.nan
    return _NAMED_HOURS.get(zone.strip().upper(), np.nan) * 60


def in_zone(utc: pd.DatetimeIndex, offsets: np.ndarray) -> pd.DatetimeIndex:
    """Naive UTC instants in a zone that has these offsets at these instants, or in UTC if none does."""
    instants = utc.tz_localize("UTC")
    known, offsets = instants[utc.notna()], offsets[utc.notna()]
    if not offsets.any():
        return instants
    if (offsets == offsets[0]).all():
        return instants.tz_convert(datetime.timezone(datetime.timedelta(minutes=float(offsets[0]))))
    stride = max(1, len(known) // 200)
    for zone in (*_FAMILIAR, *sorted(name for name in zoneinfo.available_timezones() if "/" in name)):
        if _fits(known[::stride], offsets[::stride], zone) and _fits(known, offsets, zone):
            return instants.tz_convert(zone)
    return instants


def _fits(instants: pd.DatetimeIndex, offsets: np.ndarray, zone: str) -> bool:
    try:
        shift = instants.tz_convert(zone).tz_localize(None) - instants.tz_localize(None)
    except KeyError:  # the system lists a zone that pandas' database lacks
        return False
    return bool((shift.total_seconds() == offsets * 60).all())
