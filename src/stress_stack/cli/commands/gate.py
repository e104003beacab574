"""`stress-stack gate` and `preflight`"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from stress_stack.agents.checkout import checkout_for
from stress_stack.cli.console import (
    ANSWER_IS_NO,
    BaseOption,
    JsonFlag,
    SpecFile,
    TrustFlag,
    note,
    show,
)
from stress_stack.workflow.merge_gate.checks import run_gate
from stress_stack.workflow.merge_gate.evidence import record_evidence
from stress_stack.workflow.merge_gate.rules import load_even_if_broken
from stress_stack.workflow.merge_gate.verdict import current_verdict
from stress_stack.workflow.preflight import preflight as inspect

EvidenceFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Record this as evidence first.")
]


def gate(
    base: BaseOption = None,
    pr: Annotated[bool, typer.Option("--pr", help="Demand before and after evidence.")] = False,
    before: EvidenceFile = None,
    after: EvidenceFile = None,
    new_tests: Annotated[
        bool, typer.Option("--new-tests", help="Demand a test that fails on the base.")
    ] = False,
    status: Annotated[
        bool, typer.Option("--status", help="Run nothing: show the last verdict, if it is current.")
    ] = False,
    file: SpecFile = None,
    trust: TrustFlag = False,
    as_json: JsonFlag = False,
) -> None:

    if status and (pr or before or after or new_tests):
        raise typer.BadParameter("--status only shows the last verdict, and demands nothing.")
    loaded = load_even_if_broken(file, trust)
    root = checkout_for(loaded).root
    if before:
        record_evidence(root, "before", loaded.spec, file=before)
    if after:
        record_evidence(root, "after", loaded.spec, file=after)
    if status:
        verdict = current_verdict(root, base)
    else:
        verdict = run_gate(loaded, root, base=base, pr=pr, new_tests=new_tests, say=note)
    passed = bool(verdict and verdict.passed)
    fields = asdict(verdict) if verdict else {}
    text = verdict.summary if verdict else "No verdict is current. Run `stress-stack gate`."
    show(as_json, {"passed": passed, "current": bool(verdict), **fields}, text)
    if not passed:
        raise typer.Exit(ANSWER_IS_NO)


def preflight(
    base: BaseOption = None,
    copy: Annotated[
        bool, typer.Option("--copy", help="Copy the missing files that .worktreeinclude lists.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:

    found = inspect(Path.cwd(), base=base, copy=copy)
    show(as_json, {"ready": found.ready, **asdict(found)}, found.summary)
    if not found.ready:
        raise typer.Exit(ANSWER_IS_NO)
