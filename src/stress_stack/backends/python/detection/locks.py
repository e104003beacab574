"""The repository's own lock files, as versions to prefer."""

import json

from stress_stack.backends.python.detection.findings import Findings
from stress_stack.backends.python.documents import Table, items, string, table


def read_locks(findings: Findings) -> None:
    documents = findings.documents
    for name in ("uv.lock", "poetry.lock", "pdm.lock", "pylock.toml"):
        lock = documents.toml(name)
        for package in items(lock, "package") + items(lock, "packages"):
            findings.pin(string(package, "name"), string(package, "version"), documents.path(name))
    lock = documents.parse("Pipfile.lock", _json)
    for section in ("default", "develop"):
        for name, package in table(lock, section).items():
            version = string(package, "version").removeprefix("==")
            findings.pin(name, version, documents.path("Pipfile.lock"))


def _json(text: str) -> Table:
    return table(json.loads(text or "{}"))
