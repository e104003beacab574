"""`stress-stack apply`"""

from pathlib import Path
from typing import Annotated

import typer

from stress_stack.cli.console import Force, Jobs, JsonFlag, SpecFile, TrustFlag
from stress_stack.cli.run_summary import apply_and_report
from stress_stack.pipeline.preview import load_plan
from stress_stack.spec.loader import load_spec, spec_folder


def apply(
    plan: Annotated[
        Path | None, typer.Argument(metavar="[PLAN]", help="A plan saved by `plan --out`.")
    ] = None,
    file: SpecFile = None,
    jobs: Jobs = None,
    force: Force = None,
    trust: TrustFlag = False,
    as_json: JsonFlag = False,
) -> None:

    subject = (
        load_plan(plan, file, trust) if plan else load_spec(file, folder=spec_folder(), trust=trust)
    )
    apply_and_report(subject, as_json, jobs, force)
