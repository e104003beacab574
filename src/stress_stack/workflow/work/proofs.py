"""The commands that prove a change: a playbook's test or benchmark, and the plan's checks.

Each is run before the change and after it.
"""

import math
import posixpath
import re
import statistics
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from difflib import SequenceMatcher

from stress_stack.agents.json_answers import AnswerRefusedError, read_answer
from stress_stack.domain.prose import listed
from stress_stack.spec.work_chain import ChainStep
from stress_stack.store.git import GitError
from stress_stack.store.worktrees import differences
from stress_stack.workflow.merge_gate.evidence import EvidenceSide, record_evidence
from stress_stack.workflow.merge_gate.protected_paths import Protection
from stress_stack.workflow.merge_gate.rules import base_spec
from stress_stack.workflow.work.answers import ProofCommand
from stress_stack.workflow.work.branch import BranchChange, scratch_worktree
from stress_stack.workflow.work.briefs import brief
from stress_stack.workflow.work.runs import Proof
from stress_stack.workflow.work.session import StepCommand, StepResult, WorkSession, ask
from stress_stack.workflow.work.summaries import proof_text

_SAMPLES = 5
_NOT_RUN = (None, 126, 127)


def prepare(session: WorkSession, step: ChainStep) -> StepResult:
    """Runs a playbook's own step (reproduce, pin or baseline), which writes the proof's command."""
    run, method = session.run, session.chain.method
    is_late = bool(run.proof) and any(event.step in _writers(session) for event in run.events)
    if is_late and method == "performance":
        return StepResult(True, "the baseline stands, as the code that it measured is gone")
    report = "\n\n".join(ask(session, step, brief(session, step)).reports)
    session.write(f"{step.name}-report.md", report)
    probe = read_answer(ProofCommand, "command", report)
    change = session.change()
    _require_unprotected(session, change)
    if run.proof and is_late:
        held = _passages(change, run.anchor, probe, tuple(run.proof.held))
        session.set(proof=(mended := Proof(probe, held, is_mended=True)), gated=None, reviews={})
        return StepResult(True, proof_text(mended))
    proof = Proof(probe, _passages(change, run.anchor, probe, change.since(run.anchor)))
    if not proof.held:
        raise AnswerRefusedError('It adds nothing, and none of its "files" exists.')
    if method == "performance":
        before = _median(_figures(session, step, probe.command), session, probe.command, "before")
        if not before:
            raise AnswerRefusedError(
                f"`{probe.command}` gives 0, against which no gain can be told."
            )
        proof = replace(proof, before=before, tree=change.tree)
    else:
        ran = _run_as_evidence(session, step, probe.command, "before")
        if method == "bug" and ran.status in (0, *_NOT_RUN):
            raise AnswerRefusedError(
                f"The test must run and fail while the bug is there. {ran.account}"
            )
        if method == "refactor" and ran.status != 0:
            raise AnswerRefusedError(f"The tests must pass before the change. {ran.account}")
        proof = replace(proof, failure=ran.account if method == "bug" else "")
    session.set(proof=proof)
    return StepResult(
        True, proof_text(proof) + {"bug": " fails", "refactor": " passes"}.get(method, "")
    )


def record_before(session: WorkSession, step: ChainStep) -> None:
    plan = session.run.plan
    commands = [check.command for check in plan.checks if check.command] if plan else []
    if commands and not session.change().since(session.run.anchor):
        for command in dict.fromkeys(commands):
            _run_as_evidence(session, step, command, "before")


def proof_failures(session: WorkSession, step: ChainStep, change: BranchChange) -> Iterator[str]:
    """How the change falls short of its proof, and of the plan's checks that are due."""
    run, proven = session.run, None
    if proof := run.proof:
        proven = proof.probe.command
        for path, passages in proof.held.items():
            text = change.text(path)
            if not all(passage in text for passage in passages):
                yield f"{path} was edited where `{proven}` rests on it. Put that back."
        yield from _proof_command_failures(session, step, proof)
    covered: dict[str, list[str]] = {}
    for check in run.plan.checks if run.plan else ():
        is_due = check.phase == run.phase or (check.phase < run.phase and not check.temporary)
        if is_due and check.command and check.command != proven:
            covered.setdefault(check.command, []).extend(check.covers)
    for command, names in covered.items():
        if (ran := _run_as_evidence(session, step, command, "after")).status != 0:
            yield f"The check of {', '.join(dict.fromkeys(names))} failed: {ran.account}"


