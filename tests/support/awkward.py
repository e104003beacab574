"""A repository whose one task has all that an export could mangle or give away."""

from stress_stack.store.locks import hold
from support.product import cli, shared_folder
from support.repos import Repo, write

ANSWER_MARKER = "marker_in_the_answer"
TEST_MARKER = "marker_in_the_hidden_test"
NAMES = (
    *("a b", "a  b", "a - b", "a[b", "a]b", "a::b", "é", "a\nb", "a\\nb", "a\rb", "a\u2028b"),
    ">>>>> End Test Output",
)
FIXED = f"""\
def clamp(value, low, high):
    # {ANSWER_MARKER}
    if value < low:
        return low
    return min(value, high)
"""
BROKEN = "def clamp(value, low, high):\n    return min(value, high)\n"
_OLD_TESTS = """\
import os

import pytest

from gauge import clamp


def test_upper_bound():
    assert [clamp(n, 1, 5) for n in (3, 5, 9)] == [3, 5, 5]


@pytest.mark.skipif(os.getuid() == 0, reason="root can read anything")
def test_as_an_ordinary_user():
    assert clamp(os.getuid(), 0, 10**6) == 10001
"""
_NEW_TESTS = f"""\
import pytest

from gauge import clamp

NAMES = {NAMES!r}


@pytest.mark.parametrize("value", range(-len(NAMES), 0), ids=NAMES)
def test_lower_bound(value):
    # {TEST_MARKER}
    assert clamp(value, 1, 5) == 1
"""
_PROJECT = """
    [project]
    name = "gauge"
    version = "1.0"

    [tool.setuptools]
    packages = ["gauge"]

    [tool.pytest.ini_options]
    disable_test_id_escaping_and_forfeit_all_rights_to_community_support = true
"""
# The tests are of what becomes of the task, so it is validated as cheaply as it can be.
_SPEC = """
    version: 1
    stages:
      mine:
        sources: [history]
      validate:
        repeats: 1
        mutants: 1
      index:
        enabled: false
    quotas:
      total: 1
"""


def awkward_output(scratch):
    repo = Repo(scratch / "gauge")
    write(repo.root, {".git/info/attributes": "* -text -ident\n"})
    first = {
        "pyproject.toml": _PROJECT,
        ".gitignore": "*.log\n",
        ".gitattributes": "*.txt text eol=crlf ident\ndata/* export-ignore\n",
        ".dockerignore": "data\n",
        "gauge/__init__.py": BROKEN,
        "tests/test_upper.py": _OLD_TESTS,
        "data/dos.txt": b"one\r\ntwo\r\n",
        "data/unix.txt": b"$Id$\nno final newline",
        "data/latin [1].txt": b"caf\xe9\n",
        'data/"é"\n.png': b"\x89PNG\r\n\x1a\n\0\1",
        "data/old.log": b"ignored, yet tracked\n",
        "data/tool": b"#!/bin/sh\n",
    }
    write(repo.root, first)
    (repo.root / "data/outside").symlink_to("/usr/share")
    repo.git("add", "--force", ".")
    repo.commit("Add clamp")
    second = {
        "gauge/__init__.py": FIXED,
        "tests/test_lower.py": _NEW_TESTS,
        "data/dos.txt": b"one\r\ntwo\r\nthree\r\n",
        "data/unix.txt": b"$Id$\nstill no final newline",
        "data/latin [1].txt": b"caf\xe9 cr\xe8me\n",
        'data/"é"\n.png': b"\x89PNG\r\n\x1a\n\0\2",
        "data/new.log": b"ignored, yet part of the change\n",
    }
    write(repo.root, second)
    (repo.root / "data/tool").chmod(0o755)
    (repo.root / "data/inside").symlink_to("../gauge")
    repo.git("add", "--force", ".")
    repo.commit(
        "Make clamp respect its lower bound\n\nA value below the range came back as it was."
    )
    repo.git("tag", "v1.0")
    write(scratch, {"stress.yaml": _SPEC})
    with hold(shared_folder() / "awkward.lock"):
        cli("run", repo.root, "-o", scratch / "output", "--skip", "hygiene,testgen", cwd=scratch)
    return scratch / "output"
