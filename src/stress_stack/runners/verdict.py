"""The rules that lead from a solver's tree to a verdict and a score.

`grade`, `verify` and `eval` import this file, and both exports ship it, so all of them agree. It
does no I/O and needs only Python 3.8's standard library. A grader takes these steps:

1. Apply the patch, after `check_patch_size` and `split_left_out`.
2. Remove the `made_folders`.
3. Note what is `overridden`, and let `check_changes` refuse the tree.
4. Run the task's verifier, and `judge` its report.
"""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from .restore import RestoreRule

MOST_PATCH_BYTES = 64 * 2**20
REPORTED = (0, 1)
"""The verifier's exit statuses after which its report can be believed."""
COULD_NOT_START = (2, 126, 127)
"""The verifier's exit statuses that are no verdict on the solution."""

# Why a part of a solution was not graded as it was given.
RESTORED = "the task's own tests, their data and the runner's settings are used"
BUILT = "the environment has its own, from the project's build"
MADE = "a tool made it"
UNCOLLECTED = "it was left out when the patch was collected"

_MOST_LINK_HOPS = 40
_MOST_NAME_BYTES = 255
_MOST_PATH_BYTES = 2048
_MOST_DEPTH = 100
_LEFT_OUT = re.compile(rb"^Left out: (.+)\n", re.MULTILINE)


class UnresolvedError(Exception):
    """The solution fails as a whole, whatever any one test did. The message is the reason."""


class TaskRules(NamedTuple):
    """What the rules need to know of one task. An export ships it as JSON.

    A *listing* maps the path of each file and link to its git mode and blob id, as a manifest does.
    """

    input: Mapping[str, str]
    """The listing of the tree that the solver was given."""
    laid: Mapping[str, str]
    """The listing of the files that the verifier lays over the solver's tree."""
    built: Mapping[str, str]
    """The listing of the files that the project's build made, which are laid after those."""
    restore: Mapping[str, Sequence[str]]
    """The arguments of the `RestoreRule` for all that the verifier removes first."""
    made_folders: Sequence[str]
    """The globs for `marks_made_folder`."""


class RunVerdict(NamedTuple):
    resolved: bool
    reason: str
    failed: dict[str, str]
    """Each required test that was not reported as passed, with its outcome."""
    credited: frozenset[str]
    """The required tests whose passes count. None do if the run as a whole is not believed."""
    score: float = 0.0
    """From 0 to 1, by the `credited` tests. It is 1 only if the solution is resolved."""


def check_patch_size(size: int) -> None:
    if size > MOST_PATCH_BYTES:
        raise UnresolvedError(f"the patch is larger than {MOST_PATCH_BYTES >> 20} MiB")


def left_out_lines(paths: Iterable[str]) -> bytes:
    """The start of a collected patch, which names what the collector left out. Git ignores it."""
    return b"".join(b"Left out: %s\n" % os.fsencode(path.replace("\n", " ")) for path in paths)


def split_left_out(patch: bytes) -> tuple[list[str], bytes]:
    """The paths that a patch's `left_out_lines` name, and the rest of the patch."""
    return [os.fsdecode(path) for path in _LEFT_OUT.findall(patch)], _LEFT_OUT.sub(b"", patch)


def marks_made_folder(folder_name: str, entry_name: str, globs: Iterable[str]) -> bool:
    """Whether an entry shows that a tool made its folder. A glob is like `*/pyvenv.cfg`."""
    return any(fnmatchcase(f"{folder_name}/{entry_name}", glob) for glob in globs)


def made_folders(paths: Iterable[str], given: Collection[str], globs: Sequence[str]) -> list[str]:
    """The new folders that the solver's tools made, such as a virtual environment.

    They are no part of the solution, and often hold links to outside the tree. A folder that has
    any of the `given` paths in it is never one, so a planted mark can't remove the project's files.
    """
    found = set()
    for path in set(paths).difference(given):
        names = path.split("/")
        for depth in range(1, len(names)):
            if marks_made_folder(names[depth - 1], names[depth], globs):
                found.add("/".join(names[:depth]))
                break
    return sorted(found - folders_of(given)) if found else []


def overridden(rules: TaskRules, solved: Mapping[str, str]) -> dict[str, str]:
    """The solver's changes that the verifier will undo, with why. A new folder is named once."""
    restore, known_folders = RestoreRule(**rules.restore), folders_of([*rules.input, *rules.laid])
    found = {}
    for path in _changed(rules.input, solved):
        if path in rules.built:
            if solved.get(path) != rules.built[path]:
                found[path] = BUILT
        elif solved.get(path) != rules.laid.get(path):
            place = restore.covering(path)
            if place or path in rules.laid:
                found[place if place and place not in known_folders else path] = RESTORED
    return found


