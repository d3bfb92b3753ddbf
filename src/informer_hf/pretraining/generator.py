"""Synthetic series: a hidden course with seasons, seen as a measurement, a price, a count or a running total."""

import math
from dataclasses import replace

import numpy as np

from informer_hf.pretraining.draws import Draws, lingering
from informer_hf.pretraining.rhythms import Rhythm
from informer_hf.pretraining.seasonality import (
    daily_seasons,
    echoes,
    hourly_seasons,
    monthly_seasons,
    profile,
    repeated,
    weekly_seasons,
)
from informer_hf.pretraining.trends import fast_course, market_course, outbreaks, slow_course

LARGEST_EXPONENT = 9.0


def synthetic_series(rng: np.random.Generator, rhythm: Rhythm, steps: int) -> tuple[np.ndarray, Rhythm]:
    """The values, and the rhythm with its season settled."""
    draw = Draws(rng, steps)
    if rhythm.kind == "other":
        season = round(draw.size(2, max(4, min(200, steps / 8))))
        rhythm = replace(rhythm, season=season, long_season=draw.one_of(1, 5 * season, 7 * season))
    kind = rng.random()
    if kind < 0.025:
        values = textbook(draw, rhythm)
    elif kind < 0.06 and rhythm.kind in ("days", "weeks", "other"):
        values = epidemic(draw, rhythm)
    elif 0.06 <= kind < 0.1 and rhythm.kind in ("months", "weeks", "days"):
        values = slow_mover(draw)
    elif kind < 0.12 and rhythm.kind in ("hours", "other"):
        values = machine(draw, rhythm)
    else:
        values = observed_as(draw, hidden_course(draw, rhythm), rhythm)
    return with_quirks(draw, values, rhythm), rhythm


