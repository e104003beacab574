"""Running a test program. Results come through libtest's log file, never from what is printed."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from stress_stack.runners.session import Session

_WITH_LOG = 'log=/proc/self/fd/$KIT_EVENTS; unset KIT_EVENTS; exec "$@" --logfile "$log"'
_HEADING = re.compile(r"^test (\S+)(?: - should panic)? \.\.\. ", re.MULTILINE)
_MOST_NAMES = 500


class Finished(NamedTuple):
    outcome: str
    output: str


class Program:
    def __init__(
        self,
        session: Session,
        path: str,
        folder: str,
        variables: Mapping[str, str],
        options: list[str],
    ) -> None:
        self._session, self._path, self._folder = session, path, folder
        self._variables, self._options = variables, options

    def names(self) -> list[str] | None:
        """Its tests, in the order in which they run. None if it doesn't answer as libtest does."""
        argv = [self._path, "--list", *self._options]
        ran = self._session.run(argv, self._folder, self._variables, patient=False, quiet=True)
        if ran.status or not re.search(r"^\d+ tests?, \d+ benchmarks?$", ran.output, re.MULTILINE):
            return None
        return re.findall(r"^(\S+): test$", ran.output, re.MULTILINE)

    def run(
        self,
        names: Sequence[str],
        variables: Mapping[str, str] | None = None,
        on_result: Callable[[str, str], None] | None = None,
        quiet: bool = False,
    ) -> dict[str, Finished]:
        """A test that ends the process is blamed, and another process takes the rest."""
        finished: dict[str, Finished] = {}
        while len(finished) < len(names):
            batch = names[len(finished) :][:_MOST_NAMES]
            finished.update(self._batch(batch, variables or {}, on_result, quiet))
        return finished

    def _batch(
        self,
        names: Sequence[str],
        variables: Mapping[str, str],
        on_result: Callable[[str, str], None] | None,
        quiet: bool,
    ) -> dict[str, Finished]:
        told: list[tuple[str, str]] = []
        lines: list[str] = []

        def on_event(line: str) -> None:
            name = names[len(told)] if len(told) < len(names) else None
            lines.append(line)
            if name and line.endswith(f" {name}"):
                word = "\n".join(lines)[: -len(name) - 1]
                outcome = "skipped" if word.startswith("ignored") else "failed"
                told.append(("passed" if word == "ok" else outcome, word.partition(": ")[2]))
                lines.clear()
                self._session.tick()
                if on_result:
                    on_result(name, told[-1][0])

        argv = ["sh", "-c", _WITH_LOG, "sh", self._path, "--test-threads=1", "--nocapture"]
        argv += [option for option in self._options if option.endswith("ignored")]
        ran = self._session.run(
            [*argv, "--color=never", "--exact", *names],
            self._folder,
            {**self._variables, **variables},
            patient=False,
            on_event=on_event,
            quiet=quiet,
        )
        pieces = _HEADING.split(ran.output)
        outputs = dict(zip(pieces[1::2], pieces[2::2]))
        finished = {
            name: Finished(outcome, f"{note}\n{outputs.get(name, '')}".strip())
            for name, (outcome, note) in zip(names, told)
        }
        if len(told) < len(names):
            name = names[len(told)]
            finished[name] = _unfinished(outputs.get(name, ""), ran.status, ran.timed_out)
            if on_result:
                on_result(name, finished[name].outcome)
        return finished


def _unfinished(output: str, status: int, timed_out: bool) -> Finished:
    if timed_out:
        return Finished("timed_out", "it did not end in time")
    # A panic that can't unwind, as in a destructor, aborts; it is a wrong behaviour all the same.
    if " panicked at " in output:
        return Finished("failed", output)
    cause = (
        "it overflowed its stack" if "overflowed its stack" in output else "it ended the process"
    )
    return Finished("crashed", f"{cause}, with status {status}")
