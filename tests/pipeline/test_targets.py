"""`targets:`: several repositories, one command."""

import json

import pytest

from stress_stack.domain.errors import SpecError
from stress_stack.spec import effective, trust
from stress_stack.spec.loader import load_spec
from stress_stack.spec.targets import targets_of
from support.parcels import LABELS, PRICES, Parcels


def listing(parcels, *targets):
    parcels.spec(target={}, targets=targets)


def loaded(folder, text, **options):
    (folder / "stress.yaml").write_text(f"version: 1\n{text}")
    return load_spec(folder=folder, **options)


@pytest.fixture
def parcels(tmp_path, tmp_path_factory):
    Parcels(tmp_path_factory.mktemp("warm")).run()
    return Parcels(tmp_path)


def test_each_gets_its_folder_and_quota_and_a_bad_one_stops_no_other(parcels):
    url = (parcels.folder / "project").as_uri()
    good = [{"repo": "project"}, {"repo": url, "name": "one", "quotas": {"total": 1}}]
    greedy = {"repo": url, "name": "greedy", "quotas": {"total": 3}}
    listing(parcels, {"repo": "absent"}, *good, greedy)
    planned = parcels.cli("plan", status=2).json
    assert "is not a folder" in planned["failures"]["absent"]
    assert ("one/emit", "emit") in [(step["id"], step["stage"]) for step in planned["steps"]]

    summary = parcels.cli("apply", "--jobs", 4, status=2).json
    found = [(t["name"], t["status"], len(t["task_ids"])) for t in summary["targets"]]
    assert found == [
        ("absent", "failed", 0),
        ("project", "done", 2),
        ("one", "done", 1),
        ("greedy", "short", 2),
    ]
    assert (summary["tasks"], summary["steps"]["failed"]) == (5, 1)
    assert (
        json.loads((parcels.output / "targets.json").read_text())["targets"] == summary["targets"]
    )
    assert sorted(p.name for p in (parcels.output / "project/tasks").iterdir()) == [LABELS, PRICES]

    listing(parcels, *good, greedy)
    assert parcels.cli("run", status=1).json["steps"]["ran"] == 0
    assert parcels.cli("run", "one").json["output"] == str(parcels.output / "one")
    assert parcels.cli("explain", "--repo", "one", "select").json["inputs"]["quotas.total"] == "1"
    assert "several targets" in parcels.cli("explain", status=2).json["error"]
    assert "one target's folder" in parcels.cli("verify", "output", status=2).json["cure"]

    listing(parcels, *good)
    parcels.cli("plan", "--detailed-exitcode", "--out", "saved.json")
    listing(parcels, good[0], {**good[1], "quotas": {"total": 2}})
    refusal = parcels.cli("apply", "saved.json", status=2).json["error"]
    assert "one/quotas.total: 1 → 2" in refusal


def test_apply_keeps_what_the_user_did_in_the_output_folder(parcels):
    parcels.run()
    for name in (f"tasks/{PRICES}/instruction.md", "report.html"):
        with (parcels.output / name).open("a") as file:
            file.write("Mine.")
    notes = " ".join(parcels.run()["notes"])
    assert f"tasks/{PRICES}/instruction.md" in notes and "report.html was edited" in notes
    (kept,) = parcels.output.glob(".stress-stack/kept/*/tasks/*/*")
    assert all(p.read_text().endswith("Mine.") for p in (kept, parcels.output / "report.html"))


def test_a_target_overrides_key_by_key_and_a_flag_wins(tmp_path):
    text = """
stages:
  mine: {history_limit: 5, excision_limit: 6}
  validate: {repeats: 2}
quotas: {total: 7, prefer: []}
targets:
  - repo: git@example.invalid:some/three.js.git
    quotas: {require: [distinct(module) >= 2]}
    stages:
      mine: {history_limit: 8, excision_limit: 9}
      validate: {mutants: 1}
  - {repo: ., project: packages/core/}
"""
    whole = loaded(tmp_path, text, overrides={"stages.mine.excision_limit": 1})
    each = targets_of(whole)
    assert list(each) == ["three.js", "core"]
    first, second = (target.spec for target in each.values())
    assert (first.output, first.quotas.total, first.quotas.prefer) == ("output/three.js", 7, ())
    assert (len(first.quotas.require), len(second.quotas.require)) == (1, 0)
    assert (first.stages.mine.history_limit, second.stages.mine.history_limit) == (8, 5)
    assert first.stages.mine.excision_limit == 1
    assert (first.stages.validate_.repeats, first.stages.validate_.mutants) == (2, 1)
    shown = effective.get(whole, "targets").value[0]
    assert shown["stages"]["validate"] == {"mutants": 1}


def test_a_guarded_key_in_a_target_needs_trust(tmp_path):
    text = "targets:\n  - repo: a\n    stages: {deps: {index: 'https://%s.invalid'}}\n"

    def doubts(host):
        return trust.untrusted(targets_of(loaded(tmp_path, text % host))["a"], "stages.deps.index")

    assert doubts("ours")
    trust.grant(load_spec(folder=tmp_path))
    assert not doubts("ours")
    assert doubts("theirs")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("targets: [{repo: a/Lib}, {repo: b/lib.git}]", 'yaml:2:1: .*written to "lib"'),
        ("targets: [{repo: a, name: ../up}]", "targets.name"),
        ("targets: [{repo: a, quotas: {totl: 1}}]", 'Did you mean "total"'),
        ("target: {repo: a}\ntargets: [{repo: b}]", "yaml:3:1: .*Keep one"),
    ],
)
def test_a_list_that_cannot_work_is_refused_at_its_place(tmp_path, text, message):
    with pytest.raises(SpecError, match=message):
        loaded(tmp_path, text)
