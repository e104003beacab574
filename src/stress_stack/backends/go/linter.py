"""gofmt and go vet. Neither has settings, so what vet finds is reported and not suppressed."""

import json
import re
import shlex
from collections.abc import Iterator

from stress_stack.backends.build_tool import CommonFact
from stress_stack.backends.linter import (
    Checker,
    CommandLinter,
    Formatter,
    LintContext,
    LintFinding,
    LintTools,
)
from stress_stack.store.trees import Tree

_HEADING = re.compile(r'\t"(\w+)": \[')
_FINDING = re.compile(r'"posn": "(.+?):(\d+):\d+",(?:\s*"end": .*)?\s*"message": (".*")')
_FROM_ROOT = r"""sed -E 's|^(vet: )?(\./)?([^ /][^ ]*\.go:[0-9])|'"$PWD"'/\3|'"""
_TYPE_ERROR = re.compile(r"^(?:vet: )?(\S+\.go):(\d+):\d+: (.*)", re.MULTILINE)


def linter() -> CommandLinter:
    return CommandLinter("gofmt and go vet", _tools)


def _tools(tree: Tree, context: LintContext) -> LintTools:
    options = context.project.values(CommonFact.TEST_OPTION)
    tags = shlex.join(option for option in options if option.startswith("-tags="))
    root = f"{context.layout.root}/".lstrip("/")
    folders = (
        f"{folder}/".removeprefix(root).lstrip("/") for folder in context.layout.import_roots
    )
    # Modules with no go.work can only be checked from their own folders. A type error's path then
    # starts there.
    check = "; ".join(
        f"(cd {shlex.quote(f'./{folder}')} && go vet -json {tags} ./... 2>&1 | {_FROM_ROOT})"
        for folder in folders
    )
    return LintTools(
        Formatter("gofmt", "command -v gofmt", 'gofmt -w "$@"'),
        Checker("go vet", "go tool -n vet", check, _findings),
    )


def _findings(output: str) -> Iterator[LintFinding]:
    """There is a JSON object for each package, and plain lines for those that don't compile."""
    _, *parts = _HEADING.split(output)
    for analyser, text in zip(parts[::2], parts[1::2], strict=True):
        for path, line, message in _FINDING.findall(text):
            yield LintFinding(path, int(line), analyser, json.loads(message))
    for path, line, message in _TYPE_ERROR.findall(output):
        yield LintFinding(path, int(line), "typecheck", message)
