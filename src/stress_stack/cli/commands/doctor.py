"""`stress-stack doctor`"""

from typing import Annotated

import typer

from stress_stack.cli.console import ANSWER_IS_NO, JsonFlag, SpecFile, TrustFlag, note, show, table
from stress_stack.pipeline.doctor import Health, examine
from stress_stack.store.values import plain


def doctor(
    smoke: Annotated[
        bool, typer.Option("--smoke", help="Also send each route one tiny real request.")
    ] = False,
    file: SpecFile = None,
    trust: TrustFlag = False,
    as_json: JsonFlag = False,
) -> None:

    checks = list(examine(file, trust, smoke, note))
    rows = [(c.state, c.name, " ".join(c.detail.split()) + _indented(c.cure)) for c in checks]
    is_well = all(check.state is not Health.FAILED for check in checks)
    show(as_json, {"ok": is_well, "checks": plain(checks)}, "\n".join(table(rows)))
    if not is_well:
        raise typer.Exit(ANSWER_IS_NO)


def _indented(cure: str) -> str:
    """Its later lines are commands to copy, which must stay apart."""
    return " " + cure.replace("\n", "\n    ")
