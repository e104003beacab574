from dataclasses import fields
from types import SimpleNamespace

from stress_stack.domain.files import Layout
from stress_stack.domain.runner_protocol import RunRequest
from stress_stack.store.objects import Objects
from stress_stack.store.values import get_value, put_value
from stress_stack.tasks.candidate import (
    Candidate,
    CandidateOrigin,
    FixSize,
    SourcePolicy,
    TargetTests,
    TaskChange,
)
from stress_stack.tasks.quotas import Quotas
from stress_stack.tasks.select import Select
from stress_stack.tasks.validation_queue import Validated, Verdicts
from stress_stack.tasks.validation_result import StrengthSample, TaskProof


def test_a_test_that_varied_for_another_candidate_is_not_required(tmp_path):
    objects = Objects(tmp_path)
    change = TaskChange("a", "made-up", SourcePolicy(TargetTests.QUOTED), "", "", Layout(()))
    candidate = Candidate(change, CandidateOrigin("", ""), "", "", "", (), FixSize(1, 1, 1), 0)
    request = RunRequest(tests=("a", "coin", "race[1]"), required=("a", "coin", "race[1]"))
    known = {
        "request": put_value(objects, request),
        "set_aside": put_value(objects, {"old": "why"}),
        "sample": StrengthSample(),
    }
    proof = TaskProof(**{field.name: known.get(field.name) for field in fields(TaskProof)})
    verdicts = Verdicts((Validated(candidate, proof, {}),), (), ("coin", "race[2]", "absent"), {})
    step = Select(Quotas(1, (), ()), verdicts, put_value(objects, []))
    (task,) = step.run(SimpleNamespace(objects=objects)).tasks
    final = get_value(objects, task.proof.request, RunRequest)
    assert (final.tests, final.required) == (("a", "coin", "race[1]"), ("a",))
    assert get_value(objects, task.proof.set_aside, dict[str, str]) == {
        "old": "why",
        "coin": "its result varied while another candidate was validated",
        "race[1]": "its result varied while another candidate was validated",
    }
