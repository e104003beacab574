"""`stress-stack work`"""

import shlex
import sys
import textwrap
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from stress_stack.agents.checkout import checkout_for
from stress_stack.agents.text_files import read_text
from stress_stack.cli.console import (
    ANSWER_IS_NO,
    WORK_IS_PENDING,
    BaseOption,
    JsonFlag,
    SpecFile,
    TrustFlag,
    note,
    show,
    table,
)
from stress_stack.domain.errors import InputError
from stress_stack.spec.key_types import seconds_in
from stress_stack.spec.loader import load_nearest
from stress_stack.spec.work_chain import Chain, playbook_names
from stress_stack.spec.workflow_keys import PUSH, WorkKeys
from stress_stack.store.values import plain
from stress_stack.workflow.merge_gate.rules import load_even_if_broken
from stress_stack.workflow.overnight.report import morning_report, report_path, write_report
from stress_stack.workflow.overnight.run import OvernightRun
from stress_stack.workflow.work import summaries
from stress_stack.workflow.work.controls import RunControls, review_alone
from stress_stack.workflow.work.playbooks import METHODS
from stress_stack.workflow.work.runs import WorkReview, WorkRun, WorkRunStore, WorkState
from stress_stack.workflow.work.session import Caller
from stress_stack.workflow.work.start import WorkRequest, preview_chain, start_run
from stress_stack.workflow.work.summaries import review_text

app = typer.Typer(
    no_args_is_help=True,
    help="Exit status: 0 done, or waiting for somebody; 1 blocked; 2 bad input or set-up.",
)

Id = Annotated[str | None, typer.Argument(metavar="[ID]", show_default="the open run")]
PlaybookName = Annotated[
    str | None,
    typer.Option("--playbook", help="feature, bug, refactor, performance, migration or your own."),
]
Detailed = Annotated[bool, typer.Option("--detailed-exitcode", help="Exit with 3 if it waits.")]


Reports = Annotated[
    list[Path] | None,
    typer.Option("--report", help="Your report; one for each member of a panel. - is stdin."),
]


_FIELDS = ("id", "playbook", "state", "step", "stop", "phase", "message", "base", "branch")
_FIELDS_OF_PULL = ("pull_number", "pull_url", "merged")


