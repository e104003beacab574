"""prettier and eslint, where the repository uses them, and by its own settings."""

import json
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

_INSTALLED = """\
[ -x /opt/env/bin/{0} ] || {{ echo "the repository does not depend on it"; exit 1; }}
"""
# Some rules rewrite logic or drop an export, so only those about layout may fix.
_FIX = 'eslint --fix --fix-type layout "$@"'


def linter() -> CommandLinter:
    return CommandLinter("prettier and eslint", _tools)


def eslint_findings(output: str) -> Iterator[LintFinding]:
    """Warnings from Node and from plugins come before or after the one line of JSON."""
    for line in output.splitlines():
        if line.startswith('[{"filePath"'):
            for file in json.JSONDecoder().raw_decode(line)[0]:
                for found in file["messages"]:
                    if rule := found.get("ruleId") or ("parse" if found.get("fatal") else None):
                        yield LintFinding(
                            file["filePath"], found.get("line", 0), rule, found["message"]
                        )


def _tools(tree: Tree, context: LintContext) -> LintTools:
    return LintTools(
        Formatter(
            "prettier",
            probe=_INSTALLED.format("prettier") + "prettier --version",
            write='prettier --write "$@"',
        ),
        Checker(
            "eslint",
            probe=_INSTALLED.format("eslint") + "eslint --print-config index.js > /dev/null",
            check='eslint --format json "$@"',
            parse=eslint_findings,
            fix=_FIX,
        ),
    )
