"""The ingest stage: the history that leads to the base commit, and its pull requests."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from stress_stack.domain.files import Digest
from stress_stack.engine.context import Context
from stress_stack.engine.step import Step, named
from stress_stack.environment.pull_requests.matching import MOST_COMMITS, match_pulls
from stress_stack.environment.pull_requests.records import Pull, PullRecord
from stress_stack.store.objects import Objects
from stress_stack.store.repository import Commit
from stress_stack.store.values import get_value, put_value


@dataclass(frozen=True)
class History:
    commits: Digest
    count: int
    merges: int
    pull_requests: Digest
    pull_count: int

    def load(self, objects: Objects) -> tuple[Commit, ...]:
        """The commits, newest first."""
        return get_value(objects, self.commits, tuple[Commit, ...])

    def pulls(self, objects: Objects) -> Mapping[str, Pull]:
        """Each pull request, by the id of the one commit that makes all of its change."""
        return get_value(objects, self.pull_requests, dict[str, Pull])


@dataclass(frozen=True)
class Ingest(Step[History]):
    kind = "ingest"

    commit: str = field(metadata=named("target.ref"))
    shallow: bool = field(metadata=named("shallow"))
    records: Digest | None = field(default=None, metadata=named("pull requests"))

    def run(self, context: Context) -> History:
        objects = context.objects
        commits = list(context.repository.history(self.commit, MOST_COMMITS))
        merges = sum(len(commit.parents) > 1 for commit in commits)
        records = get_value(objects, self.records, tuple[PullRecord, ...]) if self.records else ()
        pulls = match_pulls(records, commits, context.repository)
        return History(
            put_value(objects, commits), len(commits), merges, put_value(objects, pulls), len(pulls)
        )
