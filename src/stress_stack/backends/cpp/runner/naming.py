"""The cases of a Catch2 or doctest program, each as a command that names it."""

from __future__ import annotations

import re
from collections.abc import Iterable
from copy import copy
from typing import NamedTuple

from stress_stack.runners.session import Session

from .contents import base_name
from .listing import Entry


class Naming(NamedTuple):
    listing: tuple[str, ...]
    option: str
    special: str
    """The characters that mean something in a name, unless they are escaped."""
    nothing_ran: str


_DOCTEST = Naming(("--list-test-cases",), "--test-case=", r"[,\\]", r"test cases: +0 \|")
_CATCH_2 = Naming(
    ("--list-test-names-only",), "", r"[][,\\\"]|^~", "No tests ran|No test cases matched"
)
_CATCH_3 = _CATCH_2._replace(listing=("--list-tests", "--verbosity", "quiet"))
_BY_HEADER = {
    "doctest.h": _DOCTEST,
    "catch.hpp": _CATCH_2,
    "catch_test_macros.hpp": _CATCH_3,
    "catch_amalgamated.hpp": _CATCH_3,
}
_NO_NAME = re.compile(r"\[doctest\] .*|={20,}|")


def naming_of(headers: Iterable[str]) -> Naming | None:
    return next((_BY_HEADER[name] for name in map(base_name, headers) if name in _BY_HEADER), None)


def named_cases(session: Session, entry: Entry, naming: Naming) -> list[Entry]:
    """None, if the program won't list them."""
    argv = [*entry.argv, *naming.listing]
    ran = session.run(argv, entry.folder, entry.variables, patient=False, quiet=True)
    names = [line for line in ran.output.split("\n") if not _NO_NAME.fullmatch(line)]
    # Catch2 2 exits with the number of cases.
    if ran.timed_out or ran.status not in (0, min(len(names), 255)):
        return []
    cases = []
    for name in dict.fromkeys(re.sub(r'^"(#.*)"$', r"\1", name) for name in names):
        case = copy(entry)
        case.name, case.case = f"{entry.prefix}::{name}", name
        case.argv = [*entry.argv, naming.option + re.sub(naming.special, r"\\\g<0>", name)]
        case.properties = {**entry.properties, "SKIP_REGULAR_EXPRESSION": [naming.nothing_ran]}
        cases.append(case)
    return cases
