"""Running the merge gate: every check on a change, joined into one verdict."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from stress_stack.agents.checkout import checkout_for
from stress_stack.domain.prose import listed
from stress_stack.spec.loader import SPEC_NAME, LoadedSpec, checkout_root
from stress_stack.store.git import git_line
from stress_stack.store.records import now
from stress_stack.store.worktrees import differences, snapshot
from stress_stack.workflow.base_branch import BaseBranch
from stress_stack.workflow.caller import Say, silent
from stress_stack.workflow.merge_gate.evidence import lacking_evidence
from stress_stack.workflow.merge_gate.protected_paths import Protection
from stress_stack.workflow.merge_gate.rules import (
    VERIFY,
    find_rules,
    lacks_verify,
    loosenings,
    other_rules,
    require_trusted,
    verify_hint,
)
from stress_stack.workflow.merge_gate.verdict import (
    FailureKind,
    MergeFailure,
    MergeVerdict,
    NewTests,
    gate_folder,
    save_verdict,
)
from stress_stack.workflow.shell import CommandRun, run_shell

# The files that each tool reads by default. An edit there changes what a verify command demands,
# though the command does not name the file.
_READ_BY = {
    "make": ("Makefile", "makefile", "GNUmakefile"),
    "just": ("justfile", "Justfile"),
    "tox": ("tox.ini",),
    "pytest": ("conftest.py", "pytest.ini", "pyproject.toml", "setup.cfg", "tox.ini"),
    "ruff": ("ruff.toml", ".ruff.toml", "pyproject.toml"),
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), ("package.json",)),
}
_NOT_CODE = re.compile(
    r"(?i)(?!CMakeLists|.*(requirements|constraints)).*\.(md|rst|adoc|txt)"
    r"|README|LICEN[CS]E|stress\.ya?ml|\.gitignore|\.worktreeinclude"
)


def run_gate(
    loaded: LoadedSpec,
    root: Path | None = None,
    *,
    base: str | None = None,
    pr: bool = False,
    new_tests: bool = False,
    say: Say = silent,
) -> MergeVerdict:
    """`loaded` says where the spec is, and whether the caller vouches for the base's commands."""
    root = checkout_for(loaded, root).root
    start, rules = find_rules(loaded, root, base)
    require_trusted(loaded, rules, root, start)
    save_verdict(root, None)  # an interrupted run must not leave an older pass standing
    tree = snapshot(root)
    changed = tuple(each.path for each in differences(root, start.fork, tree))
    protection = Protection.of(rules, root, start.commit)
    failures, unrun = _breaches(rules, protection, root, start, tree), []
    for other in other_rules(rules, root, start):
        failures += _breaches(other, Protection.of(other, root, start.commit), root, start, tree)
        if theirs := _left_to(other, rules, root, changed):
            place = (other.file or other.folder / SPEC_NAME).relative_to(root).as_posix()
            why = f"the change touches {listed(theirs)}, so run the gate in this spec's folder"
            # Only a spec further up can judge the whole change in place of this one, so only that
            # is a failure.
            if rules.folder.is_relative_to(other.folder):
                failures.append(MergeFailure(FailureKind.SPEC, place, why))
            else:
                unrun.append(f"{place}: {why} too.")
    commands, broken = _verify(rules, root, tree, say)
    failures += broken + _unverified(rules, root, start, changed)
    proof, demand = None, "require" if new_tests else rules.spec.gate.new_tests
    if demand != "skip":
        proof = _prove(loaded, rules, root, start, tree, say)
        if demand == "require" and proof.applies and not proof.failing:
            failures.append(
                MergeFailure(FailureKind.NEW_TESTS, "none fails on the base", proof.reason)
            )
    if pr and not (proof and proof.failing):
        failures += lacking_evidence(root, start, tree)
    notes = (*unrun, *_notes(loaded, rules, protection, start, changed))
    date = now("seconds")
    verdict = MergeVerdict(tree, start, pr, changed, tuple(failures), commands, proof, notes, date)
    save_verdict(root, verdict)
    return verdict


def _breaches(
    rules: LoadedSpec, protection: Protection, root: Path, base: BaseBranch, tree: str
) -> list[MergeFailure]:
    """Checks the working files, the last commit and the index, as any could be pushed."""
    found: dict[tuple[str, str], MergeFailure] = {}
    for start, state, where in (
        (base.fork, tree, ""),
        (git_line(root, "merge-base", base.fork, "HEAD") or base.fork, "HEAD", "the last commit"),
        (base.fork, None, "the index"),
    ):
        breaches = protection.breaches(differences(root, start, state))
        here = {
            (path, ""): MergeFailure(FailureKind.PROTECTED, path, why)
            for path, why in breaches.items()
        }
        if state:
            looser = loosenings(rules, protection, root, start, state)
            here |= {(f.subject, f.detail): f for f in looser}
        for key, failure in here.items():
            detail = f"in {where}, {failure.detail}" if where else failure.detail
            found.setdefault(key, replace(failure, detail=detail))
    for path, why in protection.breaches(protection.concealed(root, base)).items():
        detail = f"{why}; a new ignore rule hides it from git, but not from the tests"
        found.setdefault((path, ""), MergeFailure(FailureKind.PROTECTED, path, detail))
    return list(found.values())


