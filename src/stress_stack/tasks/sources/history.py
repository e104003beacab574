"""The history source: commits and merges that changed both code and tests."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace

from stress_stack.environment.old_commits import Era, era_end
from stress_stack.spec.top_level_keys import Spec
from stress_stack.store.repository import Commit, FileTooLargeError
from stress_stack.store.trees import Tree
from stress_stack.tasks.candidate import Candidate
from stress_stack.tasks.sources.commit_candidates import COMMIT_POLICY, CommitExaminer
from stress_stack.tasks.sources.source import CandidatePool, Codebase, Dropped, TaskSource, slug
from stress_stack.tasks.statement.commit_message import summarise
from stress_stack.tasks.statement.sections import StatementDraft

_POOL_PER_PLACE = 1.5
_LEAST_POOL = 60
_CATCHING_UP = re.compile(
    r"Merge (remote-tracking )?branch '(\w+/)?(main|master|trunk|develop)'|Merge tag ",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class HistorySource(TaskSource):
    name = "history"
    policy = COMMIT_POLICY

    @staticmethod
    def limit_in(spec: Spec) -> int:
        return spec.stages.mine.history_limit

    def mine(self, codebase: Codebase, pool: CandidatePool) -> list[Candidate]:
        """Newest first, until there are more candidates than places in the ranking."""
        examiner = CommitExaminer(codebase, self)
        commits = examiner.commits.values()
        enough = max(_LEAST_POOL, _POOL_PER_PLACE * self.limit) if self.limit else 0
        with codebase.context.repository.importer(codebase.tree.objects) as tree_of:
            for number, commit in enumerate(commits, 1):
                name = _task_id(commit)
                try:
                    if len(pool.scored) >= enough:
                        raise Dropped("older than the commits that were ranked")
                    codebase.context.say(f"commit {number:,} of {len(commits):,}")
                    _check_paths(codebase, examiner, commit)
                    before, after = tree_of(commit.parents[0]), tree_of(commit.id)
                    examined = examiner.examine(name, commit, before, after)
                    pool.offer(examined.scored, examined.paths)
                except Dropped as why:
                    pool.drop(name, commit.id, why)
                except FileTooLargeError as error:
                    reason = "its tree has a file that is too large"
                    pool.drop(name, commit.id, Dropped(reason, error.cause))
            best = pool.best()
            if codebase.language.locks_each_commit:
                return [replace(c, era=Era(c.change.solution, c.origin.date, "")) for c in best]
            eras = _eras(codebase, commits, {era_end(c.origin.date) for c in best}, tree_of)
        return [replace(c, era=eras.get(era_end(c.origin.date))) for c in best]

    @staticmethod
    def describe(draft: StatementDraft) -> Iterable[str]:
        return draft.ticket()


def _task_id(commit: Commit) -> str:
    """From the commit alone, so that it is the same with or without pull requests."""
    return f"history-{commit.id[:8]}-{slug(summarise(commit.message[:400])[0])}".rstrip("-")


def _check_paths(codebase: Codebase, examiner: CommitExaminer, commit: Commit) -> None:
    """Drop a commit for what can be told without reading its tree."""
    if not commit.parents:
        raise Dropped("it has no parent to start from")
    if commit.moves_submodule:
        raise Dropped("it moves a submodule, which a task's trees do not hold")
    if not any(path.endswith(codebase.language.suffixes) for path in commit.paths):
        raise Dropped("it changes no code")
    if len(commit.parents) > 1 and _CATCHING_UP.match(commit.message):
        raise Dropped("it only brings a branch up to date")
    if all(path in codebase.tree for path in commit.paths):
        examiner.check_roles(codebase.layout, commit.paths)


def _eras(
    codebase: Codebase, commits: Iterable[Commit], ends: set[str], tree_of: Callable[[str], Tree]
) -> dict[str, Era]:
    """Each past era is represented by its last commit, whichever commits were ranked."""
    eras: dict[str, Era] = {}
    for commit in commits:
        end = era_end(commit.date)
        if end in ends and end not in eras and end < codebase.base.date:
            version = codebase.context.repository.version(commit.id)
            with suppress(FileTooLargeError):
                eras[end] = Era(tree_of(commit.id).digest, end, version)
    return eras
