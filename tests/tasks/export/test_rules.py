"""The rules that travel with an export, held to those that they stand in for."""

import os
import re

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from stress_stack.domain.files import Restore
from stress_stack.store.objects import digest_of
from stress_stack.store.values import plain
from stress_stack.tasks.export.judging import label
from stress_stack.tasks.export.scripts import collect, referee
from stress_stack.tasks.export.scripts.referee import leads_outside

ids = st.lists(st.sampled_from([*'a "\\n\n\r\t\x85\u2028\udcffé[', ">>>>>"])).map("".join)
targets = st.lists(st.sampled_from(["..", ".", "a", "b", "d", "x"]), min_size=1, max_size=4)


@given(ids)
@example("")
def test_a_label_survives_the_log_parser(test):
    line = f"[PASSED] {label(test)}".encode().decode()
    assert line.splitlines() == [line] and ">>>>>" not in line
    assert re.match(r"^\[PASSED\]\s(.+)$", line.strip())[1] == label(test)


@given(ids)
def test_an_id_that_looks_like_a_label_gets_another(test):
    assert label(test) == test or label(label(test)) != label(test)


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
        outside = leads_outside(links, path)
        if (tree / path).exists():
            assert outside != (tree / path).resolve().is_relative_to(tree)


def test_only_a_virtual_environments_links_to_outside_are_dropped(tmp_path, monkeypatch):
    monkeypatch.setattr(referee, "TREE", tmp_path)
    (tmp_path / "env/bin").mkdir(parents=True)
    (tmp_path / "env/bin/python").symlink_to("/usr/bin/python3")
    with pytest.raises(referee.UnresolvedError, match="leaves the tree"):
        referee._refuse_links({}, ["*/pyvenv.cfg"])
    (tmp_path / "env/pyvenv.cfg").touch()
    referee._refuse_links({}, ["*/pyvenv.cfg"])
    assert not (tmp_path / "env/bin/python").is_symlink()


def test_a_new_build_folder_is_no_part_of_the_collected_solution():
    given = [b"src/lib.rs", b"data/input"]
    made = {b"target/CACHEDIR.TAG", b"target/debug/a", b"src/node_modules/b/index.js"}
    own = {*given, b"src/target/mod.rs", b"data/CACHEDIR.TAG"}
    assert collect._without_made(own | made, given, ["*/CACHEDIR.TAG", "node_modules/*"]) == own


RESTORE = Restore(("tests", "a/b"), ("conftest.py",), ("*.ini",), ("", "a", "members/*"))
names = st.sampled_from(["tests", "a", "b", "members", "conftest.py", "x.ini"])


@given(st.lists(names, min_size=1, max_size=4).map("/".join))
@example("members/b/x.ini")
@example("members/b/b/x.ini")
def test_the_referee_and_grade_agree_on_what_is_restored(path):
    assert referee.covering(plain(RESTORE), path) == RESTORE.covering(path)


def test_the_referee_names_only_the_changes_that_the_verifier_undoes(tmp_path, monkeypatch):
    monkeypatch.setattr(referee, "TREE", tmp_path)
    old, new = digest_of(b"old"), digest_of(b"new")
    tests = [f"tests/{name}.py" for name in ("same", "as_laid", "edited", "deleted")]
    rules = {"given": dict.fromkeys(tests, old), "laid": dict.fromkeys(tests, new)}
    files = dict(zip(tests, ("old", "new", "mine"), strict=False))
    for path, text in (files | {"x.ini": "", "data/x.ini": "", "code.py": ""}).items():
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).write_text(text)
    found = referee.overridden({**rules, "restore": plain(RESTORE)})
    assert found == ["tests/deleted.py", "tests/edited.py", "x.ini"]


def test_the_collector_names_a_folder_that_it_leaves_out_once():
    left = {b"target/debug/a", b"target/b", b"src/x.log", b"y.log"}
    assert collect._outermost(left, {b"src/lib.rs"}) == [b"src/x.log", b"target", b"y.log"]
