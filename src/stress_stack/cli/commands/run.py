"""`stress-stack run`, `orchestrate`, and the command of each stage"""

from typing import Annotated

import typer

from stress_stack.cli.command_table import STAGES
from stress_stack.cli.console import (
    Backend,
    ExcisionLimit,
    Force,
    HistoryLimit,
    Jobs,
    JsonFlag,
    Output,
    Source,
    SpecFile,
    TrustFlag,
)
from stress_stack.cli.run_summary import apply_and_report
from stress_stack.pipeline.invocation import Invocation


def run(
    context: typer.Context,
    source: Source = None,
    file: SpecFile = None,
    output: Output = None,
    skip: Annotated[str | None, typer.Option(metavar="A,B", help="Stages to turn off.")] = None,
    history_limit: HistoryLimit = None,
    excision_limit: ExcisionLimit = None,
    backend: Backend = None,
    jobs: Jobs = None,
    force: Force = None,
    trust: TrustFlag = False,
    as_json: JsonFlag = False,
) -> None:

    settings = {
        "stages.mine.history_limit": history_limit,
        "stages.mine.excision_limit": excision_limit,
        "sandbox.backend": backend,
    }
    # A stage's own command is this one, under the stage's name.
    only = [name for name in STAGES if name == context.info_name]
    spec = Invocation(source, file, output, skip, settings, only, trust).load()
    apply_and_report(spec, as_json, jobs, force, only)
