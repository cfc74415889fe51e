"""Has glibc give freed memory back to the system. With another C library, this does nothing."""

import ctypes
import platform

from registry.settings import MIB

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3


def return_large_blocks() -> None:
    """Once glibc has seen a model's large buffers freed, it keeps blocks of that size, tens of MB for each thread."""
    if _GLIBC:
        _GLIBC.mallopt(_TRIM_THRESHOLD, 2 * MIB)
        _GLIBC.mallopt(_MMAP_THRESHOLD, 2 * MIB)


def return_free_pages() -> None:
    """By itself it returns only the top of the heap, and a burst of registrations or checks leaves holes below."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)
