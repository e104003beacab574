"""Making a candidate of a commit, or saying why it is none. Three sources share this."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from functools import lru_cache
from posixpath import dirname

from stress_stack.domain.errors import InputError
from stress_stack.domain.files import Digest, Layout, Role
from stress_stack.environment.old_commits import Era, era_end
from stress_stack.environment.pull_requests.records import Pull
from stress_stack.store.patches import changed_lines
from stress_stack.store.repository import Commit, FileTooLargeError
from stress_stack.store.trees import Tree
from stress_stack.tasks.candidate import (
    Candidate,
    CandidateOrigin,
    SourcePolicy,
    TargetTests,
    TaskChange,
)
from stress_stack.tasks.code_change import Fix, changed_paths
from stress_stack.tasks.dependencies import new_libraries
from stress_stack.tasks.expected_output import Ownership, with_test_data
from stress_stack.tasks.inline_tests import InlineSplit
from stress_stack.tasks.sources.ranking import Scored, size_score
from stress_stack.tasks.sources.source import (
    MOSTLY_TEXT,
    Codebase,
    Dropped,
    TaskSource,
)
from stress_stack.tasks.statement.commit_message import (
    informative_words,
    is_catching_up,
    is_unfinished,
    pull_request,
    summarise,
)

COMMIT_POLICY = SourcePolicy(TargetTests.QUOTED, needs_scaffold=True, must_be_cohesive=True)

_MOST_SCORED_FILES = 5
_MOST_MERGED = 100
_MOST_MESSAGES = 4
_MOST_TITLES = 10
_LEAST_UNTESTED_LINES = 10
_SCORE_PER_YEAR = 0.35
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

    def examine(
        self, name: str, commit: Commit, before: Tree, after: Tree, account: str | None = None
    ) -> Examined:
        """`name` is the candidate's id, and `account` replaces its messages. Raises Dropped."""
        layout = self._layout(commit, before, after)
        self.check_roles(layout, commit.paths)
        if any(after.get(path, b"").startswith(_LFS_POINTER) for path in commit.paths):
            raise Dropped("it changes a Git LFS file, which a task's trees do not hold")
        split = InlineSplit(layout, self._codebase.language.inline)
        fix = self._fix(before, after, split)
        pull = self._pulls.get(commit.id) if account is None else None
        message = self._message(commit, pull) if account is None else account
        edits = tuple((p, before.entries.get(p), after.entries.get(p)) for p in commit.paths)
        if (twin := self._seen.setdefault(edits, commit.id)) != commit.id:
            raise Dropped("a later commit or merge makes the same change", twin)
        source, number = self._source, pull.number if pull else pull_request(commit.message)
        policy, is_span = source.policy, len(commit.parents) > 1 or account is not None
        if number or len(commit.parents) > 1:  # Its reviewers took it for one piece of work.
            policy = replace(policy, must_be_cohesive=False)
        change = TaskChange(name, source.name, policy, before.digest, after.digest, layout, message)
        candidate = Candidate(
            replace(change, subject=account or summarise(commit.message)[0]),
            CandidateOrigin(commit.id, commit.date, commit.parents[0], pull_request=number),
            self._codebase.language.name,
            fix.main.path,
            fix.symbol,
            fix.footprint,
            fix.size,
            self._codebase.count_neighbours(fix.symbol_ids),
            commits=(
                commit.id,
                *(self._codebase.context.repository.merged_by(commit) if is_span else ()),
            ),
        )
        summary = summarise(message)
        score = size_score(fix.lines) - 0.02 * max(0, len(fix.symbol_ids) - 10)
        # New code is a clearer thing to ask for than a rewrite of what is there.
        added, removed = (
            sum(len(f.added) for f in fix.files),
            sum(len(f.removed) for f in fix.files),
        )
        score -= 1.5 * removed / max(added + removed, 1)
        score += 0.3 * math.log1p(min(informative_words(" ".join(summary)), 25))
        score += 0.4 * bool(summary[0]) + 0.5 * bool(pull and pull.issues)
        score += self._test_score(before, after, split, fix) + recency_score(commit.date)
        return Examined(Scored(candidate, score), fix.paths)

    def titles_of(self, commits: Sequence[Commit]) -> list[str]:
        """Of those that change the code in earnest: with its tests, or by many lines."""
        role, titles = self._codebase.layout.role, []
        counts = self._codebase.context.repository.added_lines([each.id for each in commits])
        for commit in commits:
            lines = sum(n for p, n in counts.get(commit.id, {}).items() if role(p) is Role.SOURCE)
            has_tests = any(role(path) is Role.TEST for path in commit.paths)
            is_earnest = lines >= (1 if has_tests else _LEAST_UNTESTED_LINES)
            if is_earnest and not is_catching_up(commit.message):
                pull = self._pulls.get(commit.id)
                with suppress(Dropped):
                    titles.append(summarise(pull.title if pull else self._message(commit, None))[0])
        return [title for title in dict.fromkeys(titles) if title and not is_unfinished(title)]

    def with_eras(
        self, candidates: Sequence[Candidate], tree_of: Callable[[str], Tree]
    ) -> list[Candidate]:
        """Each with the environment to try if its tests don't run in the base tree's."""
        codebase, ends = self._codebase, {era_end(each.origin.date) for each in candidates}
        version = codebase.context.repository.version
        if codebase.language.locks_each_commit:
            return [replace(c, era=Era(c.change.solution, c.origin.date, "")) for c in candidates]
        # Each past era is represented by its last commit, whichever commits were ranked.
        eras: dict[str, Era] = {}
        for commit in self.commits.values():
            end = era_end(commit.date)
            if end in ends and end not in eras and end < codebase.base.date:
                with suppress(FileTooLargeError):
                    eras[end] = Era(tree_of(commit.id).digest, end, version(commit.id))

        def era_of(candidate: Candidate) -> Era | None:
            change, origin = candidate.change, candidate.origin
            trees = (Tree(codebase.tree.objects, each) for each in (change.input, change.solution))
            # A library that it brings in may be gone again by the end of its era.
            if new_libraries(codebase.language, change.layout, *trees):
                return Era(change.solution, era_end(origin.date), version(origin.commit))
            return eras.get(era_end(origin.date))

        return [replace(candidate, era=era_of(candidate)) for candidate in candidates]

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
        if len(sources) > 2 * self._codebase.max_files:
            self._codebase.check_size(0, len(sources))
        if not (tests := split.changed_tests(before, after)):
            raise Dropped(_NO_TEST)
        fix = Fix.between(self._syntax, before, after, split.layout, split.inline)
        if not fix.files and not set(sources).isdisjoint(tests):
            raise Dropped(_ONLY_TESTS)
        if not fix.files:
            raise Dropped("it changes only comments, documentation or layout")
        if sum(file.text_lines for file in fix.files) > fix.lines:
            raise Dropped(MOSTLY_TEXT)
        self._codebase.check_size(fix.lines, len(fix.files))
        return fix

    def _message(self, commit: Commit, pull: Pull | None) -> str:
        """A linked issue says what was wanted before anyone knew the fix, so it is preferred."""
        repository = self._codebase.context.repository
        merged = repository.merged_by(commit) if len(commit.parents) > 1 else []
        if len(merged) > _MOST_MERGED:
            raise Dropped("it merges too many commits to be one piece of work", str(len(merged)))
        steps = [self.commits[name] for name in merged if name in self.commits]
        parts = [commit.message, *(step.message for step in steps)]
        if len(steps) > _MOST_MESSAGES:  # They would read as a diary, with its false starts.
            titles = self.titles_of(steps)[-_MOST_TITLES:]
            parts = [commit.message, "\n".join(f"- {title}" for title in titles)]
        if pull and pull.issues:
            parts = [*(text for i in pull.issues for text in (i.title, i.body)), pull.title]
        elif pull:
            parts = [pull.title, pull.body, *parts]
        return "\n\n".join(part.strip() for part in parts)

    def _test_score(self, before: Tree, after: Tree, split: InlineSplit, fix: Fix) -> float:
        """More for new test code, and for test code that names what changed."""
        lines, names = 0, set[str]()
        for path in split.changed_tests(before, after)[:_MOST_SCORED_FILES]:
            if path in after and path in split.layout.test_data:
                lines += len(changed_lines(before, after, path).added)
            elif path in after and path.endswith(self._codebase.language.suffixes):
                added = changed_lines(before, after, path).added
                added &= split.lines(after, path) or added
                lines += len(self._syntax.code_lines(after[path], added))
                names |= self._syntax.vocabulary(after[path], added).names
        changed = {part for file in fix.files for name in file.touched for part in name.split(".")}
        thorough = min(lines / fix.lines, 1.0) * 1.2 + 0.2 * math.log1p(min(lines, 20))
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


def recency_score(day: str) -> float:
    """An old commit is less likely to run, and more likely to be known to a model."""
    try:
        return _SCORE_PER_YEAR * date.fromisoformat(day).toordinal() / 365.25
    except ValueError:  # git accepts dates that no calendar has.
        return 0.0
