"""Read stack traces from what programs print, and name the site at which they failed."""

import posixpath
import re
from collections import Counter
from collections.abc import Sequence

from stress_stack.hunt.sandbox_server import StackFrame

_LIBRARY = re.compile(
    r"^<|/lib(64)?/python3[\d.]*/(?!site-packages|dist-packages)|^/opt/hunt/|^/usr/(include|lib)"
    r"|^/lib|libsanitizer|compiler-rt|sysdeps/"
    r"|^(\.\.?/)*(csu|nptl|stdlib|assert|libio|malloc)/.*\.[chS]$"
    r"|^/rustc/|^(\./)?library/(std|core|alloc)/|/src/(runtime|testing)/|^node:"
    r"|/hunt_harness|/src/reflect/|/libfuzzer-sys-|^/tmp/\.fuzz/"
)
_RUNTIME = re.compile(
    r"__(asan|ubsan|msan|tsan|sanitizer|interceptor|GI|libc)_|(std|core)::|panic$"
    r"|fuzzer::|__cxx?a(biv1)?_?|__gnu_cxx::"
)
_SANITIZER = re.compile(
    r"(?:ERROR|WARNING): (\w+Sanitizer|libFuzzer(?=: out-of-memory)): "
    r"(?:attempting )?([\w-]+(?: race)?)"
)
_GO_TEST = re.compile(r"^ *--- FAIL: Fuzz.*\n +(\w+_test\.go):(\d+): (.*)", re.M)
_UNDEFINED = re.compile(r"^(\S+?):(\d+):\d+: runtime error: ([^:\n]*)", re.M)
_NATIVE = re.compile(
    r"^ +#\d+ (?:0x\w+ in )?(\S.*?) \(?([^\s()]+?)(?::(\d+))?(?::\d+|\+0x\w+\))?$", re.M
)
_PYTHON = re.compile(r'^  File "(.*)", line (\d+),? in (\S+)(?:\n    (?!File ")(.*))?', re.M)
_RUST = re.compile(r"^ +\d+: (\S.*)\n +at (\S+?):(\d+)", re.M)
_GO = re.compile(r"^(\S+)\(.*\)\n\t(\S+):(\d+)", re.M)
_NODE = re.compile(r"^ +at (?:(.+) \()?(\S+?):(\d+):\d+\)?$", re.M)
_PARTICULAR = re.compile(r"\(.*\)$|\S*\w[./]\w\S*|(?<!\w)'.*'|\".*\"|`.*`|\w*\d\w*")
_TRACEBACK = "Traceback (most recent call last):"
_CRASHES = (
    (re.compile(r"^thread '.*'.* (panic)ked at .*\n?(.*)", re.M), _RUST),
    (re.compile(r"^(panic|fatal error): (.*?)(?: \[recov.*)?$(?=[\s\S]*^goroutine \d)", re.M), _GO),
    (re.compile(r"^(\w*Error)\b:? ?(.*)(?=\n +at )", re.M), _NODE),
)


def sanitizer_report(text: str) -> tuple[str, list[StackFrame]] | None:
    """What a sanitizer found, and its stack. None if `text` has no such report."""
    if found := _SANITIZER.search(text):
        return f"{found[1]}: {found[2]}", _stack(_NATIVE, _first_stack(text[found.end() :]))
    if found := _UNDEFINED.search(text):
        frames = _stack(_NATIVE, _first_stack(text[found.end() :]))
        what = f"UndefinedBehaviorSanitizer: {' '.join(generalised(found[3]).split()[:4])}"
        return what, frames or [StackFrame(found[1], int(found[2]), "")]
    return None


def uncaught(text: str) -> tuple[str, str, list[StackFrame]] | None:
    """The type, message and stack of the exception or panic that ended a program."""
    _, found, last = text.rpartition(_TRACEBACK)
    if found and (error := re.search(r"^([\w.]+)(?:: (.*))?$", last, re.M)):
        return error[1].rpartition(".")[2], error[2] or "", python_stack(last)[::-1]
    for headline, frame in _CRASHES:
        if error := headline.search(text):
            return error[1], error[2], _stack(frame, text[error.start() :])
    if failed := _GO_TEST.search(text):
        check = StackFrame(failed[1], int(failed[2]), "a fuzz test", generalised(failed[3]))
        return "failed check", failed[3], [check]
    return None


def python_stack(text: str) -> list[StackFrame]:
    """The frames of a Python stack trace, in the order in which they are printed."""
    return [StackFrame(path, int(line), *rest) for path, line, *rest in _PYTHON.findall(text)]


def looping_stack(text: str) -> list[StackFrame]:
    """The frames that all of several dumps of a hanging function share."""
    dumps = [stack[::-1] for part in text.split("Stack (")[1:] if (stack := python_stack(part))]
    shared = []
    for frames in zip(*dumps, strict=False):
        if len({frame.function for frame in frames}) > 1:
            break
        shared.append(frames[0])
    return shared[::-1]


def site_of(frames: Sequence[StackFrame], most: int, overflows: bool = False) -> tuple[str, ...]:
    """The target's own top frames, without line numbers. A statement stands in for its line."""
    own = [f for f in frames if not _LIBRARY.search(f.path) and not _RUNTIME.match(f.function)]
    own = own or [frame for frame in frames if not frame.path.startswith("/opt/hunt/")]
    names = [f"{posixpath.basename(frame.path)} in {frame.function}" for frame in own]
    if overflows and names:
        # Where the stack ran out is chance; the functions that filled it are not.
        counts = Counter(names)
        return (min(name for name in counts if counts[name] > max(counts.values()) // 2),)
    if names and own[0].statement:
        return (f"{names[0]}: {own[0].statement}", *list(dict.fromkeys(names))[1:most])
    return tuple(dict.fromkeys(names))[:most]


def generalised(message: str, given: str = "") -> str:
    """A message without what varies: numbers, files, quotations, and a final echo of `given`."""
    words = re.findall(r"[^\W\d]+", _PARTICULAR.sub(" ", message[:500]))
    echoes = set(re.findall(r"[^\W\d]+", given))
    while words[2:] and words[-1] in echoes:
        words.pop()
    return " ".join(words[:12])


def _first_stack(text: str) -> str:
    """A report goes on with the stacks at which the memory was allocated and freed."""
    stack = re.search(r"(^ +#\d+ .*\n?)+", text, re.M)
    return re.sub(r" \(BuildId: \w+\)", "", stack[0]) if stack else ""


def _stack(pattern: re.Pattern[str], text: str) -> list[StackFrame]:
    found = pattern.findall(text)
    return [StackFrame(path, int(line or 0), function) for function, path, line in found]
