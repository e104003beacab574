"""Suppressing what is left. That is done in the settings, where it can't change what code does."""

import re
from collections import defaultdict

from stress_stack.backends.linter import LintContext, LintFinding, LintSettings
from stress_stack.backends.python.hygiene.scratch import SYNTAX_ERROR, Scratch, scratch_copy
from stress_stack.backends.python.hygiene.settings import Settings, Suppressions
from stress_stack.store.trees import Tree

# Ignoring a rule can make a `noqa` unused, which is a finding of its own.
_ROUNDS = 3
_UNREADABLE = (SYNTAX_ERROR, "E902")
_FAILURE = re.compile(r"^error: Failed to \w+ (.+?)(?::cell \d+)?(?::\d+:\d+)?: ", re.MULTILINE)


def seal(tree: Tree, subject: LintContext) -> LintSettings:
    settings = Settings(tree, subject)
    untouched = {*settings.withheld, *settings.files()}
    originals = {path: tree[path] for path in tree if path not in untouched}
    rules: dict[str, set[str]] = defaultdict(set)
    excluded: set[str] = set()
    suppressed: list[LintFinding] = []
    with scratch_copy(tree, settings) as scratch:
        unformatted = _unformatted(scratch, originals)
        suppressions = Suppressions(rules, excluded, unformatted)
        findings = scratch.findings()
        for _ in range(_ROUNDS):
            known = set(suppressed)
            for finding in findings:
                # One that is found again has outlasted its per-file ignore.
                if finding.rule in _UNREADABLE or finding in known:
                    excluded.add(finding.path)
                else:
                    rules[finding.path].add(finding.rule)
            suppressed += [finding for finding in findings if finding not in known]
            scratch.write(settings.files(suppressions))
            if not (findings := scratch.findings()):
                break
        refused = [
            LintFinding(path, 1, "format", "the formatter would change it, or can't read it")
            for path in _unformatted(scratch, originals)
        ]
    return LintSettings(
        settings.files(suppressions),
        tuple(finding for finding in suppressed if finding not in findings),
        (*findings, *refused),
        unformatted,
    )


def _unformatted(scratch: Scratch, originals: dict[str, bytes]) -> tuple[str, ...]:
    failed = {path for path in _FAILURE.findall(scratch.format()) if path in originals}
    changed = {path: text for path, text in originals.items() if scratch.read(path) != text}
    scratch.write(changed)
    return tuple(sorted({*changed, *failed}))
