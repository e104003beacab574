"""For fuzzing.py: atheris as its README uses it, and the causes of failing inputs.

plain_atheris.py fuzz KEYS CPU_SECONDS FLAGS...
plain_atheris.py causes KEYS INPUT...
"""

import json
import mmap
import os
import pkgutil
import signal
import sys
import time
import warnings
from collections import Counter
from pathlib import Path
from traceback import walk_tb

HANG_SECONDS = 5


class Hang(BaseException):
    pass


def target(keys: dict):
    """A function that gives the cause of an input's failure, or None."""
    function, package = pkgutil.resolve_name(keys["call"]), keys["call"].split(":")[0].split(".")[0]
    names = (name if "." in name else f"builtins.{name}" for name in keys["expected"])
    expected = tuple(map(pkgutil.resolve_name, names))

    def cause(data: bytes) -> str | None:
        try:
            function(data.decode(errors="ignore"))
        except expected:
            return None
        except Exception as error:
            frames = [
                (frame.f_code.co_name, line)
                for frame, line in walk_tb(error.__traceback__)
                if frame.f_globals["__name__"].split(".")[0] == package
            ]
            if isinstance(error, RecursionError):
                counts = Counter(name for name, _ in frames)
                most = max(counts.values())
                return f"RecursionError {min(n for n in counts if counts[n] > most // 2)}"
            return f"{type(error).__name__} {frames[-1:]}"
        return None

    return cause


def fuzz(keys: dict, cpu: float, flags: list[str]) -> None:
    import atheris  # pants: no-infer-dep

    with atheris.instrument_imports():
        cause_of = target(keys)
    seen, inputs = set(), 0
    # The count must outlast a process that libFuzzer ends.
    Path("count").write_bytes(bytes(8))
    count = mmap.mmap(os.open("count", os.O_RDWR), 8)

    def test_one_input(data: bytes) -> None:
        nonlocal inputs
        inputs += 1
        count[:] = inputs.to_bytes(8)
        if not inputs % 16 and time.process_time() > cpu:
            os._exit(0)
        if (cause := cause_of(data)) and cause not in seen:
            seen.add(cause)
            Path(f"found/{os.getpid()}-{len(seen)}").write_bytes(data)

    atheris.Setup([sys.argv[0], *flags], test_one_input)
    atheris.Fuzz()


def causes(keys: dict, paths: list[str]) -> list[str]:
    def stop(*_: object) -> None:
        raise Hang

    cause_of, found = target(keys), []
    signal.signal(signal.SIGVTALRM, stop)
    for path in paths:
        signal.setitimer(signal.ITIMER_VIRTUAL, HANG_SECONDS)
        try:
            found.append(cause_of(Path(path).read_bytes()))
        except Hang:
            found.append("hang")
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    return [cause for cause in found if cause]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    mode, given, *rest = sys.argv[1:]
    if mode == "fuzz":
        fuzz(json.loads(given), float(rest[0]), rest[1:])
    else:
        print(f"\n{json.dumps(causes(json.loads(given), rest))}")