def check_changes(
    given: Mapping[str, str],
    solved: Mapping[str, str],
    links: Mapping[str, str],
    may_be_empty: bool = False,
) -> None:
    """Refuse a tree that is not fit to be tested. `links` has the target of each link in it.

    Git can hold paths and links that no file system can, so those are refused too.
    """
    changed = _changed(given, solved)
    if not changed and not may_be_empty:
        raise UnresolvedError("the patch is empty: nothing was changed")
    for path in changed:
        if path in solved and _is_too_long(os.fsencode(path)):
            raise UnresolvedError(f"the patch has a path that is too long: {path[:60]}…")
        if path in links:
            target = os.fsencode(links[path])
            if not 0 < len(target) <= _MOST_PATH_BYTES or b"\0" in target:
                raise UnresolvedError(f"the patch is malformed: {path} is no possible link")
            if leads_outside(links, path):
                raise UnresolvedError(f"the patch leaves the tree: {path} is a link to outside it")


def leads_outside(links: Mapping[str, str], link: str) -> bool:
    """Follow a link through the tree's other links, as the kernel would. A loop leads nowhere."""
    at: list[str] = []
    ahead, hops = link.split("/"), 0
    while ahead and hops <= _MOST_LINK_HOPS:
        name = ahead.pop(0)
        target = links.get("/".join([*at, name]))
        if name == "..":
            if not at:
                return True
            at.pop()
        elif target is not None:
            if target.startswith("/"):
                return True
            ahead[:0] = target.split("/")
            hops += 1
        elif name not in ("", "."):
            at.append(name)
    return False


def judge(
    targets: Sequence[str], others: Sequence[str], report: Mapping[str, Any], accepted: bool
) -> RunVerdict:
    """`report` is the JSON of the verifier's report, and `accepted` says that it exited with 0."""
    reported = {result["id"]: result["outcome"] for result in report.get("results", ())}
    outcomes = {test: reported.get(test, "absent") for test in (*targets, *others)}
    failed = {test: outcome for test, outcome in outcomes.items() if outcome != "passed"}
    if report.get("tampering"):
        reason = f"the test run was tampered with: {_listed(report['tampering'], 2)}"
        return RunVerdict(False, reason, failed, frozenset())
    if accepted and not failed:
        counts = f"{_counted(targets, 'target test')} and {_counted(others, 'other')}"
        reason = f"every required test passed: {counts}"
        return RunVerdict(True, reason, {}, frozenset(outcomes), 1.0)
    reasons = []
    for tests, what in ((targets, "target tests did not pass"), (others, "other tests broke")):
        if missed := [f"{test} ({failed[test]})" for test in tests if test in failed]:
            reasons.append(f"{len(missed)} of {len(tests)} {what}: {_listed(missed, 2)}")
    for error in report.get("load_errors", ())[:1]:
        message = " ".join(error["message"].split())[:200]
        reasons.append(f"{error['path'] or 'the runner'}: {message}")
    # If every test passed and the verifier still refused the run, no pass can be believed.
    credited = frozenset(outcomes.keys() - failed.keys() if failed else ())
    reason = "; ".join(reasons) or "the verifier refused the run"
    return RunVerdict(False, reason, failed, credited, _score(targets, others, credited))


def with_discarded(reason: str, discarded: Iterable[str], most: int) -> str:
    """The reason for a verdict, followed by up to `most` of the paths that were discarded."""
    names = [path if path.isprintable() else ascii(path) for path in discarded]
    return f"{reason}; discarded: {_listed(names, most)}" if names else reason


def folders_of(paths: Iterable[str]) -> set[str]:
    """Every folder that holds one of `paths`, at any depth. The root is not among them."""
    found: set[str] = set()
    for path in paths:
        while (path := path.rpartition("/")[0]) and path not in found:
            found.add(path)
    return found


def _score(targets: Sequence[str], others: Sequence[str], credited: Collection[str]) -> float:
    """The share of the targets that passed, times the share of the other required tests.

    One share of all the tests would pay for doing nothing, since the others pass already.
    The counts are divided once, so the result is the nearest float to the true fraction.
    """
    passed, required = 1, 1
    for tests in filter(None, (targets, others)):
        passed *= sum(test in credited for test in tests)
        required *= len(tests)
    return passed / required if credited else 0.0


def _changed(given: Mapping[str, str], solved: Mapping[str, str]) -> list[str]:
    return sorted({path for path, _ in given.items() ^ solved.items()})


def _is_too_long(path: bytes) -> bool:
    names = path.split(b"/")
    is_deep = len(names) > _MOST_DEPTH or len(path) > _MOST_PATH_BYTES
    return is_deep or max(map(len, names)) > _MOST_NAME_BYTES


def _listed(names: Sequence[str], most: int) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def _counted(items: Sequence[str], noun: str) -> str:
    return f"{len(items):,} {noun}{'' if len(items) == 1 else 's'}"
