"""The generated tables of docs/spec.md: `python -m stress_stack.spec.reference docs/spec.md`."""

import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from stress_stack.spec.expression_fields import CANDIDATE_FIELDS, MEASURED_FIELDS, TASK_FIELDS
from stress_stack.spec.schema import DeclaredKey, declared_keys, either, is_override
from stress_stack.spec.yaml_writer import inline


def refreshed(page: str) -> str:
    return filled(page, {"keys": _keys(), "fields": _fields()})


def filled(page: str, tables: Mapping[str, str]) -> str:
    """The page, with what lies between each pair of markers written afresh."""
    return re.sub(
        r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)",
        lambda found: found[1] + tables[found[2]] + found[3],
        page,
        flags=re.DOTALL,
    )


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = (header, ["---"] * len(header), *rows)
    return "".join(f"| {' | '.join(cell.replace('|', r'\|') for cell in row)} |\n" for row in lines)


def _keys() -> str:
    rows = (
        (f"`{'.'.join(path)}`", key.label, _default(key), key.help)
        for path, key in declared_keys()
        if not key.keys or is_override(path)
    )
    return table(("Key", "Value", "Default", "Meaning"), _folded(rows))


def _folded(rows: Iterable[tuple[str, str, str, str]]) -> Iterable[tuple[str, str, str, str]]:
    """Sibling sections of one shape, such as a harness's options, share their rows."""
    groups: dict[tuple[str, ...], list[str]] = {}
    for name, *rest in rows:
        parts = name.split(".")
        is_option = parts[0] == "`harnesses" and len(parts) == 4
        groups.setdefault((parts[-1] if is_option else name, *rest), []).append(name)
    for (_, kind, default, meaning), names in groups.items():
        parts = names[0].split(".")
        if names[1:]:
            parts[-2] = "{" + ",".join(name.split(".")[-2] for name in names) + "}"
        yield ".".join(parts), kind, default, meaning


def _fields() -> str:
    rows = (
        (
            f"`{name}`",
            either(field.choices) if field.choices else field.kind,
            _known_for(name),
            field.help,
        )
        for name, field in MEASURED_FIELDS.items()
    )
    return table(("Field", "Type", "Known for", "Meaning"), rows)


def _known_for(field: str) -> str:
    if field in CANDIDATE_FIELDS:
        return "candidates"
    return "validated tasks" if field in TASK_FIELDS else "attempted tasks"


def _default(key: DeclaredKey) -> str:
    if key.required:
        return "required"
    default = {} if key.keys else key.default
    return "unset" if default is None else f"`{inline(default)}`"


if __name__ == "__main__":
    for document in map(Path, sys.argv[1:]):
        document.write_text(refreshed(document.read_text(encoding="utf-8")), encoding="utf-8")
