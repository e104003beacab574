"""Records the inputs that one function is called with. Python imports it as it starts.

The function is not imported here, since a suite may have to prepare for that.
"""

from __future__ import annotations

import io
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any

_MODULE, _, _NAME = "@CALL@".partition(":")
_RECORD = "@RECORD@"
_TOOL = 2
_MOST_INPUTS, _LONGEST = 5000, 2**16
_monitoring: Any = getattr(sys, "monitoring", None)
_is_file = os.path.isfile
_codes: list[CodeType | None] = []
_seen: set[bytes] = set()


def _resolved() -> list[CodeType | None]:
    """Empty until the module has defined the function. Looking it up runs no code of the module."""
    if not _codes and _MODULE in sys.modules:
        found: Any = sys.modules[_MODULE]
        for name in _NAME.split("."):
            found = getattr(found, "__dict__", {}).get(name)
        while hasattr(found, "__wrapped__"):
            found = found.__wrapped__
        if found is not None:
            methods = ("__init__", "__new__") if isinstance(found, type) else ("__func__",)
            ways = [found, type(found).__call__, *(getattr(found, m, None) for m in methods)]
            _codes.extend(getattr(way, "__code__", None) for way in ways)
    return _codes


def _record(frame: FrameType) -> None:
    for name in frame.f_code.co_varnames[: frame.f_code.co_argcount][:2]:
        form, data = _content(frame.f_locals.get(name))
        if form:
            if len(data) <= _LONGEST and len(_seen) < _MOST_INPUTS and data not in _seen:
                _seen.add(data)
                file = os.open(_RECORD, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
                os.write(file, b"%s%d\n%s" % (form, len(data), data))
                os.close(file)
            return


def _content(given: object) -> tuple[bytes, bytes]:
    """Whether it is a file's path, text or bytes, as a letter; and the input that it stands for."""
    # A test may have put a mock in the place of `open`.
    if isinstance(given, (str, os.PathLike)) and _is_file(given) and os.access(given, os.R_OK):
        with io.FileIO(given) as file:
            return b"p", file.read(_LONGEST + 1)
    if isinstance(given, str):
        return b"t", given.encode(errors="replace")
    return (b"b", bytes(given)) if isinstance(given, (bytes, bytearray)) else (b"", b"")


def _started(code: CodeType, _offset: int) -> object:
    if code in _resolved():
        _record(sys._getframe(1))
        return None
    # Code that starts before the function exists may be the function itself, while it is imported.
    return _monitoring.DISABLE if _codes or _MODULE not in sys.modules else None


def _profile(frame: FrameType, event: str, _value: object) -> None:
    if event == "call" and frame.f_code in _resolved():
        _record(frame)


if _monitoring:
    _monitoring.use_tool_id(_TOOL, "the hunt's recorder")
    _monitoring.register_callback(_TOOL, _monitoring.events.PY_START, _started)
    _monitoring.set_events(_TOOL, _monitoring.events.PY_START)
else:
    sys.setprofile(_profile)
