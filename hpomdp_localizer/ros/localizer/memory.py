"""Tidying up after the rare steps that take much memory."""

import ctypes
import gc
import sys

from hpomdp_localizer.ros.localizer.part import Context, Part

TIDYING_PERIOD = 0.5  # seconds


class Tidying(Part):
    """Gives back what sweeping the building or sending its map has used."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.every(TIDYING_PERIOD, _release_free_memory)


def settle_memory() -> None:
    """Give back what loading used, and keep the garbage collector off what stays.

    Walking numba's objects would now and then hold a scan up for a tenth of a second.
    """
    gc.unfreeze()
    gc.collect()
    gc.freeze()
    _release_free_memory()


def _release_free_memory() -> None:
    """glibc keeps freed blocks of up to 32 MB."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
