"""Makes glibc give freed memory back to the system. With another C library, this does nothing."""

import ctypes
import platform

from registry.settings import MIB

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3


def return_large_blocks() -> None:
    """Make glibc return large blocks as soon as they are freed.

    By default it raises its thresholds after seeing a model's large buffers, and keeps tens of MB for each thread.
    """
    if _GLIBC:
        _GLIBC.mallopt(_TRIM_THRESHOLD, 2 * MIB)
        _GLIBC.mallopt(_MMAP_THRESHOLD, 2 * MIB)


def return_free_pages() -> None:
    """Return free pages from anywhere in the heap.

    By itself glibc trims only the top, and a burst of registrations or checks leaves holes below that.
    """
    if _GLIBC:
        _GLIBC.malloc_trim(0)
