"""`stress-stack spec`: check, read and edit the spec."""

import json
from enum import StrEnum
from typing import Annotated

import typer

from stress_stack.cli.console import JsonFlag, SpecFile, note, show
from stress_stack.spec import effective
from stress_stack.spec.edit import edit_spec
from stress_stack.spec.files import label_of
from stress_stack.spec.loader import SPEC_NAME, dotted_values, load_spec, spec_folder
from stress_stack.spec.schema import json_schema
from stress_stack.spec.template import refresh_schema
from stress_stack.spec.top_level_keys import Spec

app = typer.Typer(no_args_is_help=True)


def _keys() -> list[str]:

    return list(dotted_values(Spec()))


KeyArgument = Annotated[
    str, typer.Argument(help="A dotted key, such as quotas.total.", autocompletion=_keys)
]


class Layer(StrEnum):
    PROJECT = "project"
    LOCAL = "local"
    USER = "user"


@app.command()
def check(file: SpecFile = None, as_json: JsonFlag = False) -> None:
    """Validate the spec and its other layers."""

    found = load_spec(file, folder=spec_folder()).file
    refresh_schema(found)
    text = f"{label_of(found)} is valid." if found else f"No {SPEC_NAME} here; the defaults apply."
    show(as_json, {"valid": True, "file": found and str(found)}, text)


@app.command("show")
def show_all(file: SpecFile = None, as_json: JsonFlag = False) -> None:
    """Print every effective value, with the layer that set it."""

    loaded = load_spec(file, folder=spec_folder())
    document = {"spec": effective.as_data(loaded), "origins": dict(loaded.origins)}
    show(as_json, document, effective.table(loaded))


@app.command()
def get(key: KeyArgument, file: SpecFile = None, as_json: JsonFlag = False) -> None:
    """Print the effective value of one key or section."""

    setting = effective.get(load_spec(file, folder=spec_folder()), key)
    show(as_json, {"key": key, "value": setting.value, "layer": setting.layer}, setting.text)


@app.command("set")
def set_key(
    key: KeyArgument,
    value: Annotated[
        str | None, typer.Argument(help="YAML, or plain text for a key that holds text.")
    ] = None,
    unset: Annotated[bool, typer.Option("--unset", help="Remove the key instead.")] = False,
    layer: Annotated[
        Layer, typer.Option(help="Whose file to change.", case_sensitive=False)
    ] = Layer.PROJECT,
    file: SpecFile = None,
    as_json: JsonFlag = False,
) -> None:
    """Change one key, keeping the file's comments and layout."""

    if unset == (value is not None):
        raise typer.BadParameter("give either a value or --unset.")
    edit = edit_spec(key, value, layer=layer.value, file=file, folder=spec_folder())
    for line in edit.notes:
        note(line)
    label = label_of(edit.path)
    done = f"Removed {key} from {label}." if unset else f"Set {key} in {label}."
    document = {"key": key, "layer": layer, "file": str(edit.path), "changed": edit.changed}
    show(as_json, {**document, "notes": edit.notes}, done if edit.changed else "Nothing to change.")


@app.command()
def schema(file: SpecFile = None, as_json: JsonFlag = False) -> None:
    """Print the JSON Schema of stress.yaml, which is the same for every spec."""

    document = json_schema()
    show(as_json, document, json.dumps(document, indent=2))
