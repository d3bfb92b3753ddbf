"""What a synthetic series does apart from its seasons: noise, a level, a slope, cycles and shocks."""

import math

import numpy as np

from informer_hf.pretraining.draws import Draws, lingering, standardised


def volatility(draw: Draws, cycle: float) -> np.ndarray:
    """Calm and wild times, as a factor near 1."""
    logarithm = np.zeros(draw.steps)
    if draw.chance(0.6):
        logarithm += draw.between(0.1, 0.6) * draw.wander(draw.size(2, 40) * math.sqrt(cycle))
    if draw.chance(0.3):
        logarithm += draw.between(0.2, 0.7) * draw.regimes(draw.size(15, 150) * math.sqrt(cycle))
    return np.exp(logarithm)


def slow_course(draw: Draws, year: float) -> np.ndarray:
    """A series of weeks, months or years, as in business and economics, whose steps are of about unit size."""
    unrest = volatility(draw, year)
    smooth = draw.chance(0.5 if year == 1 else 0.25 if year <= 12 else 0.12)
    course = np.zeros(draw.steps)
    if not smooth or draw.chance(0.4):
        kept = draw.one_of(0, 0, draw.between(-0.3, 0.5), draw.between(0.3, 0.95))
        course += lingering(draw.shocks() * unrest, kept) * (draw.size(0.1, 0.8) if smooth else 1)
    pace = 1.0 if smooth else draw.size(0.15, 2.0) / year**0.3
    if smooth or draw.chance(0.72):
        steps = lingering(draw.shocks() * unrest, draw.between(0, 0.75) if smooth else draw.one_of(0, 0, 0.3))
        course += pace * lingering(steps, draw.one_of(1, 1, 1 - draw.size(0.03, 0.5) / year**0.7))
    if draw.chance(0.85 if year <= 12 else 0.6):
        course += growth(draw, year).cumsum() * pace * draw.size(0.2, 3.5) / year**0.33
    if year == 1 and draw.chance(0.4):  # long booms that are partly undone
        course += waves(draw, draw.size(10, 30)) * pace * draw.size(2, 8)
    if draw.chance(0.3):
        course += waves(draw, draw.size(4, 12) * year**0.9) * pace * draw.size(0.5, 3) * year**0.4
    if draw.chance(0.45):  # slumps and booms that take some steps to unfold, and may pass
        onsets = draw.jumps(draw.size(0.04, 0.25) / year)
        onsets = -np.abs(onsets) if draw.chance(0.5) else onsets
        kept = math.exp(-1 / (draw.size(0.2, 1.2) * year))
        unfolding = lingering(onsets, kept) * (1 - kept) * year**0.5
        course += lingering(unfolding, draw.one_of(1, 1 - 0.3 / year)) * pace * draw.size(2, 9)
    if draw.chance(0.12):
        course += crises(draw, year)
    return course + disruptions(draw, year)


def crises(draw: Draws, year: float) -> np.ndarray:
    """Sudden falls, or at times rises, that heal within a year or two and do not come back with the season."""
    onsets = np.abs(draw.jumps(draw.size(0.08, 0.4) / year)) * draw.one_of(-1, -1, -1, 1)
    falling = lingering(onsets, math.exp(-1 / (draw.size(0.03, 0.12) * year)))
    return lingering(falling, math.exp(-1 / (draw.size(0.1, 0.8) * year))) * draw.size(2, 10) / year**0.25


def growth(draw: Draws, year: float) -> np.ndarray:
    """A slope of about unit size that drifts and breaks, and more often rises than falls."""
    slope = np.full(draw.steps, draw.rng.normal(0.7, 0.8))
    if draw.chance(0.65):
        slope += draw.size(0.2, 1.3) * draw.wander(draw.size(1.5, 20) * year**0.8)
    if draw.chance(0.5):
        slope += draw.size(0.3, 1.5) * draw.regimes(draw.size(3, 30) * year**0.8)
    if draw.chance(0.3):  # growth comes in spurts, with standstills between
        slope *= 0.15 + 1.5 * (draw.regimes(draw.size(2, 10) * year**0.8) > 0)
    return slope


