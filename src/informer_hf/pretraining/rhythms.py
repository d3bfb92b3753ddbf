"""The frequencies that pretraining covers, with the histories and horizons that are usual at each."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Rhythm:
    kind: str  # "years", "months", "weeks", "days", "hours" or "other"
    season: float  # 1 for none
    long_season: float
    usual_horizon: int
    shares: dict[int, float]  # by the longest history of a batch, the share of all windows


YEAR = 365.25
RHYTHMS = (
    Rhythm("years", 1, 1, 8, {16: 2.5, 32: 3, 64: 3, 128: 1, 256: 0.4}),
    Rhythm("months", 4, 1, 10, {16: 1.2, 32: 2, 64: 3, 128: 2, 256: 1.2}),
    Rhythm("months", 12, 1, 18, {16: 1.2, 32: 2.5, 64: 5, 128: 5.5, 256: 2.5, 512: 1}),
    Rhythm("weeks", YEAR / 7, 1, 20, {16: 0.3, 32: 0.5, 64: 1.2, 128: 3.2, 256: 3, 512: 1.5, 1024: 1}),
    Rhythm("days", 7, YEAR, 45, {16: 0.5, 32: 0.8, 64: 1.5, 128: 2.5, 256: 3, 512: 3.5, 1024: 5, 2048: 4}),
    Rhythm("days", 5, YEAR * 5 / 7, 30, {64: 0.2, 128: 0.3, 256: 0.4, 512: 0.5, 1024: 0.5, 2048: 0.8}),
    Rhythm("hours", 24, 168, 72, {32: 0.2, 64: 0.4, 128: 0.7, 256: 1.2, 512: 2.5, 1024: 3.5, 2048: 5}),
    Rhythm("hours", 48, 336, 96, {128: 0.2, 256: 0.2, 512: 0.4, 1024: 0.6, 2048: 1.2}),
    Rhythm("hours", 96, 672, 96, {256: 0.2, 512: 0.2, 1024: 0.4, 2048: 0.9}),
    Rhythm("hours", 144, 1008, 96, {512: 0.1, 1024: 0.2, 2048: 0.4}),
    Rhythm("hours", 288, 2016, 96, {256: 0.1, 512: 0.2, 1024: 0.4, 2048: 1.2}),
    Rhythm("hours", 1440, 10080, 96, {512: 0.1, 1024: 0.1, 2048: 0.3}),
    # A season of any length, drawn for each series.
    Rhythm("other", 0, 1, 32, {16: 0.2, 32: 0.3, 64: 0.6, 128: 1, 256: 1, 512: 1, 1024: 0.8, 2048: 0.6}),
)
