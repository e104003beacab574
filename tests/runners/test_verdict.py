"""The verdict rules, on plain data."""

import os

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from stress_stack.runners import verdict
from stress_stack.runners.verdict import TaskRules, UnresolvedError

targets = st.lists(st.sampled_from(["..", ".", "a", "b", "d", "x"]), min_size=1, max_size=4)


def report(**outcomes):
    return {"results": [{"id": test, "outcome": outcome} for test, outcome in outcomes.items()]}


@settings(max_examples=300)
@given(st.dictionaries(st.sampled_from(["a", "b", "d/a", "d/b"]), targets.map("/".join)))
@example({"a": "/etc", "b": "a"})
@example({"d/a": "..", "b": "d/a/.."})
def test_links_are_followed_as_the_kernel_does(tmp_path_factory, links):
    tree = tmp_path_factory.mktemp("links").resolve() / "tree"
    (tree / "d").mkdir(parents=True)
    for path, target in links.items():
        os.symlink(target, tree / path)  # noqa: PTH211 (Path would tidy the target)
    for path in links:
        outside = verdict.leads_outside(links, path)
        if (tree / path).exists():
            assert outside != (tree / path).resolve().is_relative_to(tree)


def test_only_a_new_folder_can_be_a_tools():
    given = ["src/lib.rs", "data/input"]
    made = ["target/CACHEDIR.TAG", "target/debug/a", "src/node_modules/b/index.js"]
    own = [*given, "src/target/mod.rs", "data/CACHEDIR.TAG"]
    found = verdict.made_folders(own + made, given, ["*/CACHEDIR.TAG", "node_modules/*"])
    assert found == ["src/node_modules", "target"]


def test_only_the_changes_that_the_verifier_undoes_are_named():
    tests = [f"tests/{name}.py" for name in ("same", "as_laid", "edited", "deleted")]
    restore = {"folders": ["tests", "new"], "settings_names": ["*.ini"], "settings_folders": [""]}
    built = {"version.py": "built", "as_built.py": "built"}
    rules = TaskRules(dict.fromkeys(tests, "old"), dict.fromkeys(tests, "new"), built, restore, ())
    solved = dict(zip(tests, ("old", "new", "mine"), strict=False)) | {"as_built.py": "built"}
    solved |= dict.fromkeys(("x.ini", "data/x.ini", "code.py", "new/a", "new/b", "version.py"), "")
    restored = ("new", "tests/deleted.py", "tests/edited.py", "x.ini")
    assert verdict.overridden(rules, solved) == {
        **dict.fromkeys(restored, verdict.RESTORED),
        "version.py": verdict.BUILT,
    }


@pytest.mark.parametrize(
    ("path", "target", "reason"),
    [
        ("n" * 256, None, "too long"),
        ("d/" * 100 + "x", None, "too long"),
        ("/".join(["n" * 250] * 9), None, "too long"),
        ("link", "", "no possible link"),
        ("link", "a\0b", "no possible link"),
        ("link", "..", "leaves the tree"),
    ],
    ids=["name", "depth", "path", "empty link", "link with a NUL", "link to outside"],
)
def test_an_unfit_path_or_link_is_refused_unless_the_input_has_it(path, target, reason):
    links = {} if target is None else {path: target}
    with pytest.raises(UnresolvedError, match=reason):
        verdict.check_changes({}, {path: "id"}, links)
    verdict.check_changes({path: "id"}, {path: "id", "code.py": "id"}, links)


def test_an_unchanged_tree_is_refused_unless_that_is_allowed():
    tree = {"code.py": "id"}
    with pytest.raises(UnresolvedError, match="is empty"):
        verdict.check_changes(tree, tree, {})
    verdict.check_changes(tree, tree, {}, may_be_empty=True)


def test_left_out_lines_are_read_back():
    patch = verdict.left_out_lines(["a b", "c\nd", "\udcff"]) + b"diff\n+Left out: text\n"
    assert verdict.split_left_out(patch) == (["a b", "c d", "\udcff"], b"diff\n+Left out: text\n")


def test_a_failure_costs_only_its_own_test():
    judged = verdict.judge(["a", "b"], ["c"], report(a="passed", b="skipped"), accepted=False)
    assert (judged.resolved, judged.credited) == (False, {"a"})
    assert judged.reason == (
        "1 of 2 target tests did not pass: b (skipped); 1 of 1 other tests broke: c (absent)"
    )


@pytest.mark.parametrize(
    ("more", "accepted", "reason", "credited"),
    [
        ({}, True, "every required test passed: 1 target test and 0 others", {"a"}),
        ({}, False, "the verifier refused the run", set()),
        ({"tampering": ["a hook"]}, True, "the test run was tampered with: a hook", set()),
    ],
)
def test_passes_count_only_in_a_run_that_is_believed(more, accepted, reason, credited):
    judged = verdict.judge(["a"], [], report(a="passed") | more, accepted)
    assert (judged.resolved, judged.reason, judged.credited) == (bool(credited), reason, credited)
    assert judged.score == len(credited)


def judged_with(targets, others, accepted=False, **more):
    """Each of `targets` and `others` is how many of them passed, and of how many."""
    groups, outcomes = [], {}
    for kind, (passed, count) in {"target": targets, "other": others}.items():
        groups.append([f"{kind}{number}" for number in range(count)])
        outcomes |= dict.fromkeys(groups[-1][passed:], "failed")
        outcomes |= dict.fromkeys(groups[-1][:passed], "passed")
    return verdict.judge(*groups, report(**outcomes, unrequired="passed") | more, accepted)


@pytest.mark.parametrize(
    ("targets", "others", "score"),
    [
        ((3, 4), (10, 10), 0.75),
        ((3, 4), (0, 0), 0.75),
        ((3, 4), (8, 10), 0.6),
        ((4, 4), (9, 10), 0.9),
        ((0, 4), (10, 10), 0),
        ((4, 4), (0, 10), 0),
        ((1, 1), (19_999, 20_000), 0.99995),
    ],
)
def test_the_score_is_the_share_of_targets_times_the_share_of_the_others(targets, others, score):
    assert judged_with(targets, others).score == score


def test_tampering_forfeits_the_score_of_a_partial_solution():
    assert judged_with((3, 4), (10, 10), tampering=["a hook"]).score == 0


shares = st.integers(0, 3).flatmap(lambda count: st.tuples(st.integers(0, count), st.just(count)))


@given(shares, shares, st.booleans(), st.sampled_from([[], ["a hook"]]))
@example((0, 0), (0, 0), False, [])
def test_the_score_is_1_exactly_if_the_solution_is_resolved(targets, others, accepted, tampering):
    judged = judged_with(targets, others, accepted, tampering=tampering)
    assert 0 <= judged.score <= 1
    assert (judged.score == 1) == judged.resolved
