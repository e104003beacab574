"""`stress-stack report` and `ui`"""

import json
from pathlib import Path
from typing import Annotated

import typer

from stress_stack.cli.console import FORMAT_VERSION, JsonFlag, SpecFile, from_here, note, show
from stress_stack.domain.errors import InputError

OutputFolder = Annotated[
    Path | None,
    typer.Argument(metavar="[OUTPUT_DIR]", help="What `apply` wrote.", show_default="`output`"),
]


def report(
    output: OutputFolder = None,
    to: Annotated[Path | None, typer.Option(metavar="FILE", help="Write it here instead.")] = None,
    whole: Annotated[
        bool, typer.Option("--all", help="Show every task in full, however large the file.")
    ] = False,
    file: SpecFile = None,
    as_json: JsonFlag = False,
) -> None:
    """Write report.html: one offline file with the tasks and all that is known of them."""
    from stress_stack.cli.progress import watching
    from stress_stack.pipeline.viewing import places_in, places_of
    from stress_stack.report.writing import write_report
    from stress_stack.spec.nearest import load_nearest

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
    show(as_json, document, "\n".join(f"Wrote {from_here(path)}." for path in written))


def ui(
    output: OutputFolder = None,
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="On 127.0.0.1.", show_default="any free one")
    ] = 0,
    launch: Annotated[bool, typer.Option("--open", help="Open it in your browser.")] = False,
    file: SpecFile = None,
    as_json: JsonFlag = False,
) -> None:
    """Serve the dashboard to this machine, until interrupted."""
    from stress_stack.dashboard.server import listening

    with listening(file, output, port) as server:
        # On one line, as the output does not end for as long as it serves.
        document = json.dumps({"format_version": FORMAT_VERSION, "url": server.url})
        print(document if as_json else server.url, flush=True)
        note("Whoever has this address can edit your spec. Ctrl-C stops the dashboard.")
        if launch:
            typer.launch(server.one_time_url)
        server.run()
