"""`stress-stack report`"""

from pathlib import Path
from typing import Annotated

import typer

from stress_stack.cli.console import JsonFlag, OutputFolder, SpecFile, shortened, show
from stress_stack.cli.progress import watching
from stress_stack.domain.errors import InputError
from stress_stack.pipeline.result_folders import places_in, places_of
from stress_stack.report.report_file import write_report
from stress_stack.spec.loader import load_nearest


def report(
    output: OutputFolder = None,
    to: Annotated[Path | None, typer.Option(metavar="FILE", help="Write it here instead.")] = None,
    whole: Annotated[
        bool, typer.Option("--all", help="Show every task in full, however large the file.")
    ] = False,
    file: SpecFile = None,
    as_json: JsonFlag = False,
) -> None:

    known = list((places_in(output) if output else places_of(load_nearest(file))).values())
    # A target that failed has nothing to show. If none has, the first says so.
    every = [places for places in known if places.has_results] or known[:1]
    if to and every[1:]:
        raise InputError(
            "--to names one file, and the spec has several targets.", "Name one's output folder."
        )
    with watching() as watcher:
        written = [
            write_report(places, to and to.absolute(), whole=whole, watcher=watcher)
            for places in every
        ]
    document = {"report": str(written[0]), "reports": list(map(str, written))}
    show(as_json, document, "\n".join(f"Wrote {shortened(path)}." for path in written))
