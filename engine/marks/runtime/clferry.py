"""Checkpoint marks for Python programs that run under `clferry run`.

    ...create the context, the programs and the buffers...
    state = clferry.restore() or {"step": 0}
    while state["step"] < steps:
        clferry.mark(state)
        ...

Without clferry, `restore()` returns None and `mark()` does nothing. Call them from one thread.
"""

from __future__ import annotations

import ctypes
import io
import os
import pickle
import sys
from typing import Any

__all__ = ["mark", "restore"]

# PyOpenCL's classes that are no more than a handle. Each comes before its base class.
_HANDLES = ("Buffer", "UserEvent", "Event", "CommandQueue", "Context", "Device", "Platform")


def _load_library() -> ctypes.CDLL | None:
    path = os.environ.get("CLFERRY_LIBRARY")
    if not path:
        return None
    library = ctypes.CDLL(path)
    library.clferry_library_mark.argtypes = [ctypes.c_char_p, ctypes.c_uint64]
    library.clferry_library_number.argtypes = [ctypes.c_size_t]
    library.clferry_library_number.restype = ctypes.c_uint64
    library.clferry_library_handle.argtypes = [ctypes.c_uint64]
    library.clferry_library_handle.restype = ctypes.c_size_t
    library.clferry_library_disown.restype = None
    return library


_library = _load_library()
_is_set_up = False


def restore() -> Any:
    """Ends the set-up; call it once.

    On a restart, the device's buffers become what they were at the last mark, and this returns the state
    that was given to it. Otherwise it returns None.
    """
    global _is_set_up
    if _library is None:
        return None
    if _is_set_up:
        raise RuntimeError("clferry.restore() was called twice; call it once, where the set-up ends")
    _is_set_up = True
    size = ctypes.c_uint64()
    if not _checked(_library.clferry_library_restore(ctypes.byref(size))):
        return None
    saved = ctypes.create_string_buffer(size.value)
    _checked(_library.clferry_library_recall(saved))
    state = pickle.loads(saved)
    # The wrappers of the earlier process are gone, and those in the state have retained their objects.
    _library.clferry_library_disown()
    return state


def mark(state: Any) -> None:
    """Makes this a place to restart from.

    `state` is pickled only when a mark is due. It may hold PyOpenCL's buffers, arrays, events and queues.
    """
    if _library is None:
        return
    if not _is_set_up:
        raise RuntimeError("clferry.mark() came before clferry.restore(), so a restart would not use it")
    if not _library.clferry_library_due():
        return
    file = io.BytesIO()
    _Pickler(file, pickle.HIGHEST_PROTOCOL).dump(state)
    # A restart does not print again what came before the mark.
    for stream in (sys.stdout, sys.stderr):
        if stream is not None and not getattr(stream, "closed", False):
            stream.flush()
    saved = file.getvalue()
    _checked(_library.clferry_library_mark(saved, len(saved)))


def _checked(answer: int) -> int:
    if answer < 0:
        raise RuntimeError("clferry's run has gone")
    return answer


class _Pickler(pickle.Pickler):
    """Saves an OpenCL object as its number. The run has what is inside."""

    def reducer_override(self, value: Any) -> Any:
        cl, arrays = sys.modules.get("pyopencl"), sys.modules.get("pyopencl.array")
        if arrays and isinstance(value, arrays.Array):
            return _array, (type(value), vars(value))
        if cl is None or not hasattr(type(value), "int_ptr"):
            return NotImplemented
        if type(value).__name__ == "PooledBuffer":
            raise TypeError("a mark cannot keep a buffer of a memory pool, which would hand it out again")
        for name in _HANDLES:
            if isinstance(value, getattr(cl, name)):
                number = _library.clferry_library_number(value.int_ptr)
                if not number:
                    raise TypeError(f"a mark cannot keep a {name} that has been released")
                return _object, (name, number)
        raise TypeError(f"a mark cannot keep a {type(value).__name__}; make it in the set-up")


def _array(kind: type, attributes: dict[str, Any]) -> Any:
    array = kind.__new__(kind)
    vars(array).update(attributes)
    return array


def _object(name: str, number: int) -> Any:
    import pyopencl

    handle = _library.clferry_library_handle(number)
    if not handle:
        raise RuntimeError(f"the mark holds a {name} that the restart has not brought back")
    return getattr(pyopencl, name).from_int_ptr(handle)
