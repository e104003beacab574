"""gofmt and go vet. Neither has settings, so what vet finds is reported and not suppressed."""

import json
import re
import shlex
from collections.abc import Iterator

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
_TYPE_ERROR = re.compile(r"^(?:vet: )?(\S+\.go):(\d+):\d+: (.*)", re.MULTILINE)


def go_tools(tree: Tree, subject: LintContext) -> LintTools:
    options = subject.project.values("test_option")
    tags = shlex.join(option for option in options if option.startswith("-tags="))
    root = f"{subject.layout.root}/".lstrip("/")
    folders = (
        f"{folder}/".removeprefix(root).lstrip("/") for folder in subject.layout.import_roots
    )
    packages = shlex.join(f"./{folder}..." for folder in folders)
    return LintTools(
        Formatter("gofmt", "command -v gofmt", 'gofmt -w "$@"'),
        Checker("go vet", "go tool -n vet", f"go vet -json {tags} {packages}", _findings),
    )


def _findings(output: str) -> Iterator[LintFinding]:
    """A JSON object for each package comes among plain lines, for those that do not compile."""
    _, *parts = _HEADING.split(output)
    for analyser, text in zip(parts[::2], parts[1::2], strict=True):
        for path, line, message in _FINDING.findall(text):
            yield LintFinding(path, int(line), analyser, json.loads(message))
    for path, line, message in _TYPE_ERROR.findall(output):
        yield LintFinding(path, int(line), "typecheck", message)


def linter() -> CommandLinter:
    return CommandLinter("gofmt and go vet", go_tools)
