"""The stress.yaml that `init` writes, and the schema that its first line points editors to."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from stress_stack.domain.errors import StressStackError
from stress_stack.spec import files
from stress_stack.spec.schema import json_schema
from stress_stack.spec.top_level_keys import VERSION, Spec
from stress_stack.spec.yaml_writer import inline
from stress_stack.store.atomic import write_atomically
from stress_stack.store.store import WORKSPACE, claim_workspace
from stress_stack.store.values import readable

_SCHEMA = f"{WORKSPACE}/stress.schema.json"
_SCHEMA_LINE = f"# yaml-language-server: $schema=./{_SCHEMA}"
# Many editors read no later draft, and ours is valid in this one too.
_DRAFT = "http://json-schema.org/draft-07/schema#"
_MAX_NOTES = 20
_MAX_NOTE_LENGTH = 200


def starter_spec(
    repo: str,
    detected: Sequence[str],
    command: str = "",
    junit: Sequence[str] = (),
    programs: Sequence[str] = (),
) -> str:
    """A short spec for `repo`. `detected` comes from a repository, and is only ever a comment."""
    defaults = Spec()
    notes = [line for entry in detected for line in entry.splitlines() if line.strip()]
    comments = "".join(f"#   {_harmless(note)}\n" for note in notes[:_MAX_NOTES])
    found = f"#\n# Detected:\n{comments}" if comments else ""
    deps = "extra: []  # packages that the tests need and the project does not declare"
    if command:
        deps = f"programs: {inline(list(programs))}  # from conda-forge"
        deps += f"\n  container:\n    command: {inline(command)}\n    junit: {inline(list(junit))}"
    return f"""\
{_SCHEMA_LINE}
# Every key but `version` is optional. `stress-stack spec show` lists them all, with their values.
{found}version: {VERSION}

target:
  repo: {inline(repo)}  # a path, relative to this file, or a git URL
  # ref: main

stages:
  deps:
    {deps}
  mine:
    sources: {inline(list(defaults.stages.mine.sources))}
    # where: lines >= 5 and not path ~ "**/vendor/**"

quotas:
  total: {defaults.quotas.total}  # or `all`
  # require:
  #   - count(source == "history") >= 2
"""


def refresh_schema(spec_file: Path | None) -> None:
    """Write the schema if the spec points to it: git ignores it, and each release changes it."""
    # It only helps an editor, so a checkout that can't take it is no reason to fail.
    with suppress(StressStackError, OSError):
        if spec_file and spec_file.is_file() and _SCHEMA_LINE in files.read(spec_file).text:
            path, content = (
                spec_file.parent / _SCHEMA,
                readable(json_schema() | {"$schema": _DRAFT}),
            )
            if not path.is_file() or path.read_bytes() != content:
                claim_workspace(path.parent)
                write_atomically(path, content)


def _harmless(note: str) -> str:
    return "".join(c if c.isprintable() else " " for c in note[:_MAX_NOTE_LENGTH]).rstrip()
