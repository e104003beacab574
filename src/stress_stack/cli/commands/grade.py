"""`stress-stack grade`"""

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
    note_each,
    show,
)
from stress_stack.cli.progress import watching
from stress_stack.domain.errors import InputError
from stress_stack.environment.private_package_index import withheld
from stress_stack.spec.loader import LoadedSpec, load_spec, spec_folder
from stress_stack.store.values import plain
from stress_stack.tasks import grade as grading
from stress_stack.tasks.predictions import PredictionGrade, grade_predictions


def grade(
    folder: Annotated[
        Path,
        typer.Argument(metavar="TASK_DIR", help="A task; with --predictions, an output folder."),
    ],
    patch: Annotated[Path | None, typer.Option(help="A diff on input/; - for stdin.")] = None,
    tree: Annotated[Path | None, typer.Option(help="The solver's copy of input/.")] = None,
    predictions: Annotated[Path | None, typer.Option(help="A SWE-bench predictions file.")] = None,
    log: Annotated[bool, typer.Option("--log", help="Also print the test run's log.")] = False,
    backend: Backend = None,
    jobs: Jobs = None,
    trust: TrustFlag = False,
    file: SpecFile = None,
    as_json: JsonFlag = False,
) -> None:

    if [patch, tree, predictions].count(None) != 2:
        raise InputError("Give exactly one of --patch, --tree and --predictions.")
    overrides = {"sandbox.backend": backend}
    spec = load_spec(file, folder=spec_folder(), overrides=overrides, trust=trust)
    note_each(withheld(spec))
    if predictions:
        _grade_predictions(folder, predictions, spec, jobs, as_json)
        return
    text = (
        grading.read_patch(Path("/dev/stdin") if patch == Path("-") else patch) if patch else None
    )
    with watching() as watcher:
        watcher.working("grade", "building the environment if need be, and running the tests")
        result = grading.grade(folder, patch=text, tree=tree, spec=spec)
    document = {
        "resolved": result.resolved,
        "score": result.score,
        "reason": result.reason,
        "failed": result.failed,
        "discarded": result.discarded,
    }
    verdict = f"{'resolved' if result.resolved else 'unresolved'}: {result.reason}"
    verdict += f"\nscore: {score_text(result.score)}"
    if log:
        document["log"], verdict = result.log, f"{result.log}\n{verdict}"
    show(as_json, document, verdict)
    if not result.resolved:
        raise typer.Exit(ANSWER_IS_NO)


def _grade_predictions(
    output: Path, predictions: Path, spec: LoadedSpec, jobs: int | None, as_json: bool
) -> None:

    with watching() as watcher:
        sheet = grade_predictions(output, predictions, spec, jobs, watcher)
    lines = [_prediction_line(mark) for mark in sheet.marks]
    lines += [
        f"{model.name}: {model.resolved} of {model.tasks} resolved; {model.unresolved} unresolved, "
        f"{model.missing} without a prediction, {model.errors} not graded for an error"
        for model in sheet.models
    ]
    document = {
        "resolved": sheet.all_resolved,
        "reason": "; ".join(f"{m.name}: {m.resolved} of {m.tasks} resolved" for m in sheet.models),
        "models": plain(sheet.models),
        "results": plain(sheet.marks),
    }
    show(as_json, document, "\n".join(lines))
    if any(model.errors for model in sheet.models):
        raise typer.Exit(BAD_INPUT)
    if not sheet.all_resolved:
        raise typer.Exit(ANSWER_IS_NO)


def _prediction_line(mark: PredictionGrade) -> str:
    score = "" if mark.score is None else f" (score {score_text(mark.score)})"
    return f"{mark.instance_id} [{mark.model}] {mark.status}: {mark.reason}{score}"


def score_text(score: float) -> str:
    """At most three decimals. It is never rounded to 1, which means resolved, nor to 0."""
    return f"{score if score in (0, 1) else min(max(round(score, 3), 0.001), 0.999):g}"