def hidden_course(draw: Draws, rhythm: Rhythm) -> np.ndarray:
    """In units of about one step's noise."""
    season = rhythm.season
    if draw.chance(0.4 if season == 5 and rhythm.kind == "days" else 0.08):
        return market_course(draw)
    if rhythm.kind == "years":
        return slow_course(draw, 1)
    if rhythm.kind == "months":
        return slow_course(draw, season) + (monthly_seasons(draw, int(season)) if draw.chance(0.68) else 0)
    if rhythm.kind == "weeks":
        course = slow_course(draw, season) if draw.chance(0.6) else fast_course(draw, 4)
        return course + (weekly_seasons(draw, season) if draw.chance(0.72) else 0)
    if rhythm.kind == "days":
        return fast_course(draw, season) + daily_seasons(draw, int(season), rhythm.long_season)
    course = fast_course(draw, season) if draw.chance(0.6) or rhythm.kind == "hours" else slow_course(draw, season)
    if draw.chance(0.88 if season <= 96 else 0.6):
        has_week = rhythm.long_season == 7 * season and season >= 4
        daily = hourly_seasons(draw, int(season)) if has_week else repeated(draw, season)
        if draw.chance(0.4):  # busy hours are noisier
            course = course * np.exp(draw.between(0.1, 0.5) * daily.clip(-2, 2))
        course = course + daily * draw.size(1, 50)
        if draw.chance(0.25):
            course = course + echoes(draw, int(season)) * draw.size(0.15, 0.8)
    if season >= 48 and draw.chance(0.2):  # a job that runs on a timer
        course = course + repeated(draw, draw.one_of(max(2, season // 24), draw.whole(2, 60))) * draw.size(0.5, 6)
    return course


def observed_as(draw: Draws, course: np.ndarray, rhythm: Rhythm) -> np.ndarray:
    course = course - np.median(course)
    deviation, kind = course.std() + 1e-9, draw.rng.random()
    is_slow = rhythm.kind in ("years", "months")
    if kind < 0.08:
        return course + deviation * draw.rng.normal(0, 2)
    if kind < 0.28:
        return course - course.min() + deviation * draw.size(0.1, 30)
    if kind < (0.8 if is_slow else 0.68):
        noise = draw.size(0.005, 0.2) if is_slow else draw.size(0.05, 1.2) / deviation
        return grown(course, noise, power=draw.one_of(0, 0, 0.25, 0.5))
    if kind < (0.82 if is_slow else 0.75):
        return bounded(draw, course / deviation)
    return counts(draw, grown(course, min(draw.size(0.02, 0.4), draw.size(0.3, 1.5) / deviation), power=0))


def grown(course: np.ndarray, noise: float, power: float) -> np.ndarray:
    """Positive values whose seasons and noise grow with the level: in proportion for a `power` of 0."""
    exponent = course * min(noise, LARGEST_EXPONENT / (np.abs(course).max() + 1e-9))
    if power == 0:
        return np.exp(exponent)
    return np.logaddexp(0, 8 * (1 + power * exponent)) ** (1 / power) / 8 ** (1 / power)


def bounded(draw: Draws, course: np.ndarray) -> np.ndarray:
    """Values that pile up on a floor or a ceiling, or ease toward both."""
    kind = draw.rng.random()
    if kind < 0.5:
        return np.maximum(course + draw.rng.normal(0.3, 0.6), 0)
    if kind < 0.75:
        return np.clip(course + draw.between(0.5, 5), 0, None).clip(max=np.quantile(course, draw.between(0.5, 0.9)) + 3)
    return 100 / (1 + np.exp(-np.clip(draw.size(0.7, 3) * course + draw.rng.normal(), -20, 20)))


def counts(draw: Draws, rate: np.ndarray) -> np.ndarray:
    """From rare, lumpy orders to large counts."""
    rng = draw.rng
    if draw.chance(0.35):
        rate = rate ** draw.one_of(0, 0.3, 0.6, 1)  # slow movers often sell at a steady rate
        orders = rng.poisson(np.minimum(rate * draw.size(0.03, 1.5), 1e6))
        order_size = draw.size(1, 30)
        dispersion = draw.size(0.7, 10)
        return np.ceil(rng.gamma(orders * dispersion, order_size / dispersion))
    if draw.chance(0.5):
        dispersion = draw.size(1, 100)
        rate = rate * rng.gamma(dispersion, 1 / dispersion, draw.steps)
    return rng.poisson(np.minimum(rate * draw.size(0.3, 300), 1e9)).astype(float)


def slow_mover(draw: Draws) -> np.ndarray:
    """A spare part: rare sales, of one piece or of a usual amount, at a rate that is steady or drifts."""
    drift = draw.wander(draw.size(10, 200)) * draw.one_of(0, draw.size(0.2, 1))
    is_sale = draw.rng.random(draw.steps) < draw.size(0.015, 0.5) * np.exp(drift)
    amounts = draw.size(0.5, 40) * np.exp(draw.normal() * draw.size(0.1, 0.8))
    return is_sale * np.ceil(amounts)


def textbook(draw: Draws, rhythm: Rhythm) -> np.ndarray:
    """A line, a season or both, with little or no noise."""
    steps = np.arange(draw.steps)
    values = draw.normal() * draw.one_of(0, draw.size(0.005, 0.3), draw.size(0.05, 1))
    if draw.chance(0.6):
        values = values + steps * draw.rng.normal(0.5, 1) * draw.size(0.002, 1)
    period = round(rhythm.season) if draw.chance(0.7) and rhythm.season > 1 else draw.size(3, 10 + draw.steps / 8)
    if draw.chance(0.4):
        values = values + np.sin(2 * np.pi * (steps / period + draw.rng.random())) * draw.size(0.5, 5)
    elif draw.chance(0.6):
        values = values + np.resize(profile(draw, round(period)), draw.steps) * draw.size(0.5, 5)
    return values if draw.chance(0.25) else values - values.min() + draw.size(0.5, 200)


def epidemic(draw: Draws, rhythm: Rhythm) -> np.ndarray:
    rate = np.exp(outbreaks(draw, draw.size(10, 60) if rhythm.kind == "days" else draw.size(4, 15)))
    if rhythm.kind == "days" and draw.chance(0.5):
        rate = rate * np.exp(repeated(draw, rhythm.season) * draw.size(0.05, 0.4))
    cases = draw.rng.poisson(
        np.minimum(rate * np.exp(draw.shocks() * draw.size(0.05, 0.5)) * draw.size(0.05, 500), 1e9)
    )
    cases[: draw.whole(0, draw.steps // 2)] *= draw.chance(0.4)
    return (cases.cumsum() if draw.chance(0.6) else cases).astype(float)


def machine(draw: Draws, rhythm: Rhythm) -> np.ndarray:
    """A machine's metric: a quiet floor, with bursts, timed jobs and changes of setting."""
    values = np.exp(lingering(draw.shocks(), draw.one_of(0, 0.5)) * draw.size(0.01, 0.5))
    if draw.chance(0.5):
        values = values * np.exp(draw.regimes(draw.size(100, 3000)) * draw.size(0.05, 1))
    if draw.chance(0.7):
        duration = draw.size(0.1, 20)
        bursts = draw.spells(draw.size(0.003, 0.15) / (1 + duration), duration)
        values = values + bursts * draw.size(0.5, 100) * np.exp(draw.normal() * draw.size(0.05, 1))
    if draw.chance(0.5):
        period = round(draw.one_of(rhythm.season, max(2, rhythm.season / 24), draw.size(3, 100)))
        running = (np.arange(draw.steps) + draw.whole(0, period)) % period < draw.one_of(1, 1, 2, period // 3)
        values = values + running * draw.size(0.1, 30) * np.exp(draw.normal() * draw.size(0.02, 0.5))
    return np.maximum(values - 1.5, 0) if draw.chance(0.12) else values


def with_quirks(draw: Draws, values: np.ndarray, rhythm: Rhythm) -> np.ndarray:
    """What recording and trade do to a series: rounding, sticking, outages, launches and closures."""
    cycle = math.sqrt(rhythm.season)
    if draw.chance(0.012):
        values = values.cumsum()
    if draw.chance(0.08):
        step = np.abs(np.diff(values)).mean() * draw.size(0.2, 3) + 1e-9
        values = np.round(values / step) * step
    if draw.chance(0.04):
        stuck = draw.spells(draw.size(0.005, 0.05) / cycle, draw.size(1, 10) * cycle)
        stuck = stuck if draw.chance(0.6) else draw.rng.random(draw.steps) > draw.size(0.02, 0.3)
        values = values[np.maximum.accumulate(np.where(stuck, 0, np.arange(draw.steps)))]
    if values.min() >= 0:
        if draw.chance(0.06):
            values = values * ~draw.spells(draw.size(0.003, 0.04) / cycle, draw.size(0.1, 5) * cycle)
        if draw.chance(0.04):
            launch = draw.whole(0, draw.steps // 2)
            values = values * np.clip((np.arange(draw.steps) - launch) / draw.one_of(1, draw.size(1, 20) * cycle), 0, 1)
        if draw.chance(0.04):  # a change of size, as after a merger or a new contract
            values = values * np.exp(draw.regimes(draw.size(20, 200) * cycle) * draw.size(0.2, 1))
        if draw.chance(0.02):
            values = values * (np.arange(draw.steps) < draw.whole(draw.steps // 3, draw.steps))
        if rhythm.kind == "days" and draw.chance(0.05):
            values = values * ((np.arange(draw.steps) + draw.whole(0, 6)) % rhythm.season >= draw.whole(1, 2))
    return values
