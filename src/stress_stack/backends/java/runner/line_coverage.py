"""The lines that each test runs. LineProbes.java adds a numbered probe to the start of each line.

JaCoCo would not do: it misses the lines before a call that throws, which many tests are about.
"""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from stress_stack.runners.session import Session

from .compiler import QUICK_START, Build, top_level
from .model import HOOKS


class LineCoverage:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._probes: list[tuple[str, int]] = []

    def instrument(self, builds: dict[str, Build]) -> None:
        session, covered = self._session, set(self._session.request.cover)
        sources: dict[str, str] = {}
        for output, build in builds.items():
            owners = {name: path for path, each in build.sources.items() for name in each.classes}
            for name in (name for name in build.made if name.endswith(".class")):
                path = os.path.relpath(owners.get(top_level(name), output), session.tree)
                if path in covered:
                    sources[f"{output}/{name}"] = path
        if not sources:
            return
        listing = Path(session.scratch, "classes")
        listing.write_bytes(os.fsencode("\n".join(sources)))
        classpath = f"{HOOKS}/LineProbes:{HOOKS}/asm/*"
        argv = ["java", *QUICK_START, "-cp", classpath, "stressstack.LineProbes", str(listing)]
        if session.run(argv).status:
            session.note("Lines could not be recorded: this JDK's class files can't be read.")
            return
        for file, row in zip(sources, listing.read_text().split("\n")):
            lines = [int(number) for number in row.split()]
            self._probes += [(sources[file], line) for line in lines]
            session.cover(sources[file], lines, {})

    def ran(self, test: str, probes: Iterable[int]) -> None:
        lines: dict[str, list[int]] = {}
        for path, line in map(self._probes.__getitem__, probes):
            lines.setdefault(path, []).append(line)
        for path, numbers in lines.items():
            self._session.cover(path, (), {test: numbers})
