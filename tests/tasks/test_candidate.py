import pytest

from stress_stack.domain.files import Layout
from stress_stack.tasks.candidate import (
    Candidate,
    CandidateOrigin,
    FixSize,
    SourcePolicy,
    TargetTests,
    TaskChange,
)
from stress_stack.tasks.sources.ranking import Ranking, interleaved


def candidate(name, symbols="a", lines=1, commits=""):
    """One with no commits is cut from the base tree."""
    policy = SourcePolicy(TargetTests.QUOTED, shares_base_tree=not commits)
    change = TaskChange(name, "made-up", policy, "", "", Layout(()))
    size = FixSize(lines, 1, len(symbols))
    return Candidate(
        change, CandidateOrigin("", ""), "", "", "", tuple(symbols), size, 0, None, tuple(commits)
    )


@pytest.mark.parametrize(
    ("one", "other", "overlaps"),
    [
        (candidate("function", "a"), candidate("feature", "abcdef"), True),
        (candidate("feature", "awxyz"), candidate("feature", "abcdef"), False),
        (candidate("commit", "a", commits="1"), candidate("feature", "abcdef"), False),
        (candidate("commit", "abcd", commits="1"), candidate("feature", "abcdef"), True),
        (candidate("commit", "a", commits="1"), candidate("release", "abcdef", commits="12"), True),
        (
            candidate("commit", "a", commits="3"),
            candidate("release", "abcdef", commits="12"),
            False,
        ),
    ],
)
def test_candidates_overlap_if_they_ask_for_much_the_same_work(one, other, overlaps):
    assert one.overlaps(other) == other.overlaps(one) == overlaps


def test_large_fixes_come_first_but_a_source_of_faults_is_not_starved():
    commits = [candidate("small"), candidate("large", lines=80), candidate("medium", lines=25)]
    rankings = [Ranking(commits, True), Ranking([candidate("fault")], False)]
    assert [each.id for each in interleaved(rankings)] == ["large", "fault", "medium", "small"]


def test_a_small_fix_is_never_called_hard():
    assert [FixSize(lines, 3, 9).difficulty(20) for lines in (20, 51)] == ["medium", "hard"]
