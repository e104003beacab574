"""The release source: all the changes from one version's tag to the next, or a run of commits."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Self

from stress_stack.domain.files import Role
from stress_stack.engine.step import named
from stress_stack.environment.job import Job
from stress_stack.spec.top_level_keys import Spec
from stress_stack.store.repository import Commit
from stress_stack.tasks.candidate import Candidate, CandidateOrigin, SourcePolicy, TargetTests
from stress_stack.tasks.sources.commit_candidates import CommitExaminer
from stress_stack.tasks.sources.source import CandidatePool, Codebase, Dropped, TaskSource, slug
from stress_stack.tasks.statement.commit_message import without_code
from stress_stack.tasks.statement.markdown import printable
from stress_stack.tasks.statement.sections import StatementDraft

_POOL_PER_PLACE = 1.5
_LONGEST_RUN = 6
_MOST_LISTED = 60
_VERSION = re.compile(r"(.*?)(\d+(?:\.\d+)+)")


@dataclass(frozen=True)
class _Span:
    name: str
    title: str
    start: str
    commits: Sequence[Commit]
    """Those on the way to its end, which is the last."""


@dataclass(frozen=True)
class ReleaseSource(TaskSource):
    name = "release"
    policy = SourcePolicy(TargetTests.QUOTED, needs_scaffold=True, allows_untested_parts=True)

    tags: tuple[tuple[str, str], ...] = field(default=(), metadata=named("tags"))

    @staticmethod
    def limit_in(spec: Spec) -> int:
        return spec.stages.mine.release_limit

    @classmethod
    def configured(cls, job: Job) -> Self:
        return cls(cls.limit_in(job.spec), job.releases)

    def mine(self, codebase: Codebase, pool: CandidatePool) -> list[Candidate]:
        examiner = CommitExaminer(codebase, self)
        with codebase.context.repository.importer(codebase.tree.objects) as tree_of:
            for spans in (self._releases(codebase, examiner), _runs(codebase, examiner)):
                enough = len(pool.scored) + _POOL_PER_PLACE * self.limit
                for span in spans:
                    if len(pool.scored) >= enough:
                        break
                    end = span.commits[-1]
                    with pool.dropping(span.name, end.id):
                        codebase.context.say(span.name)
                        if any(commit.moves_submodule for commit in span.commits):
                            raise Dropped("it moves a submodule, which a task's trees do not hold")
                        before, after = tree_of(span.start), tree_of(end.id)
                        paths = tuple(before.differences(after))
                        whole = Commit(end.id, (span.start,), end.date, "", paths)
                        account = _account(examiner, span)
                        found = examiner.examine(span.name, whole, before, after, account)
                        since = min(commit.date for commit in span.commits)
                        origin = CandidateOrigin(end.id, end.date, span.start, since=since)
                        candidate = replace(found.scored.candidate, origin=origin)
                        pool.offer(replace(found.scored, candidate=candidate), found.paths)
            return examiner.with_eras(pool.best(), tree_of)

    @staticmethod
    def describe(draft: StatementDraft) -> Iterator[str]:
        description = draft.description
        title, *items = description.change.message.split("\n")
        yield f"# {printable(title)}"
        yield "These changes are wanted together, though some may be unrelated to the rest."
        told = (without_code(item, description.leaks.is_quoted_in) for item in items)
        if listing := "\n".join(f"- {printable(item)}" for item in told if item):
            yield listing
        yield from draft.documentation()
        yield from draft.interface()
        yield from draft.examples()

    def _releases(self, codebase: Codebase, examiner: CommitExaminer) -> Iterator[_Span]:
        """The newest first. Tags with different prefixes are of different packages."""
        known, repository = examiner.commits, codebase.context.repository
        series: dict[str, list[tuple[tuple[int, ...], str, str]]] = {}
        for tag, commit in self.tags:
            if (found := _VERSION.fullmatch(tag)) and commit in known:
                number = tuple(map(int, found[2].split(".")))
                series.setdefault(found[1].removesuffix("v"), []).append((number, tag, commit))
        pairs = [pair for tags in series.values() for pair in pairwise(sorted(tags))]
        pairs.sort(key=lambda pair: known[pair[1][2]].date, reverse=True)
        for (_, _, start), (number, tag, end) in pairs:
            if commits := [known[each] for each in repository.between(start, end) if each in known]:
                title = f"Make the changes for version {'.'.join(map(str, number))}"
                yield _Span(f"release-{slug(tag)}", title, start, commits)


def _runs(codebase: Codebase, examiner: CommitExaminer) -> Iterator[_Span]:
    """Commits that follow each other and keep to the same source files, the newest first."""
    run: list[Commit] = []
    files: set[str] = set()
    commit = examiner.commits.get(codebase.base.commit)
    while commit and commit.parents:
        own = _sources(codebase, commit)
        coding = [each for each in run if _sources(codebase, each)]
        if own and files and (files.isdisjoint(own) or len(coding) == _LONGEST_RUN):
            yield from _as_span(codebase, run)
            run, files = [], set()
        if own or run:
            run.append(commit)
            files |= own
        commit = examiner.commits.get(commit.parents[0])
    yield from _as_span(codebase, run)


def _as_span(codebase: Codebase, newest_first: list[Commit]) -> Iterator[_Span]:
    coding = [commit for commit in newest_first if _sources(codebase, commit)]
    if len(coding) > 1:
        commits = newest_first[: newest_first.index(coding[-1]) + 1][::-1]
        name = f"release-{commits[0].id[:8]}-to-{commits[-1].id[:8]}"
        yield _Span(name, "Make a series of related changes", commits[0].parents[0], commits)


def _sources(codebase: Codebase, commit: Commit) -> set[str]:
    return {path for path in commit.paths if codebase.layout.role(path) is Role.SOURCE}


def _account(examiner: CommitExaminer, span: _Span) -> str:
    """The title, and a line for each commit or pull request that changes the code."""
    return "\n".join([span.title, *examiner.titles_of(span.commits)[:_MOST_LISTED]])
