"""Short messages and lines, from what a test, the compiler or a dying process printed."""

from __future__ import annotations

import re

# quicktest and testify add the test's source, its place and a diff of the values.
_TAIL = re.compile(r"^\s*(stack:|Diff:|Test:\s.*)\s*$.*", re.MULTILINE | re.DOTALL)
_TRACE = re.compile(r"^\s*Error Trace:.*?(?=^\s*Error:)", re.MULTILINE | re.DOTALL)
_LABEL = re.compile(r"^(\w+:)\n", re.MULTILINE)
_DEATH = re.compile(r"^(?:panic|fatal error): .*", re.MULTILINE)
_CHATTER = re.compile(r"# |FAIL\b|go: downloading")
_LOGGED = re.compile(r"^ {4}(\S+\.go):(\d+): (.*(?:\n {8}.*)*)", re.MULTILINE)
_EXAMPLE = re.compile(r"^got:\n.*^want.*", re.MULTILINE | re.DOTALL)
_MOST_LINES = 8


def failure(message: str) -> str:
    """A failed test's message, without the source and diffs that assertion libraries add."""
    lines = _TAIL.sub("", _TRACE.sub("", message)).splitlines()
    return _LABEL.sub(r"\1 ", "\n".join(filter(None, map(str.strip, lines))))


def last_logged(printed: str) -> tuple[str, int, str]:
    """The file's name, line and text of a test's last `t.Log` or `t.Error`.

    For an example it is what was got and wanted, with no file.
    """
    for file, line, text in _LOGGED.findall(printed)[-1:]:
        return file, int(line), text
    example = _EXAMPLE.search(printed)
    return "", 0, example[0] if example else ""


def cause_of_death(output: str) -> str:
    """The last panic or fatal error that the runtime printed; "" if there is none."""
    causes: list[str] = _DEATH.findall(output)
    return causes[-1] if causes else ""


def line_in_traceback(output: str, path: str, start: int) -> int:
    """The first line of the test's own file in the last traceback, from its function on."""
    trace, name = output.rpartition("[running]:")[2], path.rpartition("/")[2]
    numbers = re.findall(rf"^\t.*/{re.escape(name)}:(\d+)", trace, re.MULTILINE)
    return min((int(number) for number in numbers if int(number) >= start), default=0)


def build_failure(output: str) -> str:
    lines = [line for line in output.splitlines() if line.strip() and not _CHATTER.match(line)]
    return "\n".join(lines[:_MOST_LINES])
