"""`stress-stack configure`"""

import getpass
import sys
from typing import Annotated

import typer

from stress_stack.agents.models import keys
from stress_stack.cli.console import JsonFlag, note, show
from stress_stack.domain.text import decode

_LONGEST = 8192
_CONSEQUENCE = (
    "`apply` now sends a repository's code to the model service, for `enrich` and `adjudicate`. "
    "`stress-stack plan` names the host."
)


def configure(
    api_key: Annotated[
        str | None,
        typer.Option(
            metavar="KEY",
            help="The key, or - for stdin, which keeps it out of the shell's history.",
        ),
    ] = None,
    forget: Annotated[bool, typer.Option("--forget", help="Delete the stored key.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """With no option, it is asked for or read."""

    if forget and api_key is not None:
        raise typer.BadParameter("give either --api-key or --forget.")
    path = keys.key_file()
    if forget:
        text = f"Deleted {path}." if keys.forget_key() else "No key was stored."
    else:
        keys.store_key(_ask() if api_key in (None, "-") else api_key or "")
        text = f"Stored the key in {path}.\n{_CONSEQUENCE}"
    if any(key.source == keys.KEY_VARIABLE for key in keys.all_keys()):
        note(f"{keys.KEY_VARIABLE} is set, and is the key in use.")
    show(as_json, {"stored": not forget, "file": str(path)}, text)


def _ask() -> str:
    if sys.stdin.isatty():
        return getpass.getpass("API key: ")
    return decode(sys.stdin.buffer.read(_LONGEST))
