"""Ruff's safe fixes and its formatting, as revisions of each file."""

from collections.abc import Collection

from stress_stack.backends.linter import LintContext, LintProposal, Revision
from stress_stack.backends.python.hygiene.exports import Exports
from stress_stack.backends.python.hygiene.scratch import Scratch, scratch_copy
from stress_stack.backends.python.hygiene.settings import Settings
from stress_stack.domain.files import Files
from stress_stack.store.trees import Tree

_UNUSED_IMPORT = "F401"


def propose(tree: Tree, subject: LintContext, only: Collection[str] | None) -> LintProposal:
    settings = Settings(tree, subject)
    untouched = {*settings.withheld, *settings.files()}
    originals = {path: tree[path] for path in only or tree if path not in untouched}
    with scratch_copy(tree, settings) as scratch:
        findings = tuple(found for found in scratch.findings() if found.path in originals)
        faulty = {finding.path: originals[finding.path] for finding in findings}
        fixed = _fixed(scratch, faulty, Exports(tree, subject.layout))
        scratch.format()
        both = {path: scratch.read(path) for path in originals}
        scratch.write({path: originals[path] for path in fixed})
        scratch.format()
        revisions = {}
        for path, original in originals.items():
            options = [Revision(scratch.read(path), fixed=False, formatted=True)]
            if path in fixed:
                options[:0] = [
                    Revision(both[path], fixed=True, formatted=both[path] != fixed[path]),
                    Revision(fixed[path], fixed=True, formatted=False),
                ]
            distinct = {option.content: option for option in options if option.content != original}
            if distinct:
                revisions[path] = tuple(distinct.values())
    return LintProposal(findings, revisions, settings.left_alone)


def _fixed(scratch: Scratch, originals: Files, exports: Exports) -> dict[str, bytes]:
    """A file that would lose an export keeps its unused imports; if need be, all its faults."""
    pending = list(originals)
    for options in ((), (f"--unfixable={_UNUSED_IMPORT}",)):
        scratch.fix(pending, *options)
        pending = [path for path in pending if exports.loses_one(path, scratch.read(path))]
        scratch.write({path: originals[path] for path in pending})
    contents = {path: scratch.read(path) for path in originals}
    return {path: content for path, content in contents.items() if content != originals[path]}
