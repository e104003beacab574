"""A fault of ours on one commit or function costs only that candidate."""

from stress_stack.tasks.candidate import CandidateStatus
from stress_stack.tasks.sources.history import HistorySource
from stress_stack.tasks.sources.source import CandidatePool


def test_each_is_dropped_with_the_cause_and_the_first_is_told():
    pool = CandidatePool(HistorySource(5), None, {})
    for name in ("first", "second"):
        with pool.dropping(name, "abc"):
            raise RecursionError("too deep")
    assert [(each.id, each.status, each.detail) for each in pool.dropped] == [
        (name, CandidateStatus.DROPPED, "RecursionError: too deep") for name in ("first", "second")
    ]
    (note,) = pool.notes
    assert note.startswith("first: a bug in stress-stack")
