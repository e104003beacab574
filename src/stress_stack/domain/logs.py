"""The lines of a log, or of a stack trace, that say what went wrong."""

import re

_COLOUR = re.compile(r"\x1b\[[\d;]*[A-Za-z]")
# The frames of Python; of Node, Java and Rust; and of Go. Then what closes a trace.
_FRAMES = re.compile(
    r'^([ \t]*)File ".*", line \d+.*\n(?:\1[ \t]+\S.*\n)*'
    r"|^(?:npm \w+ |\[\w+\] )?[ \t]+(?:at \S.*|\.\.\. \d+ .*|\d+: +\S+|from \S+:\d+:in .*)\n"
    r"|^\S.*\n\t\S+\.\w+:\d+(?: \+0x\w+)?\n"
    r"|^(?:Traceback \(most recent call last\):|goroutine \d+ .*|Node\.js v[\d.]+|[ \t]*[\^~}]*)\n",
    re.MULTILINE,
)
_ERROR = re.compile(
    r"\b\w*(?:Error|Exception)\b(?: \[\w+\])?:|\b(?:error(?:\[\w+\])?|fatal|panic|FATAL|ERROR)[:\]]"
    r"|^E {3}|\bERR_\w+|: (?:command )?not found"
)
_LONGEST_LINE = 300
_MOST_CHARACTERS = 200_000


def excerpt(log: str, lines: int) -> str:
    """The log's end without stack frames, after the first errors that the end leaves out."""
    told = _without_frames(log)
    earlier = [line for line in told[:-lines] if _ERROR.search(line)]
    first = list(dict.fromkeys(earlier))[: lines // 2]
    return "\n".join([*first, *["…"] * bool(first), *told[len(first) - lines :]])


def cause_line(message: str) -> str:
    """The one line that most likely names the cause. In a chain of errors, that is the last."""
    told = _without_frames(message)
    errors = [line for line in told if _ERROR.search(line)]
    chained = [line for line in told if line.lstrip().startswith("Caused by")]
    is_python = "Traceback" in message or any(line.startswith("E   ") for line in errors)
    named = [line for line in errors if re.search(r"(?:Error|Exception)\b", line)]
    ranked = (*chained[-1:], *(named[-1:] if is_python else ()), *errors, *told, "")
    return " ".join(ranked[0].removeprefix("E   ").split())


def _without_frames(log: str) -> list[str]:
    lines = _COLOUR.sub("", log[-_MOST_CHARACTERS:]).splitlines()
    text = "".join(f"{line[:_LONGEST_LINE].rstrip()}\n" for line in lines)
    return _FRAMES.sub("", text).splitlines()
