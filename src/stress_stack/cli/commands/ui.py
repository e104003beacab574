"""`stress-stack ui`"""

import json
from typing import Annotated

import typer

from stress_stack.cli.console import (
    FORMAT_VERSION,
    JsonFlag,
    OutputFolder,
    SpecFile,
    note,
)
from stress_stack.dashboard.server import listening


def ui(
    output: OutputFolder = None,
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="On 127.0.0.1.", show_default="any free one")
    ] = 0,
    launch: Annotated[bool, typer.Option("--open", help="Open it in your browser.")] = False,
    file: SpecFile = None,
    as_json: JsonFlag = False,
) -> None:

    with listening(file, output, port) as server:
        # On one line, as the output does not end for as long as it serves.
        document = json.dumps({"format_version": FORMAT_VERSION, "url": server.url})
        print(document if as_json else server.url, flush=True)
        note("Whoever has this address can edit your spec. Ctrl-C stops the dashboard.")
        if launch:
            typer.launch(server.one_time_url)
        server.run()
