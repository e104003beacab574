"""The Python linter on small trees, with the real ruff and no sandbox."""

import subprocess
import sys
import textwrap

import pytest

from stress_stack.backends.linter import LintContext, UnsupportedError
from stress_stack.backends.python import LANGUAGE as PYTHON
from stress_stack.store.objects import Objects
from stress_stack.store.trees import Entry, Mode, Tree

LONG_CALL = "value = max(1111111111, 2222222222, 3333333333, 4444444444, 5555555555, 6666666666, 7777777777)\n"  # noqa: E501


@pytest.fixture
def tree_of(tmp_path):
    objects = Objects(tmp_path / "objects.git")

    def make(files):
        texts = {"pkg/__init__.py": "", **files}
        return Tree.of(objects, {p: textwrap.dedent(t).lstrip().encode() for p, t in texts.items()})

    return make


def subject_of(tree):
    layout = PYTHON.build_tool.layout(tree)
    return LintContext(layout, PYTHON.build_tool.detect(tree, layout), "3.12.1")


def tidied(tree):
    proposal = PYTHON.linter.propose(tree, subject_of(tree), shell=None)
    return tree.edit({path: found[0].content for path, found in proposal.revisions.items()})


def test_unused_imports_go_but_no_export_does(tree_of):
    tree = tidied(
        tree_of(
            {
                "pkg/__init__.py": "import json\n",
                "pkg/core.py": "import os\n\nthing = 1\n",
                "pkg/api.py": "from pkg.core import thing\n",
                "pkg/paths.py": "from os.path import join\n",
                "pkg/user.py": "from pkg.paths import join\n\nprint(join)\n",
                "tests/test_it.py": "import pkg\n\n\ndef test_it():\n    assert True\n",
            }
        )
    )

    assert tree["pkg/core.py"] == b"thing = 1\n"
    assert b"import pkg" not in tree["tests/test_it.py"]
    assert tree["pkg/__init__.py"] == b"import json\n"
    assert tree["pkg/api.py"] == b"from pkg.core import thing\n"
    assert tree["pkg/paths.py"] == b"from os.path import join\n"


@pytest.mark.parametrize(
    "settings",
    [
        {"ruff.toml": "line-length = 120\n[format]\nquote-style = 'single'"},
        {".ruff.toml": "line-length = 120\n[format]\nquote-style = 'single'"},
        {"pyproject.toml": "[tool.ruff]\nline-length = 120\nformat.quote-style = 'single'"},
        {"pyproject.toml": "[tool.black]\nline-length = 120\nskip-string-normalization = true"},
        {"setup.cfg": "[flake8]\nmax-line-length = 120\ninline-quotes = single"},
    ],
)
def test_the_repository_s_own_style_is_kept(tree_of, settings):
    code = {"pkg/core.py": f"name = 'a'\n{LONG_CALL}"}

    assert tidied(tree_of(code | settings))["pkg/core.py"].decode() == code["pkg/core.py"]
    assert tidied(tree_of(code))["pkg/core.py"].startswith(b'name = "a"\nvalue = max(\n')


def test_flake8_s_per_file_ignores_are_followed(tree_of):
    settings = "[flake8]\nper-file-ignores =\n    pkg/a.py:F401,WPS110\n"
    tree = tidied(
        tree_of({".flake8": settings, "pkg/a.py": "import os\n", "pkg/b.py": "import os\n"})
    )

    assert (tree["pkg/a.py"], tree["pkg/b.py"]) == (b"import os\n", b"")


def test_no_fix_needs_a_newer_python_than_the_project_supports(tree_of):
    def fixed(oldest):
        code = "from typing import List\n\nnames: List[str] = []\n"
        setup = f"from setuptools import setup\n\nsetup(name='pkg', python_requires='>={oldest}')\n"
        return tidied(tree_of({"setup.py": setup, "pkg/core.py": code}))["pkg/core.py"]

    assert b"List[str]" in fixed("3.8")
    assert b"list[str]" in fixed("3.10")


def test_settings_can_ask_for_neither_unsafe_fixes_nor_a_cache(tree_of, tmp_path):
    settings = f"unsafe-fixes = true\ncache-dir = '{tmp_path}/cache'\nlint.select = ['E711']"
    code = "same = print == None\n"

    assert tidied(tree_of({"ruff.toml": settings, "pkg/a.py": code}))["pkg/a.py"].decode() == code
    assert not (tmp_path / "cache").exists()


@pytest.mark.parametrize(
    "setting", ["extend = '{}/ruff.toml'", "extend = '../../x.toml'", "src = ['$HOME']"]
)
def test_settings_that_lead_out_of_the_tree_are_refused(tree_of, tmp_path, setting):
    tree = tree_of({"pkg/ruff.toml": setting.format(tmp_path)})

    with pytest.raises(UnsupportedError, match=r"pkg/ruff.toml: .* leads out of the repository"):
        tidied(tree)


def test_a_link_is_not_followed(tree_of, tmp_path):
    outside = tmp_path / "outside.py"
    outside.write_text("x=1")
    tree = tree_of({})
    tree = tree.edit({"pkg/link.py": Entry(Mode.LINK, tree.objects.put(bytes(outside)))})

    assert tidied(tree).digest == tree.digest
    assert outside.read_text() == "x=1"


def test_a_sealed_tree_passes_plain_ruff_and_counts_what_it_hides(tree_of, tmp_path):
    untidy = "import os\nx=1\n"
    alone = dict.fromkeys(["pkg/_vendor/six.py", "tests/data/sample.py", "pkg/a_pb2.py"], untidy)
    alone["pkg/a_pb2.py"] = f"# DO NOT EDIT\n{untidy}"
    tree = tidied(
        tree_of(
            {
                **alone,
                ".ruff.toml": "lint.select = ['F']\nformat.exclude = ['table.py']",
                "pkg/table.py": "x=1\n",
                "pkg/[odd].py": "print(unknown)\n",
                "pkg/old.py": "print 'two'\n",
                "plugin/pyproject.toml": "[tool.ruff]\nlint.select = ['E711']",
                "plugin/code.py": "same = print == None\n",
                "tests/test_it.py": "def test_it():\n    assert True\n",
            }
        )
    )
    sealed = PYTHON.linter.seal(tree, subject_of(tree), shell=None)
    tree.edit(sealed.settings).write_to(tmp_path / "repo")

    assert {path: tree[path].decode() for path in alone} == alone
    assert {(finding.path, finding.rule) for finding in sealed.suppressed} == {
        ("pkg/[odd].py", "F821"),
        ("pkg/old.py", "invalid-syntax"),
        ("plugin/code.py", "E711"),
    }
    assert not sealed.remaining
    for command in (["check"], ["format", "--check"]):
        done = subprocess.run([sys.executable, "-m", "ruff", *command], cwd=tmp_path / "repo")
        assert done.returncode == 0
