"""`stress-stack init`"""

from pathlib import Path
from typing import Annotated

import typer

from stress_stack.cli.console import JsonFlag, SpecFile, shortened, show
from stress_stack.pipeline import init as starting


def init(
    source: Annotated[
        str, typer.Argument(metavar="[SRC]", help="A repository's path or URL.")
    ] = ".",
    file: SpecFile = None,
    as_json: JsonFlag = False,
) -> None:

    written, detected = starting.init(source, file)
    lines = [f"Wrote {shortened(written)}.", *(f"  {line}" for line in detected)]
    where = "" if written.parent.samefile(Path.cwd()) else f", in {shortened(written.parent)}"
    text = "\n".join([*lines, f"Next{where}: `stress-stack plan`, then `stress-stack apply`."])
    show(as_json, {"file": str(written), "detected": detected}, text)
