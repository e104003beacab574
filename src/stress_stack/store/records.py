"""JSON records that outlive a release. Each carries the version of its format.

A record from a newer release is refused by name. It is never skipped, since the next write would
then replace it.
"""

import json
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from stress_stack.domain.errors import InputError
from stress_stack.domain.text import decode_strictly
from stress_stack.store.atomic import write_atomically
from stress_stack.store.values import plain, readable, typed

VERSION_FIELD = "format_version"


class NewerFormatError(InputError):
    """A later release of stress-stack wrote this record."""


class DamagedRecordError(InputError):
    """This record is not JSON, or lacks what its format has."""


def versioned(value: object, version: int = 1) -> dict[str, Any]:
    """The fields of a dataclass or a mapping, after the version."""
    fields = plain(value)
    assert isinstance(fields, dict)
    return {VERSION_FIELD: version, **fields}


def write_record(path: Path, value: object, version: int = 1, *, mode: int | None = None) -> None:
    write_atomically(path, readable(versioned(value, version)), mode=mode)


def read_record[T](path: Path, kind: type[T], version: int = 1) -> T | None:
    """None if there is no such file. `version` is the newest that this release knows."""
    try:
        content = path.read_bytes()
    except FileNotFoundError:
        return None
    return parse_record(content, path, kind, version)


def require_record[T](path: Path, kind: type[T], version: int = 1) -> T:
    """For a file that must exist. Any failure is an InputError."""
    try:
        return parse_record(path.read_bytes(), path, kind, version)
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}.") from None


def parse_record[T](content: bytes, place: object, kind: type[T], version: int = 1) -> T:
    """`place` names the file, or the line of one, in errors."""
    try:
        fields = json.loads(decode_strictly(content, place))
        check_version(fields[VERSION_FIELD], place, version)
        return typed(kind, fields)
    except NewerFormatError:
        raise
    except (InputError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise DamagedRecordError(
            f"{place} is damaged: {_damage(error)}.", "Restore it, or delete it."
        ) from None


def check_version(found: int, place: object, version: int = 1) -> None:
    if found > version:
        raise NewerFormatError(
            f"{place} has format {found}, and this stress-stack reads up to format {version}.",
            "Upgrade stress-stack.",
        )


def now(precision: Literal["seconds", "milliseconds", "microseconds"] = "milliseconds") -> str:
    """The current time in UTC, in ISO 8601. Such strings sort in the order of time."""
    return datetime.now(UTC).isoformat(timespec=precision)


def _damage(error: Exception) -> str:
    from pydantic import ValidationError

    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    if isinstance(error, json.JSONDecodeError):
        return f"it is not JSON at line {error.lineno}"
    if isinstance(error, RecursionError):
        return "it is nested too deeply"
    if isinstance(error, InputError):
        return "it is not UTF-8"
    return f"it has no whole number as its {VERSION_FIELD}"