def _left_to(other: LoadedSpec, rules: LoadedSpec, root: Path, changed: Sequence[str]) -> list[str]:
    """The changed files that `other` would test, and that are nearer to it than to `rules`."""

    def nearness(spec: LoadedSpec, path: str) -> int:
        return len(spec.folder.parts) if (root / path).is_relative_to(spec.folder) else 0

    if not (other.spec.gate.verify or other.spec.gate.new_tests == "require"):
        return []
    return [path for path in changed if nearness(other, path) > nearness(rules, path)]


def _verify(
    rules: LoadedSpec, root: Path, tree: str, say: Say
) -> tuple[tuple[CommandRun, ...], list[MergeFailure]]:
    """Runs the verify commands.

    The files are compared after each, since a later command could undo an edit.
    """
    gate, logs = rules.spec.gate, gate_folder(root)
    runs, failures = [], []
    for number, command in enumerate(gate.verify, 1):
        say(f"verify {number} of {len(gate.verify)}: {command}")
        log = logs / f"verify-{number}.log"
        ran = run_shell(command, rules.folder, gate.timeout, rules.spec, log)
        runs.append(ran)
        if ran.problem:
            failures.append(
                MergeFailure(FailureKind.VERIFY, command, f"{ran.problem}\n{ran.tail}".strip())
            )
        if (after := snapshot(root)) != tree:
            paths = listed((each.path for each in differences(root, tree, after)), 10)
            detail = (
                f"files changed while it ran: {paths}\nKeep, undo or git-ignore them, and retry."
            )
            failures.append(MergeFailure(FailureKind.TREE, command, detail))
            tree = after
    return tuple(runs), failures


def _unverified(
    rules: LoadedSpec, root: Path, base: BaseBranch, changed: Sequence[str]
) -> list[MergeFailure]:
    """Without a verify command, only prose and the spec itself may change."""
    code = [
        path
        for path in changed
        if root / path != rules.file and not _NOT_CODE.fullmatch(PurePosixPath(path).name)
    ]
    if not (code and lacks_verify(rules)):
        return []
    why = f"{base.label} sets no command, so nothing tested {listed(code)}"
    return [MergeFailure(FailureKind.VERIFY, VERIFY, f"{why}\n{verify_hint(base)}")]


def _prove(
    loaded: LoadedSpec,
    rules: LoadedSpec,
    root: Path,
    base: BaseBranch,
    tree: str,
    say: Say,
) -> NewTests:
    """Uses the base's `target`, or a change could exempt itself by naming another language."""
    # Validation is slow to import, and most gates do without it.
    from stress_stack.workflow.merge_gate.new_tests import prove

    spec = loaded.spec.model_copy(update={"target": rules.spec.target, "targets": ()})
    home = checkout_root(loaded.folder)
    folder = home / rules.folder.relative_to(root) if home else loaded.folder
    return prove(replace(loaded, spec=spec, folder=folder), rules.folder, base.fork, tree, say)


def _notes(
    loaded: LoadedSpec,
    rules: LoadedSpec,
    protection: Protection,
    base: BaseBranch,
    changed: Sequence[str],
) -> tuple[str, ...]:
    notes = [] if changed else [f"Nothing differs from {base.label}."]
    if not rules.spec.gate.verify:
        notes.append(f"{base.label} sets no gate.verify, so no command ran.")
    if personal := [
        key
        for key, layer in loaded.origins.items()
        if key.startswith("gate.") and layer in ("user", "local")
    ]:
        notes.append(f"Your own {listed(personal)} is ignored: only {base.label}'s spec counts.")
    notes += [f"gate.protected: `{glob}` matches no file." for glob in protection.unused]
    words = re.findall(r"[\w./@+-]+", " ".join(rules.spec.gate.verify))
    named = {os.path.normpath(protection.folder + word) for word in words}
    read = {name for word in words for name in _READ_BY.get(word, ())}
    steering = [path for path in changed if path in named or PurePosixPath(path).name in read]
    if steering := [path for path in steering if not protection.guard(path)]:
        notes.append(f"The change edits {listed(steering)}, which a verify command names or reads.")
    if not personal and loaded.spec.gate != rules.spec.gate:
        notes.append(f"This checkout's spec has another gate. It counts once {base.label} has it.")
    if base.commit != base.fork:
        notes.append(f"{base.label} has moved on. Its rules were used, but not its newer code.")
    return tuple(notes)
