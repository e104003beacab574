"""The output folders of one `eval`: the attempts that count in each, and their sum."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from stress_stack.domain.errors import SpecError
from stress_stack.evaluation.attempt_records import (
    CONTROLS,
    IMPORTED,
    AttemptKey,
    AttemptRecord,
    ResultsFile,
    imported_names,
)
from stress_stack.evaluation.contenders import Contender, is_routed_as, variants_of
from stress_stack.evaluation.eval_task import EvalTask
from stress_stack.evaluation.summary import control_failure, current_attempts, latest_of
from stress_stack.spec.loader import LoadedSpec
from stress_stack.store.objects import Objects
from stress_stack.tasks.task import load_index


@dataclass
class EvalFolder:
    label: str
    """Empty if it is the only one."""
    output: Path
    results: ResultsFile
    tasks: Sequence[EvalTask]
    """Those that this run is about."""
    setups: dict[str, str] = field(default_factory=dict)
    """For each contender, chosen or not, the setup whose attempts count."""
    latest: dict[AttemptKey, AttemptRecord] = field(default_factory=dict)
    """The last line of each attempt at `tasks`."""
    earlier: int = 0
    """How many lines its results had before this run."""

    def __post_init__(self) -> None:
        self.earlier = len(self.results.lines)

    def enrol(self, loaded: LoadedSpec, chosen: Sequence[Contender]) -> None:
        """Work out `setups` and `latest`."""
        wanted, results = loaded.spec.eval, self.results
        variants = {contender.name: [contender] for contender in chosen}
        for name in wanted.contenders.keys() - variants.keys():
            if networks := {line.network for line in results.lines if line.contender == name}:
                variants[name] = variants_of(loaded, name, sorted(networks))
        released = (c for own in variants.values() for c in own if c.released_setup)
        results.adopt({contender.released_setup: contender.setup for contender in released})
        for name in CONTROLS:
            if wanted.controls or name in variants:
                self.setups[name] = ""
        for name in (name for name in wanted.contenders if name in variants):
            possible = [contender.setup for contender in variants[name]]
            used = [
                line.setup
                for line in results.lines
                if line.contender == name
                and (line.setup in possible if possible else is_routed_as(loaded, line))
            ]
            if known := possible + used:
                self.setups[name] = known[-1]
        for name in imported_names(results.lines):
            if name in wanted.contenders:
                raise SpecError(
                    f"eval.contenders.{name} has the name of attempts that were imported.",
                    "Give it another.",
                )
            self.setups[name] = IMPORTED
        current = (line for line in results.lines if line.contender in self.setups)
        self.latest = {line.key: line for line in latest_of(current, self.tasks)}

    @property
    def repository(self) -> str:
        """The address of the tasks' repository. One with none is known only by its folder."""
        name = next((entry.provenance.repository for entry in load_index(self.output).tasks), "")
        return name if "/" in name else self.label

    def add(self, attempt: AttemptRecord) -> None:
        self.latest[attempt.key] = attempt
        self.results.add(attempt)

    def counting(self, objects: Objects) -> list[AttemptRecord]:
        """Every attempt that counts, at any of the folder's tasks."""
        return current_attempts(self.output, objects, self.results.lines, self.setups, self.tasks)

    def control_failure(self, task: EvalTask) -> str:
        lines = (self.latest.get((name, "", task.id, task.digest, 1)) for name in CONTROLS)
        return next(filter(None, (control_failure(line) for line in lines if line)), "")


def without_copies(tasks: Mapping[str, Sequence[EvalTask]]) -> dict[str, list[EvalTask]]:
    """A task that several folders hold is one observation, so only the first folder keeps it."""
    if len(tasks) == 1:
        return {label: list(own) for label, own in tasks.items()}
    homes: dict[tuple[str, str], str] = {}
    return {
        label: [task for task in own if homes.setdefault((task.id, task.digest), label) == label]
        for label, own in tasks.items()
    }


def repository_names(folders: Iterable[EvalFolder]) -> dict[str, str]:
    """By label. Folders of one repository share the first one's label."""
    first: dict[str, str] = {}
    return {folder.label: first.setdefault(folder.repository, folder.label) for folder in folders}
