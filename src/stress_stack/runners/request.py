"""`request.json` as the test runner reads it. `RunRequest` documents its fields."""

from __future__ import annotations

import json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


FORMAT_VERSION = 1


class RunnerError(Exception):
    """The test runner can't work as it was started, whatever the code under test does."""


class Request:
    def __init__(self, fields: dict[str, Any]) -> None:
        if fields.get("format_version", FORMAT_VERSION) != FORMAT_VERSION:
            raise RunnerError(
                f"request.json: this runner reads format_version {FORMAT_VERSION} only"
            )
        self.folder: str = _inside(fields.get("folder", ""))
        self.options: list[str] = fields.get("options", [])
        self.variables: dict[str, str] = dict(fields.get("variables", []))
        self.services: list[dict[str, str]] = fields.get("services", [])
        self.paths = [_inside(path) for path in fields.get("paths", [])]
        self.named = [_inside(path) for path in fields.get("named", [])]
        self.tests: list[str] | None = fields.get("tests")
        self.required: frozenset[str] = frozenset(fields.get("required", []))
        self.targets: list[str] = fields.get("targets", [])
        self.fail_fast: bool = fields.get("fail_fast", False)
        self.test_timeout: int | None = fields.get("patience")
        self.cover: list[str] = fields.get("cover", [])
        self.recorded: list[list[str]] = fields.get("recorded", [])
        self.sources: list[str] = fields.get("sources", [])
        conditions = fields.get("conditions", {})
        self.hash_seed: int = conditions.get("hash_seed", 0)
        self.time_zone: str = conditions.get("time_zone", "UTC")
        self.days_ahead: int = conditions.get("days_ahead", 0)
        self.allowed_alterations: list[str] | None = fields.get("allowed_alterations")
        self.watchful: bool = fields.get("watchful", True)
        restore = fields.get("restore")
        self.restores = restore is not None
        self.restore_folders = [_inside(path) for path in (restore or {}).get("folders", [])]
        self.restore_names: list[str] = (restore or {}).get("names", [])
        self.settings_names: list[str] = (restore or {}).get("settings_names", [])
        self.settings_folders = frozenset((restore or {}).get("settings_folders", []))
        self.assertions: list[str] = (restore or {}).get("assertions", [])
        self.watched = [_inside(path) for path in fields.get("watched", [])]
        self.hidden = [_inside(path) for path in fields.get("hidden", [])]
        self.avoided: dict[str, str] = dict(fields.get("avoided", []))
        if "" in self.restore_folders:
            raise RunnerError("request.json: restore.folders names the whole tree")


def read_request(path: str) -> Request:
    try:
        with open(path, "rb") as file:  # noqa: PTH123
            return Request(json.load(file))
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise RunnerError(f"can't read {path}: {error}") from error


def _inside(path: str) -> str:
    parts = [part for part in path.split("/") if part not in ("", ".")]
    if path.startswith("/") or ".." in parts:
        raise RunnerError(f"request.json: {path!r} is not a path from the tree's root")
    return "/".join(parts)
