"""A run in this process's hands, and the ways in which a step can end."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from stress_stack.agents.harnesses.catalogue import redactor_for
from stress_stack.agents.models.budget import Budget
from stress_stack.sandbox.process import Ending
from stress_stack.spec.loading import LoadedSpec
from stress_stack.spec.work_chain import Chain, Step
from stress_stack.store.atomic import write_atomically
from stress_stack.workflow.deciding import INSIDE
from stress_stack.workflow.gate.shell import run_script
from stress_stack.workflow.progress import Say, silent
from stress_stack.workflow.work.change import Change
from stress_stack.workflow.work.ledger import Ledger
from stress_stack.workflow.work.state import Run, State

_TAIL = 3000


@dataclass(frozen=True)
class Caller:
    """What comes from whoever runs the command."""

    say: Say = silent
    budget: Budget | None = None
    unattended: bool = False
    """Nobody is there to start an agent in their environment."""


@dataclass(frozen=True)
class Outcome:
    passed: bool
    summary: str
    feedback: str = ""
    """For the step that it falls back to."""
    to: str | None = None
    """In place of the step's `on_fail`."""


class HaltError(Exception):
    """The step can't go on without somebody."""

    def __init__(self, state: State, message: str) -> None:
        super().__init__(message)
        self.state, self.message = state, message


@dataclass(frozen=True)
class Ran:
    command: str
    status: int | None
    """None if it was stopped."""
    stdout: str
    tail: str

    @property
    def account(self) -> str:
        ending = "was stopped at its limit" if self.status is None else f"exited with {self.status}"
        return f"`{self.command}` {ending}." + (f"\n\n{self.tail}" if self.tail else "")


@dataclass
class Session:
    ledger: Ledger
    loaded: LoadedSpec
    chain: Chain
    run: Run
    caller: Caller = field(default_factory=Caller)

    @property
    def root(self) -> Path:
        return Path(self.run.folder)

    def set(self, **changes: Any) -> None:
        """Not stored before `save`, so that a step's results and its ending are one write."""
        self.run = replace(self.run, **changes)

    def amend_event(self, **changes: Any) -> None:
        self.set(events=(*self.run.events[:-1], replace(self.run.events[-1], **changes)))

    def save(self) -> None:
        self.ledger.save(self.run)

    def require_approval(self, stop: str, subject: str) -> None:
        """A yes holds only for the subject on which it was given."""
        run = self.run
        if stop in self.chain.stops and stop not in run.yes and run.approvals.get(stop) != subject:
            self.set(stop=stop, shown=subject)
            raise HaltError(State.APPROVAL, f"The stop `{stop}` needs a person's yes.")

    def change(self) -> Change:
        return Change.of(self.root, self.run.base)

    def clean(self, text: str) -> str:
        return redactor_for(self.loaded.spec).text(text)

    def write(self, name: str, text: str) -> Path:
        """A file of the current event."""
        path = self.ledger.folder / self.run.id / f"{len(self.run.events):03}-{name}"
        write_atomically(path, self.clean(text).encode())
        return path

    def shell(self, step: Step, command: str, stdin: str = "", folder: Path | None = None) -> Ran:
        own = {INSIDE: self.run.id, "STRESS_STACK_BASE": self.run.base}
        seconds = step.timeout or self.loaded.spec.routing.timeout
        self.caller.say(f"  $ {command}")
        redactor, given = redactor_for(self.loaded.spec), stdin.encode(errors="replace")
        done = run_script(command, folder or self.root, seconds, redactor, given, **own)
        out, err = (stream.decode(errors="replace") for stream in (done.stdout, done.stderr))
        status = done.status if done.ending is Ending.EXITED else None
        return Ran(command, status, out, f"{out[-_TAIL:]}\n{err[-_TAIL:]}".strip())
