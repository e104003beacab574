"""Runs that are shared or narrowed must lead to the verdicts of separate, whole ones."""

import pytest

from support.scenario import SMALL, Scenario

FEE = """
    def fee(weight, zone):
        if zone == "abroad":
            return weight * 7
        if zone == "island":
            return weight * 5
        if zone == "moon":
            return weight * 900
        return weight {}
"""
NEAR = "from fees import fee\ndef test_home(): assert [fee(w, 'home') for w in (2, 5)] == [5, 8]\n"
FAR = """
    import subprocess, sys
    import pytest
    from fees import fee

    def test_abroad():
        try:
            found = fee(3, "abroad")
        except NotImplementedError:
            return
        assert found == 21

    def test_island():
        program = "from fees import fee; print(fee(3, 'island'))"
        assert subprocess.check_output([sys.executable, "-c", program]).strip() == b"15"

    @pytest.mark.parametrize("number", range({}))
    def test_idle(number): pass
"""
OLD_FEE = """
    def fee(weight, zone):
        rate = dict(abroad=7, island=5, moon=900).get(zone, 1)
        return rate * weight
"""
SCALE = '''
    def {name}(size):
        """Scaled, and never below 3."""
        scaled = size * {factor}
        if scaled < 3:
            return 3
        return scaled
'''
# It has no value to vary, so no check is derived, and each task has the same tests.
SCALES = """
    import sys
    from scales_{name} import {name}
    from table_{name} import SIZES, SCALED

    def test_{name}(): assert list(map({name}, SIZES)) == SCALED
"""
UNWATCHED = """
    def test_unwatched(): assert third(1) == 7 and sys.getprofile() is None

    def test_only_in_company():
        assert third(1) == 7 and (sys.getprofile() is None or "test_first" in sys.modules)
"""


def evidence(task, name):
    return (task.folder / "evidence" / f"{name}.log").read_bytes()


def fee_task(folder, idle_tests):
    scenario = Scenario(folder)
    scenario.commit("start", "Start", {"fees.py": OLD_FEE, "test_far.py": FAR.format(idle_tests)})
    scenario.commit(
        "fee", "Charge 3 more at home", {"fees.py": FEE.format("+ 3"), "test_it.py": NEAR}
    )
    return scenario.run(validate={"mutants": 30, "min_strength": 0}).task("fee")


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return fee_task(tmp_path_factory.mktemp("small"), 1)


def test_mutants_fare_the_same_in_a_large_suite(small, tmp_path):
    large = fee_task(tmp_path, 500)
    assert evidence(large, "strong-joint")
    assert not (small.folder / "evidence/strong-joint.log").exists()
    survivors = set(large.record["sample"]["survivors"])
    assert survivors == set(small.record["sample"]["survivors"])
    lines = {survivor.split(":")[1] for survivor in survivors}
    assert "7" in lines
    assert lines.isdisjoint({"3", "5"})


def test_a_commits_verifier_is_tried_at_another_date(small):
    assert evidence(small, "verifier_integrity") == evidence(small, "deterministic-elsewhere")
    assert b"PASS: " in evidence(small, "verifier_integrity")


def test_the_base_trees_tasks_share_a_run_unless_their_own_targets_mind(tmp_path):
    scenario, files = Scenario(tmp_path), {}
    for name, factor in (("first", 2), ("second", 5), ("third", 7)):
        files[f"scales_{name}.py"] = SCALE.format(name=name, factor=factor)
        files[f"test_{name}.py"] = SCALES.format(name=name)
        files[f"table_{name}.py"] = f"SIZES, SCALED = (0, 4), [3, {4 * factor}]"
    files["test_third.py"] += UNWATCHED
    scenario.commit("start", "Start", files)
    scenario.run(mine={"sources": ["excision"]}, validate={"mutants": 0, **SMALL})
    first, second, third = map(scenario.task, ("first", "second", "third"))
    assert evidence(first, "verifier_integrity") == evidence(second, "verifier_integrity")
    assert "test_unwatched" in first.kept
    originals = {name.partition("_derived_")[0] for name in third.aside}
    assert originals == {"test_unwatched", "test_only_in_company"}
    assert set(third.aside.values()) == {"it does not pass under the verifier"}
    assert scenario.cli("verify", scenario.output).status == 0