@app.command()
def start(
    request: Annotated[str | None, typer.Argument(metavar="[REQUEST]")] = None,
    request_file: Annotated[Path | None, typer.Option(help="Holds it; - is stdin.")] = None,
    playbook: PlaybookName = None,
    name: Annotated[str | None, typer.Option(help="The run's id.")] = None,
    base: BaseOption = None,
    branch: Annotated[str | None, typer.Option(help="The branch, new or to go on with.")] = None,
    worktree: Annotated[bool, typer.Option("--worktree", help="Work in a new one.")] = False,
    yes: Annotated[
        list[str] | None, typer.Option(metavar="STOP", help="Say yes now to this stop, or to all.")
    ] = None,
    detailed: Detailed = False,
    file: SpecFile = None,
    trust: TrustFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Begin a run, and take it as far as it goes."""

    if (request is None) == (request_file is None):
        raise InputError("Give a request, or --request-file FILE, and not both.")
    text = read_text(request_file) if request_file else request or ""
    wish = WorkRequest(text, playbook, name, base, branch, worktree, tuple(yes or ()))
    controls = _controls(start_run(load_nearest(file, trust=trust), wish, note).id, file, trust)
    _finish(controls, controls.resume(), as_json, detailed)


@app.command()
def resume(
    name: Id = None,
    reload: Annotated[
        bool, typer.Option("--reload", help="Read the spec anew, apart from its `work`.")
    ] = False,
    detailed: Detailed = False,
    file: SpecFile = None,
    trust: TrustFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Go on after a kill, an error or a block, or judge and push what you have edited since."""
    controls = _controls(name, file, trust)
    _finish(controls, controls.resume(reload), as_json, detailed)


@app.command()
def approve(
    name: Id = None,
    detailed: Detailed = False,
    file: SpecFile = None,
    trust: TrustFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Say yes where a run waits."""
    controls = _controls(name, file, trust)
    _finish(controls, controls.approve(), as_json, detailed)


@app.command()
def reject(
    feedback: Annotated[str, typer.Option(help="What must change.")],
    name: Id = None,
    to: Annotated[str | None, typer.Option(metavar="STEP", help="Where to go back to.")] = None,
    detailed: Detailed = False,
    file: SpecFile = None,
    trust: TrustFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Send a run back with feedback, even a finished one."""
    controls = _controls(name, file, trust)
    _finish(controls, controls.reject(feedback, to), as_json, detailed)


@app.command()
def submit(
    name: Id = None,
    report: Reports = None,
    failed: Annotated[bool, typer.Option("--failed", help="The step could not be done.")] = False,
    detailed: Detailed = False,
    file: SpecFile = None,
    trust: TrustFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Hand back a step that was left to you."""
    if failed == bool(report):
        raise InputError("Give --report FILE or --failed, and not both.")
    controls = _controls(name, file, trust)
    _finish(controls, controls.submit(read_reports(report)), as_json, detailed)


@app.command()
def abandon(
    name: Id = None, file: SpecFile = None, trust: TrustFlag = False, as_json: JsonFlag = False
) -> None:
    """Give a run up. Its branch and files stay."""
    controls = _controls(name, file, trust)
    _finish(controls, controls.abandon(), as_json, detailed=False)


@app.command()
def status(
    name: Id = None,
    detailed: Detailed = False,
    file: SpecFile = None,
    _: TrustFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Show a run's steps, and what it waits for."""

    ledger = WorkRunStore.of(_root(file))
    _show(ledger.load(ledger.pick(name)), as_json, detailed, with_history=True)


@app.command("list")
def list_(file: SpecFile = None, _: TrustFlag = False, as_json: JsonFlag = False) -> None:
    """List the repository's runs."""

    show_runs(WorkRunStore.of(_root(file)).runs(), as_json)


@app.command("show")
def show_(
    playbook: PlaybookName = None,
    file: SpecFile = None,
    _: TrustFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Print the chain and its stops, as the spec shapes them."""

    show_chain(*preview_chain(load_nearest(file), playbook, note), as_json)


def _root(file: Path | None) -> Path:
    """A run has its own copy of the spec, so the one here may be broken."""

    return checkout_for(load_even_if_broken(file, trust=False)).root


def _controls(name: str | None, file: Path | None, trust: bool) -> RunControls:

    root = _root(file)
    return RunControls(root, WorkRunStore.of(root).pick(name), trust, Caller(note))


def _finish(controls: RunControls, run: WorkRun, as_json: bool, detailed: bool) -> None:
    """At a terminal, a stop is a question."""

    while run.stop and not as_json and sys.stdin.isatty() and sys.stderr.isatty():
        note(
            f"\n{run_text(run)}\n\nType yes, or what must change. An empty line leaves it waiting."
        )
        answer = sys.stdin.readline().strip()
        if answer.lower() in ("", "n", "no"):
            break
        is_yes = answer.lower() in ("y", "yes")
        run = controls.approve(run) if is_yes else controls.reject(answer)
    _show(run, as_json, detailed)


def _show(run: WorkRun, as_json: bool, detailed: bool, with_history: bool = False) -> None:

    show(as_json, _run_document(run), run_text(run, with_history))
    if run.state is WorkState.BLOCKED:
        raise typer.Exit(ANSWER_IS_NO)
    raise typer.Exit(WORK_IS_PENDING if detailed and run.is_open else 0)


def read_reports(files: list[Path] | None) -> tuple[str, ...]:

    return tuple(read_text(file) for file in files or ())


@app.command()
def review(
    base: BaseOption = None,
    request: Annotated[str | None, typer.Option(help="What the change is meant to do.")] = None,
    report: Reports = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Review the same diff anew.")] = False,
    file: SpecFile = None,
    trust: TrustFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Review what this checkout changes. Exits with 1 if it fails, 3 if the review is yours."""

    loaded, reports = load_nearest(file, trust=trust), read_reports(report)
    run = review_alone(
        loaded, Caller(note), base=base, request=request, reports=reports, fresh=fresh
    )
    facts: dict[str, object] = {"state": run.state, "passed": run.state is WorkState.DONE}
    seen = run.reviews.get("review")
    if seen and run.events[-1].outcome in ("passed", "failed"):
        show(as_json, facts | review_document(seen), review_text(seen))
    else:
        again = "Then run this again with --report FILE." if run.handoff else ""
        message = "\n".join(filter(None, (run.refusal, run.message or run.feedback, again)))
        brief = run.handoff.brief if run.handoff else None
        show(as_json, facts | {"message": message, "brief": brief}, message)
    # Never 0 without a verdict: a script takes that for a pass.
    raise typer.Exit(
        {WorkState.DONE: 0, WorkState.CALLER: WORK_IS_PENDING}.get(run.state, ANSWER_IS_NO)
    )


@app.command()
def overnight(
    queue: Annotated[Path, typer.Argument(help="A list of requests: Markdown, text or YAML.")],
    report: Annotated[
        Path | None,
        typer.Option(help="The morning report.", show_default=".stress_stack/overnight.md"),
    ] = None,
    span: Annotated[
        str | None, typer.Option("--for", help="Begin no request after this long, such as 8h.")
    ] = None,
    base: BaseOption = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only check and list.")] = False,
    file: SpecFile = None,
    trust: TrustFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Run a queue unattended, each request in a worktree. Exits with 1 if any needs you."""

    seconds = seconds_in("--for", span)
    night = OvernightRun.of(load_nearest(file, trust=trust), queue, base, note)
    if dry_run:
        items, lines = [], []
        for item in night.items:
            chain = night.chain(item)
            book, stop = chain.playbook, night.waits_at(chain)
            items.append(
                {"id": item.id, "playbook": book, "waits_at": stop, "request": item.request}
            )
            lines.append(f"{item.id} ({book}){f', which will wait at {stop}' if stop else ''}")
            lines.append(textwrap.indent(item.request, "    "))
        show(as_json, {"items": items}, "\n".join(lines))
        return
    path = report_path(night.root, report, queue)
    for results in night.work(seconds, note):
        write_report(path, results)
    done = [
        {"id": r.item.id, "outcome": r.outcome, "note": r.note, **(outline(r.run) if r.run else {})}
        for r in results
    ]
    show(as_json, {"report": str(path), "items": done}, f"{morning_report(results)}\nIn {path}")
    raise typer.Exit(0 if all(result.needs_nobody for result in results) else ANSWER_IS_NO)


def outline(run: WorkRun) -> dict[str, object]:
    fields = {name: getattr(run, name) for name in (*_FIELDS, "folder", *_FIELDS_OF_PULL)}
    return fields | {"title": run.title, "cost": run.cost, "next": summaries.next_command(run)}


def _run_document(run: WorkRun) -> dict[str, object]:
    return outline(run) | {
        "brief": run.handoff.brief if run.handoff else None,
        "refusal": run.refusal,
        "requirements": plain(run.recon.requirements),
        "plan": plain(run.plan),
        "reviews": {name: review_document(seen) for name, seen in run.reviews.items()},
        "events": plain(run.events),
    }


def review_document(review: WorkReview) -> dict[str, object]:
    findings = [
        asdict(f) | {"confirmed": f in review.blocking.values() if f.severity != "Nit" else None}
        for f in review.findings
    ]
    return asdict(review) | {"passed": review.passed, "findings": findings}


def run_text(run: WorkRun, with_history: bool = False) -> str:
    phase = f", phase {run.phase} of {len(run.phases)}" if run.phases else ""
    parts = [f"{run.id} ({run.playbook}{phase}) on {run.branch}: {run.title}"]
    if with_history and run.events:
        rows = [(e.step, e.outcome, f"{e.seconds:.0f} s", e.summary[:100]) for e in run.events]
        parts.append("\n".join(table(rows)))
    if run.state is WorkState.APPROVAL:
        parts += _to_approve(run)
    if run.state is WorkState.CALLER and run.refusal:
        parts.append(f"The last answer was refused. {run.refusal}")
    state = "waiting" if run.state in (WorkState.APPROVAL, WorkState.CALLER) else run.state
    place = f" at {run.step}" if run.is_open else ""
    parts.append(f"{state.capitalize()}{place}. {run.message}".strip())
    if command := summaries.next_command(run):
        other = f"\n  or: stress-stack work reject {run.id} --feedback TEXT"
        parts.append(
            f"Next: {command}{other * (run.state in (WorkState.APPROVAL, WorkState.BLOCKED))}"
        )
    return "\n\n".join(filter(None, parts))


def _to_approve(run: WorkRun) -> Iterator[str]:
    yield summaries.requirements_text(run.recon)
    if run.stop == "recon":
        yield summaries.findings_text(run.recon)
    elif run.stop == "plan" and run.plan:
        yield summaries.plan_text(run.plan)
        yield "A yes lets these checks' commands run on this machine."
    else:
        yield summaries.proof_text(run.proof) if run.proof else ""
        yield run.reports.get(run.stop or "", "")
        yield from (f"{name}: {summaries.review_text(seen)}" for name, seen in run.reviews.items())
        if diff := run.shown.partition(" ")[0]:
            yield f"The diff: {shlex.join(['git', '-C', run.folder, 'diff', *diff.split('..')])}"


def show_runs(runs: list[WorkRun], as_json: bool) -> None:
    rows = [(run.id, run.state, run.step, run.playbook, run.pull_url or run.title) for run in runs]
    text = "\n".join(table(rows)) if runs else "There are no runs."
    show(as_json, {"runs": [outline(run) for run in runs]}, text)


def show_chain(work: WorkKeys, chain: Chain, as_json: bool) -> None:
    rows = [("step", "done by", "on failure", "stops for a yes")]
    for step in chain.steps:
        by = f"role {step.role}" if step.role else step.command or "stress-stack"
        back = "again" if step.on_fail == step.name else f"back to {step.on_fail}"
        stop = "after it" * (step.name in chain.stops)
        if step.kind == "pr":
            back, stop = "back to the gate", "before the push" * (PUSH in chain.stops)
        rows.append((step.name, " ".join(by.split()), f"{back}, up to {step.retries}", stop))
    enforced, names = METHODS[chain.method].enforced, playbook_names(work)
    lines = [
        f"{chain.playbook}: {enforced}",
        *table(rows),
        f"A review needs {work.min_score:g}/10, and no confirmed Important finding.",
        f"Playbooks: {', '.join(names)}.",
    ]
    facts = {"enforced": enforced, "min_score": work.min_score, "playbooks": names}
    show(as_json, asdict(chain) | facts, "\n".join(lines))
