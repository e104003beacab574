"""gofmt and go vet. Neither has settings, so what vet finds is reported and not suppressed."""

import json
import re
import shlex
from collections.abc import Iterator

from stress_stack.backends.commands import Checker, CommandLinter, Formatter, Tools
from stress_stack.backends.linting import Finding, Subject
from stress_stack.store.trees import Tree

_HEADING = re.compile(r'\t"(\w+)": \[')
_FINDING = re.compile(r'"posn": "(.+?):(\d+):\d+",(?:\s*"end": .*)?\s*"message": (".*")')
_TYPE_ERROR = re.compile(r"^(?:vet: )?(\S+\.go):(\d+):\d+: (.*)", re.MULTILINE)


def go_tools(tree: Tree, subject: Subject) -> Tools:
    options = subject.project.values("test_option")
    tags = shlex.join(option for option in options if option.startswith("-tags="))
    root = f"{subject.layout.root}/".lstrip("/")
    folders = (
        f"{folder}/".removeprefix(root).lstrip("/") for folder in subject.layout.import_roots
    )
    packages = shlex.join(f"./{folder}..." for folder in folders)
    return Tools(
        Formatter("gofmt", "command -v gofmt", 'gofmt -w "$@"'),
        Checker("go vet", "go tool -n vet", f"go vet -json {tags} {packages}", _findings),
    )


def _findings(output: str) -> Iterator[Finding]:
    """A JSON object for each package comes among plain lines, for those that do not compile."""
    _, *parts = _HEADING.split(output)
    for analyser, text in zip(parts[::2], parts[1::2], strict=True):
        for path, line, message in _FINDING.findall(text):
            yield Finding(path, int(line), analyser, json.loads(message))
    for path, line, message in _TYPE_ERROR.findall(output):
        yield Finding(path, int(line), "typecheck", message)


def linter() -> CommandLinter:
    return CommandLinter("gofmt and go vet", go_tools)
