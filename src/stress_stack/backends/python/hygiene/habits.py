"""What a repository without ruff settings has told its other tools."""

import re

from packaging.specifiers import SpecifierSet

from stress_stack.backends.linter import LintContext
from stress_stack.backends.python.documents import (
    Documents,
    Table,
    join,
    lookup,
    string,
    table,
)
from stress_stack.backends.python.facts import Kind
from stress_stack.domain.files import Layout

_INI_FILES = (".flake8", "setup.cfg", "tox.ini", ".pycodestyle")
_SECTIONS = ("flake8", "pycodestyle", "pep8")
_LONGEST_LINE = 320
# Those that every ruff knows. It refuses settings that name any other.
_SHARED_RULE = re.compile(
    r"E(40[12]|501|70[1-3]|71[1-4]|72[12]|731|74[1-3])|W(191|29[1-3]|605)"
    r"|F(40[1-7]|541|811|82[1-3]|841)|C901"
)
_MINORS = range(7, 15)


def borrowed_settings(documents: Documents, layout: Layout) -> dict[str, object]:
    black = table(documents.pyproject, "tool", "black")
    style = _style_settings(documents)
    settings: dict[str, object] = {"src": [root or "." for root in layout.import_roots]}
    length = str(black.get("line-length") or black.get("line_length") or "")
    length = length or string(style, "max-line-length") or ("88" if black else "")
    if length.isdecimal() and int(length):
        settings["line-length"] = min(int(length), _LONGEST_LINE)
    if lookup(black, "skip-string-normalization") or lookup(black, "skip_string_normalization"):
        settings["format"] = {"quote-style": "preserve"}
    elif not black and string(style, "inline-quotes") in ("single", "'"):
        settings["format"] = {"quote-style": "single"}
    excluded = re.findall(
        r"[\w.*/-]+", f"{string(style, 'exclude')} {string(style, 'extend-exclude')}"
    )
    settings["extend-exclude"] = [_from_top(documents, pattern) for pattern in excluded]
    lint: dict[str, object] = {}
    if ignored := _rules(f"{string(style, 'ignore')} {string(style, 'extend-ignore')}"):
        lint["ignore"] = ignored
    entries = re.findall(r"([\w.*/-]+):((?:[\s,]*[A-Z]+\d+\b)+)", string(style, "per-file-ignores"))
    if by_file := {_from_top(documents, path): _rules(text) for path, text in entries}:
        lint["per-file-ignores"] = by_file
    return settings | ({"lint": lint} if lint else {})


def target_version(subject: LintContext) -> str:
    """The oldest Python that the project supports, so that no fix needs a newer one."""
    project = subject.project
    minors = [int(version[2:]) for version in project.values(Kind.PYTHON_TESTED)]
    if limits := project.values(Kind.PYTHON_REQUIRES):
        allowed = SpecifierSet(",".join(limits))
        minors = [minor for minor in _MINORS if f"3.{minor}.99" in allowed]
    oldest = min([*minors, int(subject.toolchain_version.split(".")[1]), _MINORS[-1]])
    return f"py3{max(oldest, _MINORS[0])}"


def _style_settings(documents: Documents) -> Table:
    sections = [table(documents.ini(name), section) for section in _SECTIONS for name in _INI_FILES]
    return {
        key.replace("_", "-"): re.sub(r"#.*", "", str(value))
        for section in reversed(sections)
        for key, value in section.items()
    }


def _rules(text: str) -> list[str]:
    return [rule for rule in re.findall(r"\w+", text) if _SHARED_RULE.fullmatch(rule)]


def _from_top(documents: Documents, pattern: str) -> str:
    pattern = re.sub(r"\*+", "*", pattern)
    return f"./{join(documents.root, pattern)}" if "/" in pattern.rstrip("/") else pattern
