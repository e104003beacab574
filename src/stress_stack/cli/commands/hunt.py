"""`stress-stack hunt`"""

from pathlib import Path
from typing import Annotated

import typer

from stress_stack.cli.console import (
    ANSWER_IS_NO,
    BAD_INPUT,
    Backend,
    Jobs,
    JsonFlag,
    SpecFile,
    TrustFlag,
    note,
    note_each,
    shortened,
    show,
    table,
)
from stress_stack.cli.progress import watching
from stress_stack.domain.errors import InputError
from stress_stack.domain.prose import counted, did_you_mean, printable, quote
from stress_stack.environment.private_package_index import withheld
from stress_stack.hunt import loop
from stress_stack.hunt.loop import HuntResult
from stress_stack.hunt.proposals import propose_hunts, spec_for
from stress_stack.hunt.state import Bug
from stress_stack.spec.key_types import seconds_in
from stress_stack.spec.loader import LoadedSpec, load_nearest
from stress_stack.spec.targets import targets_of

_LISTED, _PASTED = 20, 5
_ENTRY_FIELDS = ("call", "path", "takes", "expected", "round_trip", "is_fuzz_target")


def hunt(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="Which hunt.", show_default="each")
    ] = None,
    rounds: Annotated[int | None, typer.Option(help="How many. 0 only replays and fixes.")] = None,
    seeds: Annotated[int | None, typer.Option(help="How many inputs a round starts with.")] = None,
    seed: Annotated[int | None, typer.Option(help="The first seed.")] = None,
    limit: Annotated[
        str | None, typer.Option("--for", metavar="TIME", help="Pause each hunt after, say, 10m.")
    ] = None,
    no_fix: Annotated[bool, typer.Option("--no-fix", help="Ask no role for a fix.")] = False,
    replay: Annotated[
        str | None, typer.Option(metavar="BUG|PATH", help="Only run this bug's input, or this one.")
    ] = None,
    propose: Annotated[
        bool, typer.Option("--propose", help="Only list what could be hunted, as with no `hunts`.")
    ] = False,
    target: Annotated[str | None, typer.Option(metavar="NAME", help="One of `targets`.")] = None,
    backend: Backend = None,
    jobs: Jobs = None,
    trust: TrustFlag = False,
    file: SpecFile = None,
    as_json: JsonFlag = False,
) -> None:
    """It resumes where it stopped."""

    loaded = load_nearest(file, trust=trust)
    if propose or not (loaded.spec.hunts or name or replay):
        _propose(loaded if target is None else _listed(loaded, target), as_json)
        return
    names = loop.hunt_names(loaded, name)
    flags = {"rounds": rounds, "seeds": seeds, "seed": seed, "fix": False if no_fix else None}
    settings = {f"hunts.{each}.{key}": value for each in names for key, value in flags.items()}
    loaded = load_nearest(file, overrides={**settings, "sandbox.backend": backend}, trust=trust)
    if target is not None:
        loaded = _listed(loaded, target)
    note_each(withheld(loaded))
    if replay is not None:
        _replay(loaded, names, replay, as_json)
        return
    seconds = seconds_in("--for", limit, most_days=365)
    with watching() as watcher:
        results = [loop.hunt(loaded, each, watcher, jobs, seconds) for each in names]
    document = {
        "inputs": sum(result.inputs for result in results),
        "finished": not any(result.state.is_running or result.faults for result in results),
        "bugs": [_entry(result, bug) for result in results for bug in result.bugs],
        "coverage": {result.state.name: result.coverage for result in results},
        "generator_faults": [_entry(result, bug) for result in results for bug in result.faults],
    }
    show(as_json, document, "\n\n".join(_summary(loaded, result) for result in results))
    faults = [(result, bug) for result in results for bug in result.faults]
    for result, bug in faults:
        note(
            f"{result.state.name} stopped at a fault of its generator, for seed {bug.origin.seed} "
            f"and profile {bug.origin.profile}: {bug.failure.title}\n"
            f"Mend it, and hunt again. See {shortened(result.folder / bug.ticket)}"
        )
    if faults or not all(result.is_clean for result in results):
        raise typer.Exit(BAD_INPUT if faults else ANSWER_IS_NO)


