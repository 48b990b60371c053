"""The decorator of numba kernels, with a disk cache that is never stale and never fatal.

numba's own cache looks only at the file that defines a kernel, though the machine code also holds
the constants and kernels of other files. It raises where no folder can be written or the disk is
full, and it runs a damaged file.
"""

from __future__ import annotations

import hashlib
import logging
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, overload

import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.files.atomic import replacing
from hpomdp_localizer.files.cache import cache_folder
from hpomdp_localizer.files.sources import source_digest

_Function = TypeVar("_Function", bound=Callable[..., Any])
_SEAL_BYTES = hashlib.sha256().digest_size

logger = logging.getLogger(__name__)


@overload
def kernel(function: _Function, /) -> _Function: ...
@overload
def kernel(**options: Any) -> Callable[[_Function], _Function]: ...
def kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """`@kernel` or `@kernel(**options)`: `numba.njit`, cached, and with the GIL released.

    Without the GIL, a node goes on with its heartbeats while another thread compiles a map.
    """
    if function is None:
        return partial(kernel, **options)
    dispatcher = numba.njit(nogil=True, **options)(function)
    if function.__closure__ is None:  # the source does not tell what a closure holds
        dispatcher._cache = _KernelCache(function)
    return dispatcher


class _KernelCache(NullCache):
    """One file for each signature: a seal, then the compiled kernel as numba serialises it.

    The seal is the SHA-256 of the source's digest and the rest of the file. A file from other
    source, or a damaged one, is thus never unpacked; it is compiled again and replaced.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._source = source_digest(function).encode()

    def load_overload(self, signature: Any, context: Any) -> CompileResult | None:
        context.refresh()
        for file in self._files(signature, context.codegen()):
            with suppress(OSError):
                content = file.read_bytes()
                seal, code = content[:_SEAL_BYTES], content[_SEAL_BYTES:]
                if seal == self._seal(code):
                    return CompileResult._rebuild(context, *pickle.loads(code))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # addresses that hold in this process only
            return
        code = dumps(result._reduce())
        for file in self._files(signature, result.codegen):
            with suppress(HpomdpError, OSError):
                file.parent.mkdir(parents=True, exist_ok=True)
                with replacing(file) as scratch:
                    scratch.write_bytes(self._seal(code) + code)
                return
        _warn_once()

    def _seal(self, code: bytes) -> bytes:
        return hashlib.sha256(self._source + code).digest()

    def _files(self, signature: Any, codegen: Any) -> list[Path]:
        """Where the kernel may be kept: all are read, and the first that can be is written."""
        versions = sys.version_info[:2], numba.__version__, np.__version__
        variant = hashlib.sha256(repr((signature, codegen.magic_tuple(), versions)).encode())
        function = self._function
        name = f"{function.__module__}.{function.__name__}-{variant.hexdigest()[:16]}.kernel"
        folders = [Path(function.__code__.co_filename).with_name("__pycache__"), cache_folder()]
        if chosen := numba.config.CACHE_DIR:  # type: ignore[attr-defined]
            folders = [Path(chosen)]
        return [folder / name for folder in folders]


@cache
def _warn_once() -> None:
    logger.warning(
        "kernels cannot be cached, so each start compiles them: "
        "set NUMBA_CACHE_DIR to a folder that can be written"
    )
