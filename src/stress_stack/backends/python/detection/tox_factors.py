"""The names of tox's environments, such as `py312-django52`, and the conditions on their parts."""

import re
from collections.abc import Sequence
from itertools import islice, product

from stress_stack.backends.python.detection.commands import UNUSUAL
from stress_stack.backends.python.toolchain import PREFERRED_MINOR

_MOST_NAMES = 2000
_PYTHON = re.compile(r"(?:^|-)(?:py|python)?3\.?(\d\d?)(?:-|$)")


def expand(text: str) -> list[str]:
    """The names that a list such as `py3{11,12}-{a,b}, docs` stands for."""
    names: list[str] = []
    for entry in re.findall(r"(?:\{[^{}]*\}|[^,{}])+", re.sub(r"\s", "", text)):
        parts = re.split(r"\{([^{}]*)\}", entry)
        choices = [_choices(part) if at % 2 else [part] for at, part in enumerate(parts)]
        names += map("".join, islice(product(*choices), _MOST_NAMES))
    return names[:_MOST_NAMES]


def matches(condition: str, environment: str) -> bool:
    factors = environment.split("-")
    return any(
        all((factor.lstrip("!") in factors) != factor.startswith("!") for factor in one.split("-"))
        for one in expand(condition)
    )


def python_of(environment: str) -> int | None:
    """The minor version of Python 3 that it names."""
    return int(found[1]) if (found := _PYTHON.search(environment)) else None


def usual_environments(listed: Sequence[str]) -> list[str]:
    """Those for an ordinary run on the likeliest Python, with the newest versions last."""
    minors = {
        name: python_of(name)
        for name in listed
        if not (UNUSUAL.search(name) or name.startswith("py2"))
    }
    known = [minor for minor in minors.values() if minor is not None]
    nearest = min(known, key=lambda minor: abs(minor - PREFERRED_MINOR), default=None)
    usual = [name for name, minor in minors.items() if minor in (None, nearest)]
    return sorted(
        usual, key=lambda name: re.findall(r"\d+", _PYTHON.sub("-", name).replace(".", ""))
    )


def python_marker(condition: str) -> str:
    """The marker for a condition such as `py{311,312}`; empty if it has other factors."""
    if not re.fullmatch(r"(pypy|py|[\d{},.t\s]|(?<=\d)-(?=\d))+", condition):
        return ""
    minors = dict.fromkeys(
        filter(None, (python_of(n.removesuffix("t")) for n in expand(condition)))
    )
    return " or ".join(f'python_version == "3.{minor}"' for minor in minors)


def _choices(text: str) -> list[str]:
    choices = []
    for choice in text.split(","):
        span = re.fullmatch(r"(3\.)?(\d{1,3})-(?:3\.)?(\d{1,3})", choice)
        numbers = range(int(span[2]), int(span[3]) + 1) if span else ()
        choices += [f"{span[1] or ''}{number}" for number in numbers if span] or [choice]
    return choices
