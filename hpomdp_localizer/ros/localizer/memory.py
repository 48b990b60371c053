"""Tidying up after the rare steps that take much memory."""

import ctypes
import gc
import sys


def settle_memory() -> None:
    """Give back what loading used, and keep the garbage collector off what stays.

    Walking numba's objects would now and then hold a scan up for a tenth of a second.
    """
    gc.unfreeze()
    gc.collect()
    gc.freeze()
    release_free_memory()


def release_free_memory() -> None:
    """glibc keeps freed blocks of up to 32 MB, such as the copies made in sending a map."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
