"""Formats a CMake project with clang-format, and lints it with clang-tidy."""

import re
import shlex
from collections.abc import Iterator, Sequence
from posixpath import basename, join

from stress_stack.backends.build_tool import CommonFact
from stress_stack.backends.cpp.runner.cmake import cmake_command
from stress_stack.backends.cpp.runner.source_files import UNITS
from stress_stack.backends.linter import (
    Checker,
    CommandLinter,
    Formatter,
    LintContext,
    LintFinding,
    LintTools,
)
from stress_stack.domain.files import Role
from stress_stack.store.trees import Tree

_SETTINGS = ".clang-tidy"
_BUILD = "/tmp/clang-tidy"
# These find what is nearly always a mistake. The static analyser would take many times as long.
_CHECKS = (
    "-*",
    "bugprone-assert-side-effect",
    "bugprone-bool-pointer-implicit-conversion",
    "bugprone-dangling-handle",
    "bugprone-inaccurate-erase",
    "bugprone-incorrect-roundings",
    "bugprone-integer-division",
    "bugprone-misplaced-operator-in-strlen-in-alloc",
    "bugprone-sizeof-container",
    "bugprone-string-constructor",
    "bugprone-suspicious-memset-usage",
    "bugprone-suspicious-missing-comma",
    "bugprone-suspicious-semicolon",
    "bugprone-unused-raii",
    "misc-redundant-expression",
    "readability-misleading-indentation",
    "readability-redundant-control-flow",
)
_FINDING = re.compile(
    r"^(.+?):(\d+):\d+: (?:warning|error): (.*) \[([\w.-]+)[^]]*\]$", re.MULTILINE
)
_TABS, _SPACES = re.compile(rb"\{\r?\n\t"), re.compile(rb"(?m)^\S.*\{\r?\n( +)\S|^\{\r?\n( +)\S")


def linter() -> CommandLinter:
    return CommandLinter("clang-format and clang-tidy", _tools)


def _tools(tree: Tree, subject: LintContext) -> LintTools:
    layout, project = subject.layout, subject.project
    names = set(map(basename, tree))
    sources = [p for p in tree if p.endswith(UNITS) and layout.role(p) is Role.SOURCE]
    has_style = not names.isdisjoint((".clang-format", "_clang-format"))
    style = "file" if has_style else _existing_style([tree[path] for path in sources])
    formatter = Formatter(
        "clang-format",
        f"echo | clang-format --style={shlex.quote(style)}",
        f'clang-format -i --style={shlex.quote(style)} "$@"',
    )
    options = [*project.values(CommonFact.TEST_OPTION), "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"]
    configure = shlex.join(cmake_command(".", _BUILD, options))
    own = "|".join(shlex.quote(f"./{p.removeprefix(f'{layout.root}/')}") for p in sources) or "''"
    checks = "" if _SETTINGS in names else shlex.quote(f"--checks={','.join(_CHECKS)}")
    # Skip the tests, which take longest to parse, and files that the build has no flags for.
    check = f"""\
for file; do
  case $file in {own}) ;; *) continue ;; esac
  ! grep -qF "\\"$PWD/${{file#./}}\\"" {_BUILD}/compile_commands.json ||
    clang-tidy --quiet -p {_BUILD} --extra-arg=-w {checks} "$file"
done"""
    probe = f"clang-tidy --version && {configure}"
    return LintTools(formatter, Checker("clang-tidy", probe, check, _findings, suppress=_suppress))


def _existing_style(sources: Sequence[bytes]) -> str:
    """A style near to what the code has. The order of includes can matter, so it stays."""
    text = b"\n".join(sources)
    widths = [len(one or other) for one, other in _SPACES.findall(text)]
    uses_tabs = len(_TABS.findall(text)) > len(widths)
    width = 4 if uses_tabs else max(sorted(set(widths)), key=widths.count, default=4)
    alone = len(re.findall(rb"(?m)^\s*\{\r?$", text))
    braces = "Allman" if alone > len(re.findall(rb"(?m)\S \{\r?$", text)) else "Attach"
    tabs = "ForIndentation" if uses_tabs else "Never"
    return (
        f"{{BasedOnStyle: LLVM, IndentWidth: {width}, TabWidth: {width}, UseTab: {tabs}, "
        f"BreakBeforeBraces: {braces}, ColumnLimit: 0, SortIncludes: false}}"
    )


def _findings(output: str) -> Iterator[LintFinding]:
    for path, line, message, rule in _FINDING.findall(output):
        if not rule.startswith("clang-diagnostic"):  # the project is built with GCC
            yield LintFinding(path, int(line), rule, message)


def _suppress(tree: Tree, subject: LintContext, found: Sequence[LintFinding]) -> dict[str, bytes]:
    """Settings that the project wrote itself are left as they are."""
    if _SETTINGS in map(basename, tree):
        return {}
    rules = {finding.rule for finding in found}
    checks = [f"-{check}" if check in rules else check for check in _CHECKS]
    text = "Checks: >\n  " + ",\n  ".join(checks) + "\n"
    return {join(subject.layout.root, _SETTINGS): text.encode()}
