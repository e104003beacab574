"""The figures of an `eval`, as text."""

from collections.abc import Iterator, Sequence

from stress_stack.cli.console import table
from stress_stack.domain.prose import counted
from stress_stack.evaluation.attempt_records import CONTROLS, AttemptStatus
from stress_stack.evaluation.scores import ContenderScore, Figures, PairComparison
from stress_stack.evaluation.statistics import Estimate
from stress_stack.evaluation.summary import Evaluation
from stress_stack.evaluation.task_scores import exclusions

_MOST_GROUPS = 12
_MOST_TASKS = 5
_COLUMNS = {
    AttemptStatus.RESOLVED: "resolved",
    AttemptStatus.UNRESOLVED: "wrong",
    AttemptStatus.TIMED_OUT: "timed out",
    AttemptStatus.HARNESS_FAILED: "harness failed",
}


def scoreboard(evaluation: Evaluation, advice: Sequence[str], whereabouts: str) -> str:
    """`advice` follows the proposal's reason, and `whereabouts` says where the files are."""
    rivals = [score for score in evaluation.scores if score.contender not in CONTROLS]
    counts = evaluation.attempts
    missing = f", {counts.missing} still to make" if counts.missing else ""
    paragraphs = (
        overall(evaluation.scores),
        expense(rivals),
        breakdown(rivals),
        pairs(evaluation.comparisons),
        _on_tasks(evaluation),
        _suspects(evaluation),
        [evaluation.proposal.reason, *advice],
        [f"Left out: {task}: {why}" for task, why in evaluation.unsound.items()],
        [f"Note: {note}" for note in evaluation.notes],
        [
            f"{counted(evaluation.tasks, 'task')}: {counted(counts.made, 'attempt')} made, "
            f"{counts.earlier} from earlier runs{missing}; ${evaluation.cost:.2f} in all. "
            f"{whereabouts}"
        ],
    )
    return "\n\n".join(filter(None, map("\n".join, paragraphs)))


def overall(scores: Sequence[ContenderScore]) -> list[str]:
    k = max((int(k) for score in scores for k in score.pass_at), default=1)
    more = [f"pass@{k}"] if k > 1 else []
    rows = [["", "solve rate (95%)", *more, "score", *_COLUMNS.values()]]
    for score in scores:
        figures = score.overall
        rows.append(
            [
                score.contender + (" (open network)" if score.network == "open" else ""),
                _rate(figures.solve_rate),
                *(_rate(score.pass_at.get(str(k))) for _ in more),
                f"{figures.score.value:.2f}" if figures.score else "-",
                *(str(figures.outcomes[outcome]) for outcome in _COLUMNS),
            ]
        )
    return table(rows) if scores else []


def expense(scores: Sequence[ContenderScore]) -> list[str]:
    header = ["", "cost", "per solved task", "tokens in", "cached", "tokens out", "time"]
    rows = [[score.contender, *_expenses(score.overall)] for score in scores]
    return table([header, *rows]) if rows else []


def breakdown(scores: Sequence[ContenderScore]) -> list[str]:
    rows = [["", "", *(score.contender for score in scores)]]
    for field in dict.fromkeys(field for score in scores for field in score.by):
        values = sorted({value for score in scores for value in score.by.get(field, ())})
        for value in values[:_MOST_GROUPS] if len(values) > 1 or field == "cutoff" else ():
            groups = (score.by.get(field, {}).get(value) for score in scores)
            rows.append([field, value, *(_rate(g.solve_rate if g else None) for g in groups)])
        if len(values) > _MOST_GROUPS:
            rows.append([field, f"and {len(values) - _MOST_GROUPS} more", *("" for _ in scores)])
    return table(rows) if rows[1:] else []


def pairs(comparisons: Sequence[PairComparison]) -> Iterator[str]:
    for pair in comparisons:
        gap = pair.difference
        yield (
            f"  {pair.better} over {pair.worse}: {gap.value * 100:+.0f} points "
            f"({gap.low * 100:+.0f} to {gap.high * 100:+.0f}) on {counted(gap.tasks, 'task')}; "
            f"{pair.verdict}"
        )


def dollars(amount: float | None) -> str:
    return "-" if amount is None else f"${amount:.3f}"


def _expenses(figures: Figures) -> list[str]:
    tokens = vars(figures.tokens).values() if figures.tokens else (None,) * 3
    return [
        dollars(figures.cost),
        dollars(figures.cost_per_solved),
        *("-" if amount is None else f"{amount:,}" for amount in tokens),
        "-" if figures.seconds is None else f"{figures.seconds:.0f}s",
    ]


def _on_tasks(evaluation: Evaluation) -> Iterator[str]:
    if separating := evaluation.separating:
        tasks = counted(evaluation.tasks, "task")
        yield f"The contenders differ on {len(separating):,} of {tasks}:"
        for score in separating[:_MOST_TASKS]:
            shares = ", ".join(f"{name} {share:.0%}" for name, share in score.solved.items())
            yield f"  {score.task}: {shares}"
        if rest := separating[_MOST_TASKS:]:
            yield f"  and {len(rest):,} more, which `--where 'spread > 0'` selects with these"
    if (found := evaluation.estimate_agreement) and found.agreement is not None:
        yield (
            f"The estimate of difficulty put {found.agreement:.0%} of "
            f"{counted(found.pairs, 'pair')} of tasks in the measured order. Chance gives 50%."
        )


def _suspects(evaluation: Evaluation) -> Iterator[str]:
    for check in evaluation.suspect_checks:
        yield (
            f"Probably unfair: {check.task}: {check.test} fails in {check.failed} of "
            f"{check.attempts} attempts that are otherwise complete, or nearly."
        )
    if evaluation.suspect_checks:
        yield "Read each. To set one aside, add it to the spec, and run `apply` and `eval` again:"
        yield exclusions(evaluation.suspect_checks)


def _rate(rate: Estimate | None) -> str:
    return f"{rate.value:.0%} ({rate.low * 100:.0f}-{rate.high:.0%})" if rate else "-"
