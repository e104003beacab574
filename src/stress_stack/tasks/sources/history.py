"""The history source: commits and whole pull requests that changed both code and tests."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from stress_stack.domain.files import Role
from stress_stack.spec.top_level_keys import Spec
from stress_stack.store.repository import Commit
from stress_stack.tasks.candidate import Candidate
from stress_stack.tasks.sources.commit_candidates import (
    COMMIT_POLICY,
    CommitExaminer,
    recency_score,
)
from stress_stack.tasks.sources.ranking import size_score
from stress_stack.tasks.sources.source import CandidatePool, Codebase, Dropped, TaskSource, slug
from stress_stack.tasks.statement.commit_message import is_catching_up, summarise
from stress_stack.tasks.statement.sections import StatementDraft

_POOL_PER_PLACE = 1.5
_LEAST_POOL = 60
_MOST_COUNTED = 2000
_SHARE_OF_CODE = 0.6


@dataclass(frozen=True)
class HistorySource(TaskSource):
    name = "history"
    policy = COMMIT_POLICY

    @staticmethod
    def limit_in(spec: Spec) -> int:
        return spec.stages.mine.history_limit

    def mine(self, codebase: Codebase, pool: CandidatePool) -> list[Candidate]:
        """The most promising first, until there are more candidates than places in the ranking."""
        examiner, plausible = CommitExaminer(codebase, self), []
        for commit in examiner.commits.values():
            try:
                _check_paths(codebase, examiner, commit)
                plausible.append(commit)
            except Dropped as why:
                pool.drop(_task_id(commit), commit.id, why)
        enough = max(_LEAST_POOL, _POOL_PER_PLACE * self.limit) if self.limit else 0
        with codebase.context.repository.importer(codebase.tree.objects) as tree_of:
            for number, commit in enumerate(_by_promise(codebase, plausible), 1):
                name = _task_id(commit)
                with pool.dropping(name, commit.id):
                    if len(pool.scored) >= enough:
                        raise Dropped("smaller or older than the commits that were ranked")
                    codebase.context.say(f"commit {number:,} of {len(plausible):,}")
                    before, after = tree_of(commit.parents[0]), tree_of(commit.id)
                    examined = examiner.examine(name, commit, before, after)
                    pool.offer(examined.scored, examined.paths)
            return examiner.with_eras(pool.best(), tree_of)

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
    if len(commit.parents) > 1 and is_catching_up(commit.message):
        raise Dropped("it only brings a branch up to date")
    if all(path in codebase.tree for path in commit.paths):
        examiner.check_roles(codebase.layout, commit.paths)


def _by_promise(codebase: Codebase, commits: Sequence[Commit]) -> list[Commit]:
    """By their age, and by the lines that git counts, which costs far less than parsing them."""
    newest = [commit.id for commit in commits[:_MOST_COUNTED]]
    counts = codebase.context.repository.added_lines(newest)

    def promise(commit: Commit) -> float:
        added = counts.get(commit.id, {})
        lines = sum(n for path, n in added.items() if codebase.layout.role(path) is Role.SOURCE)
        return size_score(max(1, round(_SHARE_OF_CODE * lines))) + recency_score(commit.date)

    return sorted(commits, key=promise, reverse=True)
