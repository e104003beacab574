"""Previewing what `apply` would run, and saving that plan for later."""

import os
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from stress_stack.domain.errors import InputError, StressStackError
from stress_stack.engine.events import Watcher
from stress_stack.engine.planner import Action, PlannedStep
from stress_stack.engine.step import differences, flatten
from stress_stack.pipeline.compiler import Compilation, compile_spec, repairing_store
from stress_stack.spec.loader import SPEC_NAME, LoadedSpec, load_spec
from stress_stack.spec.targets import targets_of
from stress_stack.store.atomic import write_atomically
from stress_stack.store.os_errors import explained
from stress_stack.store.records import require_record
from stress_stack.store.untrusted_paths import refuse_escape
from stress_stack.store.values import plain, readable
from stress_stack.version import VERSION

_MOST_CHANGES = 10


@dataclass(frozen=True)
class Plan:
    spec: LoadedSpec
    steps: tuple[PlannedStep, ...]
    notes: tuple[str, ...]
    premises: dict[str, str]
    """All that the plan was made from. If any has changed, it is stale."""
    failures: dict[str, str] = field(default_factory=dict)
    """Why each of `targets` that could not be planned was not, by its name."""

    @property
    def pending(self) -> bool:
        return any(step.action is not Action.CACHED for step in self.steps)

    def save(self, path: Path) -> None:
        refuse_escape(path)
        if path.exists() and not _is_saved_plan(path):
            raise InputError(f"{path} exists and is not a saved plan.", "Name another file.")
        spec = self.spec.file or self.spec.folder / SPEC_NAME
        relative = os.path.relpath(spec, path.absolute().parent.resolve())
        write_atomically(path, readable(_SavedPlan(1, relative, self.premises, self.steps)))

    def check_current(self, compilation: Compilation) -> None:
        self.check_against(_premises(compilation))

    def check_against(self, premises: dict[str, str]) -> None:
        if changes := differences(self.premises, premises):
            more = f"; and {rest} more" if (rest := len(changes[_MOST_CHANGES:])) else ""
            raise InputError(
                f"The plan is stale: {'; '.join(changes[:_MOST_CHANGES])}{more}.",
                "Run `stress-stack plan` again.",
            )


@dataclass(frozen=True)
class _SavedPlan:
    format_version: int
    spec: str
    """From the plan's own folder, so that a checkout can be moved with its plan."""
    premises: dict[str, str]
    steps: tuple[PlannedStep, ...]


def plan(spec: LoadedSpec) -> Plan:
    """What `apply` would run, and why. None of the target's code runs."""
    if spec.spec.targets:
        return _plan_each(spec)
    return repairing_store(spec, lambda: _plan_one(spec), Watcher())


def _plan_one(spec: LoadedSpec) -> Plan:
    compilation = compile_spec(spec)
    with closing(compilation.target.store):
        steps = tuple(compilation.planner().plan(compilation.nodes))
    notes = (*compilation.notes, *compilation.job.models.forecast())
    return Plan(spec, steps, notes, _premises(compilation))


def cause_of(error: Exception) -> str:
    if isinstance(error, OSError):
        return str(explained(error))
    expected = isinstance(error, StressStackError)
    return str(error) if expected else f"A bug in stress-stack: {error!r}"


def _plan_each(loaded: LoadedSpec) -> Plan:
    steps: list[PlannedStep] = []
    notes: list[str] = []
    premises: dict[str, str] = {}
    failures = {}
    for name, spec in targets_of(loaded).items():
        try:
            own = plan(spec)
        except Exception as error:
            failures[name] = cause_of(error)
            continue
        steps += [replace(step, id=f"{name}/{step.id}") for step in own.steps]
        notes += [f"{name}: {note}" for note in own.notes]
        premises |= {f"{name}/{key}": value for key, value in own.premises.items()}
    return Plan(loaded, tuple(steps), tuple(notes), premises, failures)


def load_plan(path: Path, spec_file: Path | None = None, trust: bool = False) -> Plan:
    if path.suffix.lower() in (".yaml", ".yml") and not _is_saved_plan(path):
        raise InputError(f"{path} is not a saved plan.", f"To apply a spec, use `-f {path}`.")
    saved = require_record(path, _SavedPlan)
    named = path.absolute().parent.resolve() / saved.spec
    if spec_file is None and named.name == SPEC_NAME:
        return Plan(load_spec(folder=named.parent, trust=trust), saved.steps, (), saved.premises)
    return Plan(load_spec(spec_file or named, trust=trust), saved.steps, (), saved.premises)


def _is_saved_plan(path: Path) -> bool:
    try:
        require_record(path, _SavedPlan)
    except InputError:
        return path.is_file() and not path.stat().st_size
    return True


def _premises(compilation: Compilation) -> dict[str, str]:
    job = compilation.job
    settings = job.spec.model_dump(mode="json", by_alias=True)
    settings["target"]["repo"] = job.base.repository
    return flatten(
        {
            **settings,
            "commit": job.base.commit[:12],
            "project version": job.base.version,
            **{f"model service of {stage}": url for stage, url in job.models.recipients.items()},
            "toolchain": plain(job.toolchain),
            "stress-stack version": VERSION,
        }
    )
