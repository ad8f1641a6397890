"""Keeping freed memory at hand, as each round makes arrays of the sizes that the last one dropped."""

from functools import cache

import numpy as np

_LARGEST_KEPT = 31 * 2**20  # Just under glibc's limit.


@cache
def keep_freed_memory() -> None:
    """Taking memory back from the system, page by page, can be a fifth of a run.

    Once glibc has freed a block, it keeps blocks up to that size for reuse: see M_MMAP_THRESHOLD in
    mallopt(3). This one is never written to, so it takes no memory, and other allocators ignore it.
    """
    np.empty(_LARGEST_KEPT, np.uint8)
