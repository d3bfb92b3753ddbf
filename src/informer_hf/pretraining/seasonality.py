"""The seasons and dated events of a synthetic series. Each function's result is of about unit size."""

import numpy as np

from informer_hf.pretraining.draws import Draws, lingering, standardised


def profile(draw: Draws, points: int) -> np.ndarray:
    """One cycle: harmonics, peaks, a plateau, a ramp, or a value of its own for each point."""
    rng, phase = draw.rng, np.arange(points) / points
    kind = draw.rng.random()
    if points <= 12 and kind < 0.45:
        return standardised(rng.standard_t(4, points))
    orders = np.arange(1, min(points // 2, round(draw.size(1, 12))) + 1)[:, None]
    heights = rng.standard_normal(orders.shape) / orders ** draw.between(0.5, 2)
    heights[0] = draw.between(0.5, 1.5)
    shape = standardised((heights * np.sin(2 * np.pi * (orders * phase + rng.random(orders.shape)))).sum(axis=0))
    if kind > 0.97:
        shape = standardised(phase) * draw.one_of(-1, 1)
    elif kind > 0.85:
        shape = 0.3 * shape + 2 * np.tanh(draw.size(2, 20) * (np.sin(2 * np.pi * phase) + draw.between(-0.6, 0.6)))
    if draw.chance(0.4):
        for _ in range(draw.whole(1, 3)):
            distance = np.abs((phase - rng.integers(points) / points + 0.5) % 1 - 0.5)
            shape = shape + np.exp(-((distance / draw.size(0.008, 0.08)) ** 2)) * rng.normal(1.5, 2.5)
    return standardised(shape)


def repeated(draw: Draws, period: float, shape: np.ndarray | None = None, steadiness: float = 1) -> np.ndarray:
    """A profile, cycle after cycle, that may change its shape and height as it goes."""
    points = max(2, round(period))
    clock = (np.arange(draw.steps) + 0.5) / period + draw.whole(0, points) / points
    at = (clock % 1 * points).astype(int)
    season = (profile(draw, points) if shape is None else shape)[at]
    change = draw.size(0.04, 0.6) / steadiness
    for _ in range(draw.whole(0, 2)):
        season = season + profile(draw, points)[at] * change * draw.wander(draw.size(1, 30) * period)
    if draw.chance(0.5):
        season = season * np.exp(draw.size(0.05, 0.4) / steadiness * draw.wander(draw.size(0.5, 20) * period))
    if draw.chance(0.06 / steadiness):
        season = np.where(draw.regimes(draw.size(5, 40) * period) > 0.5, profile(draw, points)[at], season)
    return season


def echoes(draw: Draws, period: int) -> np.ndarray:
    """Noise that comes back a season later, as in a seasonal ARIMA."""
    return lingering(lingering(draw.shocks(), draw.between(0, 0.8)), draw.between(0.4, 0.98), period)


def yearly_peak(draw: Draws, year: float) -> np.ndarray:
    """A peak each year, whose date, height and width vary, as influenza's do."""
    years = np.arange(draw.steps) / year + draw.rng.random()
    count, which = int(years[-1]) + 1, years.astype(int)
    dates = 0.5 + draw.rng.normal(0, draw.size(0.01, 0.08), count)
    widths = draw.size(0.04, 0.15) * np.exp(draw.rng.normal(0, 0.2, count))
    heights = np.exp(draw.rng.normal(0, draw.between(0.1, 0.5), count))
    peaks = heights[which] * np.exp(-(np.abs((years % 1 - dates[which]) / widths[which]) ** 1.5))
    return standardised(3 * peaks - draw.between(0, 1) * np.cos(2 * np.pi * years))


def yearly_events(draw: Draws, year: float, week: int, count: int, longest: float) -> np.ndarray:
    """Each event's strength, from 0 to about 1: on a fixed date, on a fixed weekday, or on a date that moves."""
    strength, years = np.zeros(draw.steps), np.arange(-1, draw.steps / year + 1)
    for _ in range(count):
        starts, kind = (years + draw.rng.random()) * year, draw.rng.random()
        if kind > 0.9:
            starts = starts + draw.rng.normal(0, year / 35, len(years))
        if kind > 0.6:
            starts = (starts // week) * week + draw.whole(0, week - 1)
        length = 1 if draw.chance(0.7) else round(draw.size(1, longest))
        at = starts.astype(int)[:, None] + np.arange(length)
        heights = draw.between(0.3, 1.1) * np.exp(draw.rng.normal(0, 0.15, (len(years), 1)))
        heights = heights * np.linspace(draw.between(0.2, 1), 1, length + 1)[1:]
        inside = (at >= 0) & (at < draw.steps)
        strength[at[inside]] = heights[inside]
    return strength


def monthly_seasons(draw: Draws, year: int) -> np.ndarray:
    season = repeated(draw, year) * draw.size(0.4, 9)
    if draw.chance(0.25):
        season = season + echoes(draw, year) * draw.size(0.15, 0.7)
    if year == 12 and draw.chance(0.2):  # the number of working days in a month has this frequency
        season = season + np.sin(2 * np.pi * (0.348 * np.arange(draw.steps) + draw.rng.random())) * draw.size(0.3, 1.2)
    return season


def weekly_seasons(draw: Draws, year: float) -> np.ndarray:
    year = 52 if draw.chance(0.25) else year
    if draw.chance(0.15):
        return yearly_peak(draw, year) * draw.size(3, 20)
    season = repeated(draw, year) * draw.size(0.4, 9)
    if draw.chance(0.5):
        events = yearly_events(draw, year, 1, draw.whole(1, 6), 6)
        season = season + events * draw.one_of(1, 1, -1) * draw.size(3, 25)
    if draw.chance(0.15):
        season = season + repeated(draw, year / 12) * draw.size(0.4, 2)
    return season


def week_profile(draw: Draws, days: int) -> np.ndarray:
    if draw.chance(0.35):
        return profile(draw, days)
    shape = draw.rng.normal(0, draw.size(0.03, 0.3), days)
    shape[-2:] += draw.one_of(-1, -1, 1) * np.array([draw.between(0.2, 1.1), 1])
    return standardised(shape)


def daily_seasons(draw: Draws, week: int, year: float) -> np.ndarray:
    season, height = np.zeros(draw.steps), 0.0
    if draw.chance(0.75):
        height = draw.size(0.5, 25)
        shape = week_profile(draw, week)
        season = repeated(draw, week, shape, steadiness=1 + height / 4) * height
        day_off = shape[-1] * height
        if draw.chance(0.6):  # a holiday is like a Sunday, and a vacation is part of the way there
            off = yearly_events(draw, year, week, draw.whole(3, 12), 14)
            season = season + off * (day_off * draw.between(0.9, 1.3) - season)
            if draw.chance(0.3):
                season = season + moving_feast(draw, year, week) * (day_off - season)
            if draw.chance(0.6):
                season = season + vacations(draw, year) * (day_off * draw.between(1, 2.5) - season)
    if draw.chance(0.7):
        wave = None if draw.chance(0.6) else np.sin(2 * np.pi * np.arange(round(year)) / year) * 1.4
        yearly = yearly_peak(draw, year) if draw.chance(0.07) else repeated(draw, year, wave)
        season = season + yearly * draw.size(0.3, 6)
    if draw.chance(0.25):
        events = yearly_events(draw, year, week, draw.whole(1, 6), 25)
        season = season + events * draw.one_of(1, 1, -1) * draw.size(3, 15)
    if draw.chance(0.12):
        season = season + repeated(draw, year / 12) * draw.size(0.4, 3)
    if draw.chance(0.12):
        season = season + echoes(draw, week) * draw.size(0.15, 0.6)
    return season


def moving_feast(draw: Draws, year: float, week: int) -> np.ndarray:
    """Days off that keep their weekdays and move by weeks from year to year, as Easter's do."""
    years, off = np.arange(-1, draw.steps / year + 1), np.zeros(draw.steps)
    weeks = (years + draw.rng.random()) * year // week + draw.rng.integers(5, size=len(years))
    depths = np.linspace(draw.between(0.2, 1), 1, draw.whole(2, 9))
    at = (weeks.astype(int) * week + draw.whole(0, week - 1))[:, None] + np.arange(len(depths))
    inside = (at >= 0) & (at < draw.steps)
    off[at[inside]] = np.broadcast_to(depths, at.shape)[inside]
    return off


def vacations(draw: Draws, year: float) -> np.ndarray:
    phase, depth = np.arange(draw.steps) / year, np.zeros(draw.steps)
    for _ in range(draw.whole(1, 3)):
        distance = np.abs((phase + draw.rng.random()) % 1 - 0.5) / draw.size(0.012, 0.09)
        depth += draw.between(0.15, 0.6) / (1 + distance ** draw.one_of(2, 4))
    return depth


def hourly_seasons(draw: Draws, day: int) -> np.ndarray:
    """Working days and days of rest, each weekday with quirks of its own, and weather from day to day."""
    shape, hours = day_profile(draw, day), np.arange(day) / day
    clock = np.arange(draw.steps) + draw.whole(0, 7 * day)
    at, days = clock % day, clock // day
    by_day = np.tile(shape, (int(days[-1]) + 2, 1))

    def variant() -> np.ndarray:
        if draw.chance(0.3):  # the same day, a little earlier or later
            return standardised(np.interp(hours + draw.rng.normal(0, 0.04), hours, shape, period=1) - shape)
        return (profile(draw, day) + draw.rng.normal()) * (0.4 + 0.4 * shape.clip(0, 3))

    if draw.chance(0.75):
        weekday = np.arange(len(by_day)) % 7
        resting = day_profile(draw, day) if draw.chance(0.5) else shape + 0.5 * variant()
        resting = (shape + draw.between(0.2, 1) * (resting - shape)) * draw.between(0.3, 1.1) - draw.one_of(0, 0, 0.5)
        rest = np.array([0, 0, 0, 0, draw.one_of(0, 0.1, 0.3), draw.between(0.5, 1), 1])[weekday]
        rest[draw.rng.random(len(rest)) < draw.one_of(0, 0.01, 0.03)] = 1  # holidays
        by_day += rest[:, None] * (resting - shape)
        quirk = draw.size(0.03, 0.35)
        by_day += np.array([0, 0.3, 0.6, 1, 1.5, 1.5, -0.5])[weekday, None] * variant() * quirk
        for named in (0, 4, 5, 6):
            if draw.chance(0.6):
                by_day[weekday == named] += variant() * quirk
    daily, weather = Draws(draw.rng, len(by_day)), draw.size(0.015, 0.25)
    by_day *= np.exp(weather * draw.size(0.5, 2) * daily.wander(draw.size(0.5, 15)))[:, None]
    for _ in range(draw.whole(1, 3)):
        by_day += weather * draw.size(0.3, 2) * daily.wander(draw.size(0.5, 60))[:, None] * variant()
    # Each day ends where the next one begins.
    jumps = (by_day[1:, 0] - by_day[:-1, -1]) - (shape[0] - shape[-1])
    by_day[:-1] += jumps[:, None] * hours ** draw.size(3, 12)
    return by_day[days, at] - shape.mean()


def day_profile(draw: Draws, day: int) -> np.ndarray:
    """A day from its quietest hour on, with 0 as its lowest value: any profile, or waking hours with rushes."""
    if day < 12 or draw.chance(0.4):
        shape = profile(draw, day)
        return np.roll(shape, -shape.argmin()) - shape.min()
    hours = np.arange(day) / day
    rise = np.tanh((hours - draw.between(0.1, 0.3)) / draw.size(0.02, 0.12))
    fall = np.tanh((hours - draw.between(0.6, 0.88)) / draw.size(0.03, 0.12))
    shape = rise - fall
    for _ in range(draw.whole(1, 3)):
        shape = shape + draw.size(0.2, 2.5) * np.exp(
            -(((hours - draw.between(0.15, 0.8)) / draw.size(0.03, 0.15)) ** 2)
        )
    return (shape - shape.min()) / shape.std()