def _propose(loaded: LoadedSpec, as_json: bool) -> None:
    if not (proposals := propose_hunts(loaded)):
        raise InputError(
            "No public function here takes just text or bytes, in Python, Go, Rust, C or C++.",
            "Write a hunt with a `grammar` or a `generator`, and a command in `run`.",
        )
    spec, shown = spec_for(proposals[:_PASTED]), proposals[:_LISTED]
    targets = [
        {
            "name": each.name,
            **{key: getattr(each.entry, key) for key in _ENTRY_FIELDS},
            "test_calls": each.test_calls,
        }
        for each in proposals
    ]
    rows = [("FUNCTION", "CALLS IN TESTS", "EXPECTED ERRORS", "")] + [
        (
            printable(each.entry.call),
            f"{each.test_calls:,}",
            ", ".join(each.entry.expected) or "-",
            "a fuzz target" if each.entry.is_fuzz_target else "",
        )
        for each in shown
    ]
    more = [f"--json lists all {len(proposals):,}."] if proposals[_LISTED:] else []
    advice = "Add this to stress.yaml, and run `stress-stack hunt`:"
    text = "\n".join([*table(rows), *more, "", advice, "", spec.rstrip()])
    show(as_json, {"targets": targets, "spec": spec}, text)


def _listed(loaded: LoadedSpec, name: str) -> LoadedSpec:

    targets = targets_of(loaded)
    if name not in targets:
        cure = did_you_mean(name, targets) if targets else "It has no `targets`."
        raise InputError(f"The spec has no target {quote(name)}.", cure)
    return targets[name]


def _replay(loaded: LoadedSpec, names: tuple[str, ...], what: str, as_json: bool) -> None:

    if names[1:]:
        raise InputError("--replay needs the hunt's name.", f"There are: {', '.join(names)}.")
    with watching() as watcher:
        failure = loop.replay(loaded, names[0], what, watcher)
    if failure is None:
        show(as_json, {"failure": None}, "It does not fail.")
        return
    found = {"kind": failure.kind, "title": failure.title, "report": failure.report}
    show(as_json, {"failure": found}, f"{failure.kind}: {failure.title}\n\n{failure.report}")
    raise typer.Exit(ANSWER_IS_NO)


def _entry(result: HuntResult, bug: Bug) -> dict[str, object]:
    return {
        "hunt": result.state.name,
        "fingerprint": bug.fingerprint,
        "category": bug.category,
        "status": bug.status,
        "kind": bug.failure.kind,
        "title": bug.failure.title,
        **{key: str(result.folder / getattr(bug, key)) for key in ("repro", "original", "ticket")},
        "size": bug.size,
        "duplicates": bug.duplicates,
        "seed": bug.origin.seed,
        "profile": bug.origin.profile,
        "variant": bug.origin.variant or None,
        "fix": bug.fix and {"commit": bug.fix.commit, "branch": bug.fix.branch},
    }


def _summary(loaded: LoadedSpec, result: HuntResult) -> str:

    state, bugs = result.state, result.bugs
    rows = [(b.fingerprint, b.status, b.category, f"{b.size:,} B", b.failure.title) for b in bugs]
    lines = [f"{state.name}: {counted(result.inputs, 'input')}, {counted(len(bugs), 'bug')}"]
    lines[0] += f", coverage {result.coverage:,}" if result.coverage else ""
    lines += (
        [*table(rows), f"Tickets are in {shortened(Path(result.folder, 'bugs'))}"] if bugs else []
    )
    if state.is_running:
        lines.append("It is paused. Run it again to go on.")
    if any(bug.fix for bug in bugs):
        has_source = "hunt" in loaded.spec.stages.mine.sources
        step = "run" if has_source else "add `hunt` to stages.mine.sources and run"
        lines.append(f"To make tasks of the fixes, {step} `stress-stack apply`.")
    return "\n".join(lines)
