"""Timing that all benchmarks share."""

import time
from collections.abc import Callable
from statistics import median


def seconds(*jobs: Callable[[], object], rounds: int = 5, least: float = 0.3) -> list[float]:
    """The median time of each job after a warm-up. Jobs take turns, so that a busy moment hits them alike."""
    repeats = [max(1, round(least / _mean_time(job, 1))) for job in jobs]
    times = [[_mean_time(job, count) for job, count in zip(jobs, repeats, strict=True)] for _ in range(rounds)]
    return [median(column) for column in zip(*times, strict=True)]


def _mean_time(job: Callable[[], object], repeats: int) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        job()
    return (time.perf_counter() - start) / repeats


def print_row(*cells: object) -> None:
    print("|", " | ".join(f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)
