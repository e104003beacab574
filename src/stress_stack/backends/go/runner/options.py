"""Options of `go test`, as those for the build and those for a test binary."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

# Each with whether it takes a value.
_BUILD = {
    **dict.fromkeys(("tags", "ldflags", "gcflags", "asmflags", "mod", "pgo"), True),
    **dict.fromkeys(("race", "msan", "asan", "trimpath"), False),
}
_RUN = {"run": True, "skip": True, "parallel": True, "short": False, "v": False}
_WITHOUT_EFFECT = {
    **dict.fromkeys(("count", "timeout", "shuffle", "cpu", "p", "vet", "bench", "benchtime"), True),
    **dict.fromkeys(("covermode", "coverpkg", "coverprofile", "fuzz", "fuzztime"), True),
    **dict.fromkeys(("cover", "json", "failfast", "benchmem"), False),
}
_TAKES_VALUE = {**_BUILD, **_RUN, **_WITHOUT_EFFECT}


class Options(NamedTuple):
    build: list[str]
    run: list[str]


def sort_options(given: Iterable[str]) -> Options:
    """As for `go test`, one that it does not know is the tests' own."""
    options = Options([], [])
    words = iter(given)
    for word in words:
        name, equals, value = word.lstrip("-").partition("=")
        name = name[len("test.") :] if name.startswith("test.") else name
        if word == "-args":
            options.run.extend(words)
        elif not word.startswith("-") or name not in _TAKES_VALUE:
            options.run.extend([] if word == "./..." else [word])
        else:
            if _TAKES_VALUE[name] and not equals:
                equals, value = "=", next(words, "")
            if name in _BUILD:
                options.build.append(f"-{name}{equals}{value}")
            elif name in _RUN:
                options.run.append(f"-test.{name}{equals}{value}")
    return options
