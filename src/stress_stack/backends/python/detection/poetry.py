"""Poetry's own tables and version syntax, and Pipfile's, which look alike."""

import re

from packaging.utils import canonicalize_name

from stress_stack.backends.python.detection.findings import (
    Findings,
    Group,
    Use,
    unindexed,
)
from stress_stack.backends.python.documents import (
    Table,
    items,
    lookup,
    string,
    strings,
    table,
)

_CLAUSE = re.compile(r"(\^|~=|~|[<>]=?|[!=]=|=)?\s*(\d[\w.*+!-]*)")


def read_poetry(findings: Findings) -> None:
    documents = findings.documents
    poetry, origin = table(documents.pyproject, "tool", "poetry"), documents.path("pyproject.toml")
    main = table(poetry, "dependencies")
    findings.python_requires(specifier(string(main, "python")), origin)
    optional = {name: entry for name, entry in main.items() if lookup(entry, "optional")}
    always = {name: entry for name, entry in main.items() if name not in optional}
    findings.require(_requirements(always), Use.RUNTIME, origin)
    findings.require(_requirements(optional), Use.OTHER, origin)
    for extra in table(poetry, "extras"):
        members = set(map(canonicalize_name, strings(poetry, "extras", extra)))
        chosen = {name: main[name] for name in main if canonicalize_name(name) in members}
        texts = _requirements(chosen)
        findings.extras[canonicalize_name(extra)] = Group(texts, origin)
    for name, group in table(poetry, "group").items():
        texts = _requirements(table(group, "dependencies"))
        findings.groups.setdefault(canonicalize_name(name), Group(texts, origin))
    development = _requirements(table(poetry, "dev-dependencies"))
    findings.require(development, Use.DEVELOPMENT, origin)

    pipfile, origin = documents.toml("Pipfile"), documents.path("Pipfile")
    findings.python_tested(string(pipfile, "requires", "python_version"), origin)
    main_use = Use.DEVELOPMENT if documents.is_packaged else Use.RUNTIME
    for section, use in (("packages", main_use), ("dev-packages", Use.DEVELOPMENT)):
        findings.require(_requirements(table(pipfile, section)), use, origin)


def specifier(constraint: str) -> str:
    """A standard specifier has no "or", so of several alternatives the last is taken."""
    clauses = []
    for operator, version in _CLAUSE.findall(constraint.rpartition("|")[2]):
        numbers = [int(part) for part in re.split(r"[^\d.]", version)[0].split(".") if part]
        if operator in ("^", "~"):
            first_nonzero = next((at for at, n in enumerate(numbers) if n), len(numbers) - 1)
            at = first_nonzero if operator == "^" else min(1, len(numbers) - 1)
            ceiling = ".".join(map(str, [*numbers[:at], numbers[at] + 1]))
            clauses += [f">={version.removesuffix('.*')}", f"<{ceiling}"]
        else:
            clauses.append(f"{'==' if operator in ('', '=') else operator}{version}")
    return ",".join(clauses)


def _requirements(dependencies: Table) -> tuple[str, ...]:
    texts = []
    for name, value in dependencies.items():
        for entry in (items(value) or [value]) if name != "python" else ():
            if table(entry).keys() & {"git", "url", "path", "file"}:
                texts.append(unindexed(name))
                continue
            extras = ",".join(strings(entry, "extras"))
            pythons = _CLAUSE.findall(specifier(string(entry, "python")))
            markers = [f'python_version {operator} "{version}"' for operator, version in pythons]
            markers += [f"({marker})" for marker in strings(entry, "markers")]
            markers += [f'sys_platform == "{platform}"' for platform in strings(entry, "platform")]
            text = f"{name}[{extras}]{specifier(string(entry) or string(entry, 'version'))}"
            texts.append(f"{text}; {' and '.join(markers)}" if markers else text)
    return tuple(texts)
