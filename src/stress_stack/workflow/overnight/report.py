"""The morning report: first what needs a person, then what is finished."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from stress_stack.agents.checkout import open_checkout
from stress_stack.agents.dispatch.run_log import check_destination
from stress_stack.domain.errors import InputError
from stress_stack.domain.prose import counted
from stress_stack.store.atomic import write_atomically
from stress_stack.store.store import claim_workspace
from stress_stack.workflow.overnight.run import QueueResult
from stress_stack.workflow.pull_requests.description import code, fenced
from stress_stack.workflow.work.runs import WorkRun
from stress_stack.workflow.work.summaries import next_command, review_text

_MOST_MESSAGE = 4000


def report_path(root: Path, given: Path | None, queue: Path) -> Path:
    if given is None:
        claim_workspace(workspace := open_checkout(root).workspace)
        return workspace / "overnight.md"
    if given.resolve() == queue.resolve():
        raise InputError("The report would replace the queue.", "Name another file.")
    check_destination(given)
    return given.resolve()


def write_report(path: Path, results: Sequence[QueueResult]) -> None:
    write_atomically(path, morning_report(results).encode(errors="replace"))


def morning_report(results: Sequence[QueueResult]) -> str:
    counts = Counter(result.outcome for result in results)
    tally = ", ".join(f"{number} {outcome}" for outcome, number in counts.items())
    costs = [r.run.cost for r in results if r.run and r.run.cost is not None]
    spent = f" The agents reported ${sum(costs):.2f}." if costs else ""
    parts = ["# Overnight", f"{counted(len(results), 'request')}: {tally}.{spent}"]
    for title, is_over in (("Needs you", False), ("Finished", True)):
        if group := [result for result in results if result.needs_nobody is is_over]:
            parts += [f"## {title}", *(part for result in group for part in _entry(result))]
    return "\n\n".join(parts) + "\n"


def _entry(result: QueueResult) -> Iterator[str]:
    run = result.run
    yield f"### {result.item.id}: {result.outcome}"
    yield code(run.title if run else result.item.request[:200])
    if run:
        yield "\n".join(f"- {fact}" for fact in _facts(run))
    said = [run.message if run and run.is_open else "", result.note]
    said += map(review_text, run.reviews.values()) if run and not run.is_open else ()
    if text := "\n".join(filter(None, dict.fromkeys(said))):
        yield fenced(text[:_MOST_MESSAGE])


def _facts(run: WorkRun) -> Iterator[str]:
    if run.pull_url:
        yield f"Pull request: <{run.pull_url}>"
    minutes = sum(event.seconds for event in run.events) / 60
    yield f"{run.playbook}, on {code(run.branch)}, in {code(run.folder)}; {minutes:.1f} minutes."
    if setbacks := Counter(e.step for e in run.events if e.outcome in ("failed", "refused")):
        yield f"Sent back: {', '.join(f'{step} {n}' for step, n in setbacks.items())}."
    if run.yes:
        yield f"The policy says yes at: {', '.join(run.yes)}."
    if command := next_command(run):
        yield f"It is at {run.step}. Next: {code(command)}"
