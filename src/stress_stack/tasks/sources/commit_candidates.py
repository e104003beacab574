"""Making a candidate of a commit, or saying why it is none. History and hunt share this."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import lru_cache
from posixpath import dirname

from stress_stack.domain.errors import InputError
from stress_stack.domain.files import Digest, Layout, Role
from stress_stack.environment.pull_requests.records import Pull
from stress_stack.store.patches import changed_lines
from stress_stack.store.repository import Commit
from stress_stack.store.trees import Tree
from stress_stack.tasks.candidate import (
    Candidate,
    CandidateOrigin,
    SourcePolicy,
    TargetTests,
    TaskChange,
)
from stress_stack.tasks.code_change import Fix, changed_paths
from stress_stack.tasks.expected_output import Ownership, with_test_data
from stress_stack.tasks.inline_tests import InlineSplit
from stress_stack.tasks.sources.ranking import Scored, difficulty, size_score
from stress_stack.tasks.sources.source import Codebase, Dropped, TaskSource
from stress_stack.tasks.statement.commit_message import informative_words, pull_request, summarise

COMMIT_POLICY = SourcePolicy(TargetTests.ADDED, needs_scaffold=True, must_be_cohesive=True)

_MOST_FILES = 5
_MOST_LINES = 200
_MOST_MERGED = 12
_SCORE_PER_YEAR = 0.2
_TOO_LARGE = "it is too large to be one task"
_ONLY_TESTS = "it changes only tests, so nothing fails before it"
_NO_TEST = "it changes no test"
_LFS_POINTER = b"version https://git-lfs"


@dataclass(frozen=True)
class Examined:
    scored: Scored
    paths: Sequence[str]
    """The files of the fix."""


class CommitExaminer:
    """It remembers the changes that it has seen, and drops a commit that repeats one."""

    def __init__(self, codebase: Codebase, source: TaskSource) -> None:
        objects = codebase.tree.objects
        self._codebase = codebase
        self._source = source
        self._syntax = codebase.language.syntax
        self.commits = {commit.id: commit for commit in codebase.history.load(objects)}
        self._pulls = codebase.history.pulls(objects)
        self._layout_of = lru_cache(maxsize=8)(self._find_layout)
        self._seen: dict[tuple[object, ...], str] = {}

    def examine(self, name: str, commit: Commit, before: Tree, after: Tree) -> Examined:
        """`name` is the candidate's id. Raises Dropped."""
        layout = self._layout(commit, before, after)
        self.check_roles(layout, commit.paths)
        if any(after.get(path, b"").startswith(_LFS_POINTER) for path in commit.paths):
            raise Dropped("it changes a Git LFS file, which a task's trees do not hold")
        split = InlineSplit(layout, self._codebase.language.inline)
        fix = self._fix(before, after, split)
        pull = self._pulls.get(commit.id)
        message = self._message(commit, pull)
        edits = tuple((p, before.entries.get(p), after.entries.get(p)) for p in commit.paths)
        if (twin := self._seen.setdefault(edits, commit.id)) != commit.id:
            raise Dropped("a later commit or merge makes the same change", twin)
        source, number = self._source, pull.number if pull else pull_request(commit.message)
        candidate = Candidate(
            TaskChange(
                name, source.name, source.policy, before.digest, after.digest, layout, message
            ),
            CandidateOrigin(commit.id, commit.date, commit.parents[0], pull_request=number),
            self._codebase.language.name,
            fix.main.path,
            fix.symbol,
            fix.footprint,
            fix.lines,
            len(fix.files),
            difficulty(fix.lines, len(fix.files), fix.symbol_ids, self._codebase.neighbours),
        )
        summary = summarise(message)
        score = size_score(fix.lines) - 0.3 * (len(fix.files) - 1)
        score -= 0.15 * max(0, len(fix.symbol_ids) - 2)
        score += 0.3 * math.log1p(min(informative_words(" ".join(summary)), 25))
        score += 0.4 * bool(summary[0]) + 0.5 * bool(pull and pull.issues)
        score += self._test_score(before, after, split, fix) + _SCORE_PER_YEAR * _year(commit.date)
        return Examined(Scored(candidate, score), fix.paths)

    def check_roles(self, layout: Layout, paths: Sequence[str]) -> None:
        """Drop a commit whose changed paths can't be both a fix and its tests."""
        roles = [layout.role(path) for path in paths]
        if Role.SOURCE not in roles and not set(layout.generated).isdisjoint(paths):
            raise Dropped("it changes only generated code")
        if Role.SOURCE not in roles and Role.TEST in roles:
            raise Dropped(_ONLY_TESTS)
        if Role.SOURCE not in roles:
            raise Dropped("it changes no code")
        if Role.TEST not in roles and self._codebase.language.inline is None:
            raise Dropped(_NO_TEST)

    def _find_layout(self, tree: Digest) -> Layout:
        codebase = self._codebase
        files = Tree(codebase.tree.objects, tree)
        return codebase.choices.layout(codebase.language.build_tool, files)

    def _layout(self, commit: Commit, before: Tree, after: Tree) -> Layout:
        try:
            layout = _spanning(self._layout_of(before.digest), self._layout_of(after.digest))
        except InputError as error:
            raise Dropped("its tree is not a project that can be built", error.cause) from None
        # No run has shown what this commit's tests read, so go by what the base tree's do.
        known = self._codebase.layout.test_data
        homes = set(map(dirname, known)) - {"", layout.root}
        likely = {path for path in commit.paths if path in known or dirname(path) in homes}
        claimed = Ownership(after, layout).claimed(likely, among=commit.paths)
        return with_test_data(layout, claimed, before, after)

    def _fix(self, before: Tree, after: Tree, split: InlineSplit) -> Fix:
        sources = changed_paths(before, after, split.layout, Role.SOURCE)
        # Some may change only in comments, but this many are not worth parsing to find out.
        if len(sources) > 2 * _MOST_FILES:
            raise Dropped(_TOO_LARGE, f"{len(sources)} source files")
        if not (tests := split.changed_tests(before, after)):
            raise Dropped(_NO_TEST)
        fix = Fix.between(self._syntax, before, after, split.layout, split.inline)
        if not fix.files and not set(sources).isdisjoint(tests):
            raise Dropped(_ONLY_TESTS)
        if not fix.files:
            raise Dropped("it changes only comments, documentation or layout")
        if len(fix.files) > _MOST_FILES or fix.lines > _MOST_LINES:
            raise Dropped(_TOO_LARGE, f"{fix.lines} lines in {len(fix.files)} files")
        return fix

    def _message(self, commit: Commit, pull: Pull | None) -> str:
        """A linked issue says what was wanted before anyone knew the fix, so it is preferred."""
        repository = self._codebase.context.repository
        merged = repository.merged_by(commit) if len(commit.parents) > 1 else []
        if len(merged) > _MOST_MERGED:
            raise Dropped(_TOO_LARGE, f"it merges {len(merged)} commits")
        parts = [commit.message, *(self.commits[n].message for n in merged if n in self.commits)]
        if pull and pull.issues:
            parts = [*(text for i in pull.issues for text in (i.title, i.body)), pull.title]
        elif pull:
            parts = [pull.title, pull.body, *parts]
        return "\n\n".join(part.strip() for part in parts)

    def _test_score(self, before: Tree, after: Tree, split: InlineSplit, fix: Fix) -> float:
        """More for new test code, and for test code that names what changed."""
        lines, names = 0, set[str]()
        for path in split.changed_tests(before, after)[:_MOST_FILES]:
            if path in after and path in split.layout.test_data:
                lines += len(changed_lines(before, after, path).added)
            elif path in after and path.endswith(self._codebase.language.suffixes):
                added = changed_lines(before, after, path).added
                added &= split.lines(after, path) or added
                lines += len(self._syntax.code_lines(after[path], added))
                names |= self._syntax.vocabulary(after[path], added).names
        changed = {part for file in fix.files for name in file.touched for part in name.split(".")}
        thorough = min(lines / fix.lines, 1.0) * 0.4 + 0.2 * math.log1p(min(lines, 20))
        return thorough + (0.3 if names & changed else 0.0)


def _spanning(before: Layout, after: Layout) -> Layout:
    """A layout in which the tests of both sides are tests."""
    if (before.root, before.import_roots) != (after.root, after.import_roots):
        raise Dropped("it moves the project's code to another folder")
    return replace(
        after,
        test_folders=tuple(dict.fromkeys(after.test_folders + before.test_folders)),
        test_files=tuple(dict.fromkeys(after.test_files + before.test_files)),
        runner_paths=tuple(dict.fromkeys(after.runner_paths + before.runner_paths)),
        settings_folders=tuple(sorted({*after.settings_folders, *before.settings_folders})),
        generated=tuple(sorted({*after.generated, *before.generated})),
        assertions=tuple(sorted({*after.assertions, *before.assertions})),
    )


def _year(day: str) -> float:
    try:
        return date.fromisoformat(day).toordinal() / 365.25
    except ValueError:  # git accepts dates that no calendar has.
        return 0.0
