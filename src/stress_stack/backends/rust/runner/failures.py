"""Why a test failed, and where, from what it printed."""

from __future__ import annotations

import re

_PANIC = re.compile(r"^thread '.*'(?: \(\d+\))? panicked at (.+):(\d+):\d+:$", re.MULTILINE)
_FRAME = re.compile(r"^ +at (.+?):(\d+)(?::\d+)?$", re.MULTILINE)
_AFTER_MESSAGE = re.compile(
    r"^(stack backtrace:|note: run with `RUST_BACKTRACE|FAILED$|thread '.*' .*panicked at )",
    re.MULTILINE,
)


def message_of(output: str) -> str:
    """Without the place, which moves with the code and may give away where the fault is."""
    panic = _PANIC.search(output)
    if panic and not output.startswith("panic did not contain"):
        return _AFTER_MESSAGE.split(output[panic.end() :])[0].strip()
    text = _AFTER_MESSAGE.split(output)[0].strip()
    return re.sub(r" at \S+:\d+:\d+", "", text[max(text.rfind("Error: "), 0) :])


def places_in(output: str) -> list[tuple[str, int]]:
    """Where it panicked, and then the frames of its backtrace, innermost first."""
    found = _PANIC.findall(output)[:1] + _FRAME.findall(output)
    return [(path, int(line)) for path, line in found]