def _require_unprotected(session: WorkSession, change: BranchChange) -> None:
    """Refuses a test in a protected file.

    The gate would demand its removal, and the proof that it stays.
    """
    if not session.chain.of_kind("gate"):
        return
    root, base = session.root, change.base
    protection = Protection.of(base_spec(session.loaded, root, base), root, base.commit)
    if breaches := protection.breaches(differences(root, session.run.anchor, change.tree)):
        faults = "; ".join(f"{path} is {why}" for path, why in list(breaches.items())[:10])
        hint = (
            f"Undo that, and use a new file that matches {listed(protection.additions, 10)}."
            if protection.additions
            else "Undo that, and use a file that is not protected. To admit new tests, a person "
            f"runs `stress-stack setup --protect GLOB` again and gets the spec into {base.label}."
        )
        raise AnswerRefusedError(f"The gate would fail: {faults}. {hint}")


def _proof_command_failures(session: WorkSession, step: ChainStep, proof: Proof) -> Iterator[str]:
    command = proof.probe.command
    if proof.before is None:
        if (ran := _run_as_evidence(session, step, command, "after")).status != 0:
            yield f"The tests written before the change must pass now: {ran.account}"
        return
    try:
        old, new = _interleaved_figures(session, step, proof)
    except AnswerRefusedError as error:
        yield str(error)
        return
    before = _median(old, session, command, "before") if old else proof.before
    after = _median(new, session, command, "after")
    session.set(proof=replace(proof, before=before, after=after))
    gain = (after - before) / before * (1 if proof.probe.higher_is_better else -1)
    if gain < (wanted := session.loaded.spec.work.min_gain):
        figures = f"`{command}` went from {before:g} to {after:g}"
        yield f"{figures}: a gain of {gain:.1%}, and it takes {wanted:.1%}."


def _run_as_evidence(
    session: WorkSession, step: ChainStep, command: str, side: EvidenceSide
) -> StepCommand:
    ran = session.shell(step, command)
    record_evidence(session.root, side, session.loaded.spec, name=command, text=ran.account)
    return ran


def _figures(session: WorkSession, step: ChainStep, command: str) -> list[float]:
    return [_figure(session.shell(step, command)) for _ in range(_SAMPLES)]


def _interleaved_figures(
    session: WorkSession, step: ChainStep, proof: Proof
) -> tuple[list[float], list[float]]:
    """The old code and the new, run in turns, so that the machine's load is the same for both.

    The old figures are missing where the benchmark runs only in the run's own folder.
    """
    command = proof.probe.command
    texts = (command, *(text for passages in proof.held.values() for text in passages))
    if proof.tree and not any(str(session.root) in text for text in texts):
        with (
            suppress(AnswerRefusedError, GitError),
            scratch_worktree(session.root, proof.tree) as old,
        ):
            # The first run in a new folder fills its caches.
            _figure(session.shell(step, command, folder=old))
            runs = [
                _figure(session.shell(step, command, folder=folder))
                for _ in range(_SAMPLES)
                for folder in (old, session.root)
            ]
            if statistics.median(runs[::2]):
                return runs[::2], runs[1::2]
    session.caller.say("The old code can't be measured again, so its first figure is used.")
    return [], _figures(session, step, command)


def _median(figures: list[float], session: WorkSession, command: str, side: EvidenceSide) -> float:
    median = statistics.median(figures)
    text = f"{median:g}, the median of {', '.join(f'{figure:g}' for figure in figures)}"
    record_evidence(session.root, side, session.loaded.spec, name=command, text=text)
    return median


def _figure(ran: StepCommand) -> float:
    last = ran.stdout.strip().rpartition("\n")[2].strip()
    is_number = re.fullmatch(r"(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", last)
    if ran.status != 0 or not is_number or not math.isfinite(float(last)):
        raise AnswerRefusedError(
            f"It must succeed, with one number as its last line. {ran.account}"
        )
    return float(last)


def _passages(
    change: BranchChange, old: str, probe: ProofCommand, touched: tuple[str, ...]
) -> dict[str, tuple[str, ...]]:
    """The text that must stay unedited, by path.

    That is all of a listed file. Of any other file it is only what was added, since the rest may be
    the code to change.
    """
    inside = [path for path in probe.files if ".." not in path.split("/")]
    held: dict[str, tuple[str, ...]] = {}
    for path in touched:
        before, after = (change.text(path, at).splitlines(keepends=True) for at in (old, None))
        edits = SequenceMatcher(None, before, after).get_opcodes()
        held[path] = tuple("".join(after[a:b]) for how, _, _, a, b in edits if how != "equal")
    held |= {path: (change.text(path),) for path in map(posixpath.normpath, inside)}
    return {path: passages for path, passages in held.items() if any(passages)}


def _writers(session: WorkSession) -> list[str]:
    return [step.name for step in session.chain.of_kind("implement")]
