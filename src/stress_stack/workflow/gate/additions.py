"""The globs that let a change add a test where the tests are protected."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from stress_stack.workflow.gate.protection import covers, fixed_folder

_TEST_FOLDER = re.compile(r"(?i)_*((unit|integration)[_-]?)?(tests?|specs?|testing)_*|e2e")
_PREFIX = re.compile(r"tests?[_-]|Test(?=[A-Z])")
_SUFFIX = re.compile(r"([._-](tests?|spec|unittest)|(?<=[a-z0-9])(Tests?|Spec))$")
_CODE = re.compile(
    r"\.(py|go|rs|[cm]?[jt]sx?|c|cc|cpp|cxx|java|kt|scala|rb|php|cs|swift|exs|dart|lua|sh|bats)"
)
# Their runners find a test by its name, so any other new file is a helper that steers them.
_BY_NAME = {".py": "test_*.py", ".go": "*_test.go"}


def additions_for(glob: str, files: Sequence[str]) -> list[str]:
    """New files named as the tests under `glob` are. `files` are the project's."""
    found = [wanted for path in files if covers(glob, path) for wanted in _like(glob, path)]
    folder = fixed_folder(glob)
    if not found and _TEST_FOLDER.fullmatch(posixpath.basename(folder)):
        # It has no test yet, so the project's languages say what one will be called.
        suffixes = (posixpath.splitext(path)[1] for path in files)
        names = (_BY_NAME.get(each, f"*{each}") for each in suffixes if _CODE.fullmatch(each))
        found = [f"{folder}/**/{name}" for name in names if _holds(glob, folder, name)]
    return sorted(set(found))


def _like(glob: str, path: str) -> Iterator[str]:
    folder, name = posixpath.split(path)
    stem, suffix = posixpath.splitext(name)
    if not _CODE.fullmatch(suffix):
        return
    parts, top = folder.split("/"), fixed_folder(glob)
    depths = [depth for depth, part in enumerate(parts, 1) if _TEST_FOLDER.fullmatch(part)]
    if start := _PREFIX.match(stem):
        pattern = f"{start[0]}*{suffix}"
    elif end := _SUFFIX.search(stem):
        pattern = f"*{end[0]}{suffix}"
    elif depths and suffix != ".go" and name != "conftest.py":
        pattern = _BY_NAME.get(suffix, f"*{suffix}")
        top = max(top, "/".join(parts[: depths[0]]), key=len)
    else:
        return
    if _holds(glob, folder, pattern):
        yield posixpath.join(top, "**", pattern)


def _holds(glob: str, folder: str, pattern: str) -> bool:
    """Whether a new file of that pattern would be protected there."""
    return covers(glob, posixpath.join(folder, pattern.replace("*", "new")))
