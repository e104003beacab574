"""The restore rule, and that a test run removes just what the rule says."""

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from stress_stack.runners.request import Request
from stress_stack.runners.restore import BYTECODE, RestoreRule
from stress_stack.runners.workspace import Workspace

RESTORE = {
    "folders": ["tests", "a/b"],
    "names": ["conftest.py"],
    "settings_names": ["*.ini"],
    "settings_folders": ["", "a", "members/*"],
}
folders = st.lists(st.sampled_from(["tests", "a", "b", "members", "__pycache__"]), max_size=3)
names = st.sampled_from(["code.py", "code.pyc", "conftest.py", "x.ini"])
paths = st.builds(lambda folders, name: "/".join([*folders, name]), folders, names)


@pytest.mark.parametrize(
    ("path", "covering"),
    [
        ("tests/unit/conftest.py", "tests"),
        ("a/b/code.py", "a/b"),
        ("b/tests/code.py", None),
        ("b/b/conftest.py", "b/b/conftest.py"),
        ("x.ini", "x.ini"),
        ("x.ini/inside", "x.ini"),
        ("a/x.ini", "a/x.ini"),
        ("b/x.ini", None),
        ("members/x.ini", None),
        ("members/b/x.ini", "members/b/x.ini"),
        ("members/b/b/x.ini", None),
    ],
)
def test_the_outermost_removed_place_is_named(path, covering):
    assert RestoreRule(**RESTORE).covering(path) == covering


def test_an_empty_rule_covers_nothing():
    assert RestoreRule().covering("tests/conftest.py") is None


@given(st.sets(paths, max_size=8))
@example({"members/b/x.ini", "members/b/b/x.ini"})
def test_a_run_removes_what_the_rule_covers_and_nothing_else(tmp_path_factory, paths):
    tree = tmp_path_factory.mktemp("tree")
    for path in paths:
        (tree / path).parent.mkdir(parents=True, exist_ok=True)
        (tree / path).touch()

    workspace = Workspace(str(tree), Request({"restore": RESTORE}))

    rule = RestoreRule(**RESTORE | {"names": [*RESTORE["names"], *BYTECODE]})
    left = {path for path in paths if (tree / path).exists()}
    assert left == {path for path in paths if not rule.covering(path)}
    assert sorted(workspace.lookalikes) == sorted(f"{tree}/{p}" for p in left if p.endswith(".ini"))
