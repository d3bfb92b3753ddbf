"""Keeps a CPU's time from going to page faults."""

from functools import cache

import torch

LARGEST_KEPT_BLOCK = 30 * 2**20  # bytes; just under the most that glibc adapts to


@cache
def keep_freed_memory() -> None:
    """glibc keeps freed memory up to twice the largest block that it has seen freed, so it is shown one.

    Otherwise each pass gets fresh pages from the system, which can take a third of its time.
    """
    torch.empty(LARGEST_KEPT_BLOCK, dtype=torch.uint8, device="cpu")
