"""Checkpoint marks for Python programs that run under `clferry run`.

    ...create the context, the programs and the buffers...
    state = clferry.restore() or {"step": 0}
    while state["step"] < steps:
        clferry.mark(state)
        ...

Without clferry, `restore()` returns None and `mark()` does nothing.
"""

from __future__ import annotations

import ctypes
import os
import pickle
from typing import Any

__all__ = ["mark", "restore"]

_library = ctypes.CDLL(os.environ["CLFERRY_LIBRARY"]) if os.environ.get("CLFERRY_LIBRARY") else None


def restore() -> Any:
    """Ends the set-up. On a restart, returns the state that was last given to `mark`, and otherwise None."""
    size = ctypes.c_uint64()
    if _library is None or _library.clferry_library_restore(ctypes.byref(size)) != 1:
        return None
    saved = ctypes.create_string_buffer(size.value)
    _library.clferry_library_recall(saved)
    return pickle.loads(saved.raw)


def mark(state: Any) -> None:
    """Makes this a place to restart from. `state` is pickled only when a mark is due."""
    if _library is not None and _library.clferry_library_due():
        saved = pickle.dumps(state)
        _library.clferry_library_mark(saved, ctypes.c_uint64(len(saved)))
