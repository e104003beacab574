"""Runs classes of tests in one JVM, and reads the events that TestLauncher.java sends from it.

A test's id is its file, any nested classes, and the name that JUnit's reports give it.
"""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import NamedTuple

from stress_stack.runners.processes import Command, Exit
from stress_stack.runners.supervisor import Framework, Supervisor

from .compiler import QUICK_START
from .line_coverage import LineCoverage
from .model import HOOKS, Suite
from .outline import Outline

_CAUSE = re.compile(r"^(?:Error|Unrecognized|Exception in thread|Caused by).*", re.MULTILINE)


class TestClass(NamedTuple):
    name: str
    path: str
    outline: Outline


class JUnitPlatform(Framework):
    """Each `_on_` method takes the launcher's event of that name."""

    start_allowance = 30

    def __init__(
        self, supervisor: Supervisor, suite: Suite, classes: list[TestClass], coverage: LineCoverage
    ) -> None:
        super().__init__(supervisor)
        self._suite, self._coverage = suite, coverage
        self._left = {each.name: each for each in classes}
        self._current, self._count, self._broken = classes[0], len(classes), 0

    def command(self) -> Command:
        session, suite, supervisor = self.session, self._suite, self.supervisor
        request, options = session.request, [*suite["options"], *session.request.options]
        self.files = sorted({each.path for each in self._left.values()})
        excluded = [o.partition("=")[2] for o in options if o.startswith("--exclude-tag=")]
        steps = {
            "key": [supervisor.key],
            "seed": [str(request.hash_seed)],
            "class": [f"{each.name}\t{each.path}" for each in self._left.values()],
            "run": request.tests or [],
            "omit": sorted(supervisor.done),
            "tag": suite["tags"],
            "exclude-tag": [*suite["excluded_tags"], *excluded],
        }
        plan = Path(session.scratch, "plan")
        lines = (f"{verb}\t{value}\n" for verb, values in steps.items() for value in values)
        plan.write_bytes(os.fsencode("".join(lines)))
        argv = ["java", *QUICK_START, "-Xmx1g", f"-Duser.timezone={_zone(request.time_zone)}"]
        # Mockito would otherwise start a second JVM to attach its agent.
        argv += ["-Djdk.attach.allowAttachSelf=true"]
        # The JVM refuses to start if it is given two collectors.
        argv += (
            [] if any(re.match(r"-XX:\+Use\w+GC$", o) for o in options) else ["-XX:+UseSerialGC"]
        )
        argv += [option for option in options if not option.startswith("--exclude-tag=")]
        argv += [f"-Xbootclasspath/a:{HOOKS}/LineHits"] if request.cover else []
        classpath = [f"{HOOKS}/TestLauncher", *suite["classpath"], f"{HOOKS}/LineHits"]
        variables = {"CLASSPATH": ":".join(classpath), **session.shifted_clock()}
        Path(suite["folder"]).mkdir(parents=True, exist_ok=True)
        session.reads()
        argv += ["stressstack.TestLauncher", str(plan)]
        return Command(argv, suite["folder"], {**suite["variables"], **variables})

    def read_event(self, line: str) -> None:
        try:
            _, kind, *fields = line.split("\t")
            getattr(self, f"_on_{kind}")(*fields)
        except (AttributeError, TypeError, ValueError, LookupError):
            return  # The process was ended in the middle of a line.

    def explain(self, ended: Exit) -> tuple[str, str, int]:
        outcome, message, line = super().explain(ended)
        causes = [] if self.supervisor.running else _CAUSE.findall(ended.output[-4000:])
        return outcome, ": ".join([message, *causes[-1:]]), line

    def is_complete(self) -> bool:
        """A class is given up if it ends the process outside a test, or twice in the same one."""
        blamed, broken = self.supervisor.blamed, len(self.supervisor.broken_files)
        if broken > self._broken or (blamed and blamed.count(blamed[-1]) > 1):
            self._left.pop(self._current.name, None)
        self._broken = broken
        return not self._left

    def files_done(self) -> int:
        return self._count - len(self._left)

    def _on_entered(self, name: str) -> None:
        self._current = self._left[name]
        self.supervisor.entered(self._current.path)

    def _on_left(self, error: str) -> None:
        if error:
            self.session.load_error(self._current.path, error.replace("\x1f", "\n"))
        del self._left[self._current.name]
        self.supervisor.left()

    def _on_started(self, test: str) -> None:
        path, outline = self._current.path, self._current.outline
        *nested, method = test[len(path) + 2 :].partition("[")[0].split("::")
        self.supervisor.started(test, path, outline.line_of(nested, method))

    def _on_finished(self, test: str, outcome: str, line: str, message: str) -> None:
        reads = self.session.reads()
        self.supervisor.finished(test, outcome, message.replace("\x1f", "\n"), int(line), reads)

    def _on_lines(self, test: str, numbers: str) -> None:
        self._coverage.ran(test, map(int, numbers.split()))

    def _on_tripwire_passed(self) -> None:
        self.supervisor.tripwire_passed()


def _zone(zone: str) -> str:
    """Java can't read a POSIX value such as `FAR-12:45`, in which hours count westwards."""
    fixed = re.fullmatch(r"[A-Za-z]{3,}([-+]?)(\d+(?::\d+)?)", zone)
    return f"GMT{'+' if fixed[1] == '-' else '-'}{fixed[2]}" if fixed else zone
