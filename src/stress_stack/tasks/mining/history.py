"""Candidates from commits and merges that changed both code and tests."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from functools import lru_cache
from posixpath import dirname

from stress_stack.domain.errors import InputError
from stress_stack.domain.files import Layout, Role
from stress_stack.environment.eras import Era, era_end
from stress_stack.environment.pulls.records import Pull
from stress_stack.store.patches import changed_lines
from stress_stack.store.repository import Commit, FileTooLargeError, Repository
from stress_stack.store.trees import Tree
from stress_stack.tasks.candidate import Candidate, Change, Origin, Source
from stress_stack.tasks.data_of_tests import Ownership, with_test_data
from stress_stack.tasks.fix import Fix, changed_paths
from stress_stack.tasks.inline import Split
from stress_stack.tasks.mining.hunted import HuntedFix
from stress_stack.tasks.mining.ranking import Scored, difficulty, size_score
from stress_stack.tasks.mining.site import Haul, Site, Unfit, slug
from stress_stack.tasks.statement.message import account, informative_words, pull_request

MOST_FILES = 5
MOST_LINES = 200
_MOST_MERGED = 12
_POOL_PER_PLACE = 1.5
_LEAST_POOL = 60
_YEARLY_LOSS = 0.2
_ONLY_TESTS = "it changes only tests, so nothing fails before it"
_HUGE_FILE = "its tree has a file that is too large"
_NO_TEST = "it changes no test"
_LFS_POINTER = b"version https://git-lfs"
_CATCHING_UP = re.compile(
    r"Merge (remote-tracking )?branch '(\w+/)?(main|master|trunk|develop)'|Merge tag ",
    re.IGNORECASE,
)


class HistoryMiner:
    def __init__(
        self,
        site: Site,
        repository: Repository,
        commits: Sequence[Commit],
        pulls: Mapping[str, Pull],
        layout_of: Callable[[Tree], Layout],
    ) -> None:
        self._site = site
        self._syntax = site.language.syntax
        self._repository = repository
        self._commits = {commit.id: commit for commit in commits}
        self._pulls = pulls
        self._layout_of = lru_cache(maxsize=8)(
            lambda tree: layout_of(Tree(site.tree.objects, tree))
        )
        self._seen: dict[tuple[object, ...], str] = {}

    def mine(self, haul: Haul, progress: Callable[[str], None]) -> list[Candidate]:
        """Newest first, until there are more candidates than places in the ranking."""
        enough = max(_LEAST_POOL, _POOL_PER_PLACE * haul.limit) if haul.limit else 0
        with self._repository.importer(self._site.tree.objects) as tree_of:
            for number, commit in enumerate(self._commits.values(), 1):
                try:
                    if len(haul.scored) >= enough:
                        raise Unfit("older than the commits that were ranked")
                    progress(f"commit {number:,} of {len(self._commits):,}")
                    self._check_paths(commit)
                    before, after = tree_of(commit.parents[0]), tree_of(commit.id)
                    haul.offer(*self._examine(commit, before, after))
                except Unfit as unfit:
                    haul.drop(_name(commit), commit.id, unfit)
                except FileTooLargeError as error:
                    haul.drop(_name(commit), commit.id, Unfit(_HUGE_FILE, error.cause))
            best = haul.best()
            if self._site.language.locks_each_commit:
                return [replace(c, era=Era(c.change.solution, c.origin.date, "")) for c in best]
            eras = self._eras({era_end(candidate.origin.date) for candidate in best}, tree_of)
        return [replace(c, era=eras.get(era_end(c.origin.date))) for c in best]

    def mine_fixes(self, haul: Haul, fixes: Sequence[HuntedFix]) -> list[Candidate]:
        """A hunt's fixes are changes like any other, though they may be on no branch of ours."""
        with self._repository.importer(self._site.tree.objects) as tree_of:
            for fix in fixes:
                try:
                    if not all(map(self._repository.has, (fix.before, fix.commit))):
                        raise Unfit("its commit is no longer in the repository")
                    before, after = tree_of(fix.before), tree_of(fix.commit)
                    day, paths = self._repository.date(fix.commit), before.differences(after)
                    commit = Commit(fix.commit, (fix.before,), day, fix.account, tuple(paths))
                    scored, fixed = self._examine(commit, before, after)
                    change = replace(
                        scored.candidate.change, id=fix.id, source=Source.HUNT, message=fix.account
                    )
                    origin = Origin(fix.commit, day, fix.before)
                    candidate = replace(scored.candidate, change=change, origin=origin)
                    haul.offer(replace(scored, candidate=candidate), fixed)
                except Unfit as unfit:
                    haul.drop(fix.id, fix.commit, unfit)
        return haul.best()

    def _eras(self, ends: set[str], tree_of: Callable[[str], Tree]) -> dict[str, Era]:
        """Each past era is represented by its last commit, whichever commits were ranked."""
        eras: dict[str, Era] = {}
        for commit in self._commits.values():
            end = era_end(commit.date)
            if end in ends and end not in eras and end < self._site.base.date:
                version = self._repository.version(commit.id)
                with suppress(FileTooLargeError):
                    eras[end] = Era(tree_of(commit.id).digest, end, version)
        return eras

    def _check_paths(self, commit: Commit) -> None:
        """What can be told without reading its tree."""
        code = [path for path in commit.paths if path.endswith(self._site.language.suffixes)]
        if not commit.parents:
            raise Unfit("it has no parent to start from")
        if commit.moves_submodule:
            raise Unfit("it moves a submodule, which a task's trees do not hold")
        if not code:
            raise Unfit("it changes no code")
        if len(commit.parents) > 1 and _CATCHING_UP.match(commit.message):
            raise Unfit("it only brings a branch up to date")
        if all(path in self._site.tree for path in commit.paths):
            self._check_roles(self._site.layout, commit.paths)

    def _check_roles(self, layout: Layout, paths: Sequence[str]) -> None:
        roles = [layout.role(path) for path in paths]
        if Role.SOURCE not in roles and not set(layout.generated).isdisjoint(paths):
            raise Unfit("it changes only generated code")
        if Role.SOURCE not in roles and Role.TEST in roles:
            raise Unfit(_ONLY_TESTS)
        if Role.SOURCE not in roles:
            raise Unfit("it changes no code")
        if Role.TEST not in roles and self._site.language.inline is None:
            raise Unfit(_NO_TEST)

    def _examine(self, commit: Commit, before: Tree, after: Tree) -> tuple[Scored, Sequence[str]]:
        """The candidate, and the files of its fix."""
        try:
            layout = _spanning(self._layout_of(before.digest), self._layout_of(after.digest))
        except InputError as error:
            raise Unfit("its tree is not a project that can be built", error.cause) from None
        layout = self._with_changed_data(layout, commit, before, after)
        self._check_roles(layout, commit.paths)
        if any(after.get(path, b"").startswith(_LFS_POINTER) for path in commit.paths):
            raise Unfit("it changes a Git LFS file, which a task's trees do not hold")
        sources = changed_paths(before, after, layout, Role.SOURCE)
        if len(sources) > 2 * MOST_FILES:
            raise Unfit("it is too large to be one task", f"{len(sources)} source files")
        split = Split(layout, self._site.language.inline)
        if not (tests := split.changed_tests(before, after)):
            raise Unfit(_NO_TEST)
        fix = Fix.between(self._syntax, before, after, layout, split.inline)
        if not fix.files and not set(sources).isdisjoint(tests):
            raise Unfit(_ONLY_TESTS)
        if not fix.files:
            raise Unfit("it changes only comments, documentation or layout")
        if len(fix.files) > MOST_FILES or fix.lines > MOST_LINES:
            size = f"{fix.lines} lines in {len(fix.files)} files"
            raise Unfit("it is too large to be one task", size)
        pull = self._pulls.get(commit.id)
        message = self._message(commit, pull)
        told = account(message)
        edits = tuple((p, before.entries.get(p), after.entries.get(p)) for p in commit.paths)
        if (twin := self._seen.setdefault(edits, commit.id)) != commit.id:
            raise Unfit("a later commit or merge makes the same change", twin)
        candidate = Candidate(
            Change(_name(commit), Source.HISTORY, before.digest, after.digest, layout, message),
            Origin(
                commit.id,
                commit.date,
                commit.parents[0],
                None,
                pull.number if pull else pull_request(commit.message),
            ),
            self._site.language.name,
            fix.main.path,
            fix.symbol,
            fix.footprint,
            fix.lines,
            len(fix.files),
            difficulty(fix.lines, len(fix.files), fix.symbol_ids, self._site.neighbours),
        )
        score = size_score(fix.lines) - 0.3 * (len(fix.files) - 1)
        score -= 0.15 * max(0, len(fix.symbol_ids) - 2)
        score += 0.3 * math.log1p(min(informative_words(" ".join(told)), 25))
        score += 0.4 * bool(told[0]) + 0.5 * bool(pull and pull.issues)
        score += self._aim(before, after, split, fix) + _YEARLY_LOSS * _year(commit.date)
        return Scored(candidate, score), fix.paths

    def _with_changed_data(
        self, layout: Layout, commit: Commit, before: Tree, after: Tree
    ) -> Layout:
        """No run has shown what this commit's tests read, but one has for the base tree's."""
        known = self._site.layout.test_data
        homes = set(map(dirname, known)) - {"", layout.root}
        likely = {path for path in commit.paths if path in known or dirname(path) in homes}
        claimed = Ownership(after, layout).claimed(likely, among=commit.paths)
        return with_test_data(layout, claimed, before, after)

    def _message(self, commit: Commit, pull: Pull | None) -> str:
        """An issue tells what was wanted before anyone knew the fix, so it needs no more."""
        merged = self._repository.merged_by(commit) if len(commit.parents) > 1 else []
        if len(merged) > _MOST_MERGED:
            raise Unfit("it is too large to be one task", f"it merges {len(merged)} commits")
        parts = [commit.message, *(self._commits[n].message for n in merged if n in self._commits)]
        if pull and pull.issues:
            parts = [*(text for i in pull.issues for text in (i.title, i.body)), pull.title]
        elif pull:
            parts = [pull.title, pull.body, *parts]
        return "\n\n".join(part.strip() for part in parts)

    def _aim(self, before: Tree, after: Tree, split: Split, fix: Fix) -> float:
        """More for new test code, and for test code that names what changed."""
        lines, names = 0, set[str]()
        for path in split.changed_tests(before, after)[:MOST_FILES]:
            if path in after and path in split.layout.test_data:
                lines += len(changed_lines(before, after, path).added)
            elif path in after and path.endswith(self._site.language.suffixes):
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
        raise Unfit("it moves the project's code to another folder")
    return replace(
        after,
        test_folders=tuple(dict.fromkeys(after.test_folders + before.test_folders)),
        test_files=tuple(dict.fromkeys(after.test_files + before.test_files)),
        runner_paths=tuple(dict.fromkeys(after.runner_paths + before.runner_paths)),
        settings_folders=tuple(sorted({*after.settings_folders, *before.settings_folders})),
        generated=tuple(sorted({*after.generated, *before.generated})),
        assertions=tuple(sorted({*after.assertions, *before.assertions})),
    )


def _name(commit: Commit) -> str:
    """From the commit alone, so that it is the same with or without pull requests."""
    return f"history-{commit.id[:8]}-{slug(account(commit.message[:400])[0])}".rstrip("-")


def _year(day: str) -> float:
    try:
        return date.fromisoformat(day).toordinal() / 365.25
    except ValueError:  # git accepts dates that no calendar has
        return 0.0
