"""The hunt source: the verified fixes that hunts leave in the workspace."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from stress_stack.engine.step import named
from stress_stack.environment.job import Job
from stress_stack.spec.top_level_keys import Spec
from stress_stack.store.records import DamagedRecordError, read_record, write_record
from stress_stack.store.repository import Commit
from stress_stack.tasks.candidate import Candidate, CandidateOrigin
from stress_stack.tasks.sources.commit_candidates import COMMIT_POLICY, CommitExaminer
from stress_stack.tasks.sources.source import CandidatePool, Codebase, Dropped, TaskSource
from stress_stack.tasks.statement.sections import StatementDraft

HUNTS = "hunts"
STATE = "state.json"
_FIXES = "fixes.json"


@dataclass(frozen=True)
class HuntedFix:
    id: str
    before: str
    commit: str
    account: str
    """The bug as a user would report it: what goes in and what happens, and not where."""


@dataclass(frozen=True)
class HuntSource(TaskSource):
    name = "hunt"
    policy = COMMIT_POLICY
    is_ranked_by_size = False

    fixes: tuple[HuntedFix, ...] = field(default=(), metadata=named("the hunts' fixes"))

    @staticmethod
    def limit_in(spec: Spec) -> int:
        return spec.stages.mine.hunt_limit

    @classmethod
    def configured(cls, job: Job) -> Self:
        return cls(cls.limit_in(job.spec), read_fixes(job.workspace))

    def mine(self, codebase: Codebase, pool: CandidatePool) -> list[Candidate]:
        """A hunt's fix is a commit like any other, though it may be on no branch."""
        if not self.fixes:
            pool.notes.append("No hunt has a verified fix yet, so there are no hunt tasks.")
            return []
        examiner, repository = CommitExaminer(codebase, self), codebase.context.repository
        with repository.importer(codebase.tree.objects) as tree_of:
            for fix in self.fixes:
                try:
                    if not all(map(repository.has, (fix.before, fix.commit))):
                        raise Dropped("its commit is no longer in the repository")
                    before, after = tree_of(fix.before), tree_of(fix.commit)
                    day, paths = repository.date(fix.commit), before.differences(after)
                    commit = Commit(fix.commit, (fix.before,), day, fix.account, tuple(paths))
                    # The hunt's own account is its message, even if it has become a pull request.
                    examined = examiner.examine(fix.id, commit, before, after, fix.account)
                    origin = CandidateOrigin(fix.commit, day, fix.before)
                    candidate = replace(examined.scored.candidate, origin=origin)
                    pool.offer(replace(examined.scored, candidate=candidate), examined.paths)
                except Dropped as why:
                    pool.drop(fix.id, fix.commit, why)
        return pool.best()

    @staticmethod
    def describe(draft: StatementDraft) -> Iterable[str]:
        return draft.ticket()


@dataclass(frozen=True)
class _FixesRecord:
    fixes: tuple[HuntedFix, ...]


def write_fixes(folder: Path, fixes: Sequence[HuntedFix]) -> None:
    """`folder` is one hunt's."""
    write_record(folder / _FIXES, _FixesRecord(tuple(fixes)))


def read_fixes(workspace: Path) -> tuple[HuntedFix, ...]:
    """Those of every hunt."""
    fixes: list[HuntedFix] = []
    for path in sorted(workspace.glob(f"{HUNTS}/*/{_FIXES}")):
        try:
            record = read_record(path, _FixesRecord)
        except DamagedRecordError as error:
            remedy = f"`stress-stack hunt {path.parent.name} --rounds 0` writes it anew."
            raise DamagedRecordError(error.cause, remedy) from None
        fixes += record.fixes if record else ()
    return tuple(fixes)