def fast_course(draw: Draws, cycle: float) -> np.ndarray:
    """A series of days or less, as from sensors and demand: noise and weather at several time scales."""
    unrest = volatility(draw, cycle)
    course = np.zeros(draw.steps)
    smooth = draw.chance(0.2 if cycle <= 7 else 0.4)
    if not smooth or draw.chance(0.4):
        course += draw.shocks() * unrest * (draw.size(0.1, 0.7) if smooth else 1)
    if smooth or draw.chance(0.7):
        steps = lingering(draw.shocks() * unrest, draw.one_of(0, draw.between(0, 0.8)) if smooth else 0)
        memory = draw.size(0.15, 8 if smooth else 2) * cycle + 0.5
        size = 1 if smooth else draw.size(0.3, 2) * math.sqrt(2 / memory)
        course += lingering(steps, math.exp(-1 / memory)) * size
    reach = math.sqrt(cycle) / 2 if smooth else 1
    if draw.chance(0.2):  # a settled series, which always comes back
        return course + disruptions(draw, 2 * cycle)
    if draw.chance(0.7):
        course += draw.wander(draw.size(2, 40) * cycle) * draw.size(0.15, 2) * reach
    if draw.chance(0.4):
        course += (draw.shocks() * unrest).cumsum() * draw.size(0.03, 0.7) * reach / math.sqrt(cycle)
    if draw.chance(0.4):
        course += growth(draw, 4 * cycle).cumsum() * draw.size(0.01, 0.5) * reach / cycle
    if draw.chance(0.12):
        course += waves(draw, draw.size(4, 30 * cycle)) * draw.size(0.5, 4)
    return course + disruptions(draw, 2 * cycle)


def market_course(draw: Draws) -> np.ndarray:
    """A random walk whose steps come in calm and wild spells, as a price's do."""
    steps = lingering(draw.shocks() * volatility(draw, 9), draw.one_of(0, 0, draw.between(-0.15, 0.25)))
    return lingering(steps + draw.rng.normal(0.02, 0.04), draw.one_of(1, 1, 1 - draw.size(0.002, 0.05)))


def waves(draw: Draws, period: float) -> np.ndarray:
    """A cycle of unit size whose length and height vary."""
    phase = (np.exp(draw.size(0.02, 0.5) * draw.wander(period / 2)) / period).cumsum() + draw.rng.random()
    return np.sin(2 * np.pi * phase) * (1.3 + draw.between(0, 0.6) * draw.wander(period))


def disruptions(draw: Draws, cycle: float) -> np.ndarray:
    """Lasting shifts, passing regimes, and spikes that fade."""
    found = np.zeros(draw.steps)
    if draw.chance(0.35):
        found += (
            draw.jumps(draw.size(0.02, 0.2) / (2 + cycle) ** 0.9).cumsum() * draw.one_of(1, 1, 1, 6) * draw.size(2, 10)
        )
    if draw.chance(0.15):
        duration = draw.size(0.3, 5) * (2 + cycle**0.8)
        found += draw.spells(draw.size(0.03, 0.5) / duration, duration) * draw.one_of(-1, 1) * draw.size(2, 20)
    if draw.chance(0.3):
        spikes = draw.jumps(draw.size(0.003, 0.08))
        spikes = spikes if draw.chance(0.25) else np.abs(spikes) * draw.one_of(1, 1, -1)
        found += lingering(spikes, draw.one_of(0, 0, draw.between(0.3, 0.9))) * draw.size(3, 15)
    return found


def outbreaks(draw: Draws, duration: float) -> np.ndarray:
    """The logarithm of a rate that takes off and dies down in waves, as an epidemic's or a launch's does."""
    slope = draw.wander(duration * draw.size(0.7, 3)) + draw.between(0, 0.6) * draw.regimes(2 * duration)
    return standardised(lingering(slope, 1 - 1 / (duration * draw.size(2, 10)))) * draw.between(0.7, 2.5)
