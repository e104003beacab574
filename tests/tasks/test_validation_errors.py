"""One candidate's trouble sets it aside. Trouble that is the machine's stops the run."""

import errno
import os
import secrets

import pytest

from stress_stack.domain.errors import BuildError, DownloadError, SandboxError
from stress_stack.sandbox.bubblewrap.backend import Bubblewrap
from stress_stack.tasks.validate import Validate
from stress_stack.tasks.validation_queue import ValidateCandidates
from support.parcels import LABELS, PRICES, Parcels
from support.repos import Repo

FULL = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
MORE = {
    "parcels/zones.py": """
        def zone(code):
            \"\"\"Near for codes below 100.\"\"\"
            if code < 100:
                return "near"
            return "far"
    """,
    "tests/test_zones.py": """
        from parcels.zones import zone

        def test_zone():
            assert [zone(code) for code in (1, 99, 100)] == ["near", "near", "far"]
    """,
}


@pytest.fixture
def parcels(tmp_path):
    parcels = Parcels(tmp_path)
    parcels.run()
    with_quota(parcels, "all")
    return parcels


def with_quota(parcels, total):
    """A rule that always holds, and that no run has had, keeps the stage from being cached."""
    rule = f'count(module == "{secrets.token_hex(8)}") == 0'
    parcels.spec(quotas={"total": total, "prefer": [rule]})


def failing(patch, errors):
    """Each of these candidates raises its error, and the others get their cached verdicts."""
    run, key = Validate.run, Validate.key.func

    def troubled(step, context):
        if step.change.id in errors:
            raise errors[step.change.id]
        return run(step, context)

    def unknown(step):
        return key(step)[::-1] if step.change.id in errors else key(step)

    patch.setattr(Validate, "run", troubled)
    patch.setattr(Validate, "key", property(unknown))


@pytest.mark.parametrize(
    ("error", "said"),
    [
        (KeyError("odd"), "a bug in stress-stack stopped its validation: KeyError: 'odd' (in "),
        (SandboxError("A name is too long."), "an error stopped its validation: A name is too"),
        (BuildError("It can't be built.", "no such header"), "can't be built. no such header"),
        (DownloadError("The host is gone."), "could not be downloaded: The host is gone."),
    ],
)
def test_a_candidate_with_an_error_is_set_aside_and_tried_again(parcels, monkeypatch, error, said):
    with monkeypatch.context() as patch:
        failing(patch, {PRICES: error})
        ran = parcels.cli("apply").json
    assert ran["task_ids"] == [LABELS]
    assert ran["stages"]["validate"] == "1 validated, 0 rejected, 1 errored"
    assert (ran["funnel"]["tried"], ran["funnel"]["validated"]) == (2, 1)
    assert any(PRICES in note and said in note for note in ran["notes"])
    assert [each["id"] for each in parcels.cli("explain", "errored").json["candidates"]] == [PRICES]
    assert parcels.cli("apply").json["tasks"] == 2


def test_an_error_counts_only_in_its_candidates_turn(parcels, monkeypatch):
    """With more jobs the second candidate is prepared while the first is being validated."""
    with_quota(parcels, 1)
    (first,) = parcels.cli("apply").json["task_ids"]
    validation = ValidateCandidates.validation

    def troubled(step, objects, candidate):
        if candidate.id != first:
            raise ValueError("odd")
        return validation(step, objects, candidate)

    monkeypatch.setattr(ValidateCandidates, "validation", troubled)
    ran = parcels.cli("apply", "--jobs", 4, "--force", "validate").json
    assert (ran["task_ids"], ran["stages"]["validate"]) == ([first], "1 validated, 0 rejected")


def test_more_errors_than_tasks_are_no_success(parcels, monkeypatch):
    Repo(parcels.folder / "project").commit("Add zones", MORE)
    failing(monkeypatch, dict.fromkeys((PRICES, "excision-zones-zone"), ValueError("odd")))
    (unmet,) = parcels.cli("apply", status=1).json["unmet"]
    assert unmet["found"] == "1 validated, and errors left 2 with no verdict"


@pytest.mark.parametrize(
    ("errors", "said"),
    [
        ({PRICES: FULL}, "No space left on device"),
        ({PRICES: DownloadError("An installer failed.", str(FULL))}, "An installer failed."),
        (dict.fromkeys((PRICES, LABELS), DownloadError("No route.")), "None of the 2 candidates"),
    ],
)
def test_a_full_disk_or_a_dead_network_stops_the_run(parcels, monkeypatch, errors, said):
    failing(monkeypatch, errors)
    assert said in parcels.cli("apply", status=2).json["error"]


def test_a_dead_sandbox_stops_the_run(parcels, monkeypatch):
    def dead(*_):
        raise SandboxError("bubblewrap could not start the sandbox.")

    failing(monkeypatch, {PRICES: SandboxError("It ended.")})
    monkeypatch.setattr(Bubblewrap, "run", dead)
    assert "could not start the sandbox" in parcels.cli("apply", status=2).json["error"]
