"""Tidying up after a model has been loaded."""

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
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
