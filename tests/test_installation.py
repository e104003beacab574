"""Installed far from the checkout, the product still has all that it needs."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

from support.repos import Repo

ROOT = Path(__file__).parents[1]
PROJECT = {
    "words.py": '''
        def initials(name):
            """The first letter of each word, in capitals."""
            letters = []
            for word in name.split():
                letters.append(word[0].upper())
            return "".join(letters)
    ''',
    "tests/test_words.py": """
        from words import initials

        def test_initials():
            assert initials("big red bus") == "BRB"
    """,
}
SPEC = """
    version: 1
    stages:
      mine: {where: lines >= 3}
      validate: {repeats: 2, mutants: 1}
    quotas: {total: 1}
"""


def wheel(_):
    """Pants puts its own beside the tests. Under plain pytest, run `./pants package ::` first."""
    (built,) = list(ROOT.glob("stress_stack-*.whl")) or (ROOT / "dist").glob("stress_stack-*.whl")
    return str(built)


def git_url(scratch):
    copy = Repo(scratch / "source")
    for folder in ("src", "grammars", "skills", ".claude-plugin"):
        shutil.copytree(ROOT / folder, copy.root / folder)
    for name in ("pyproject.toml", "README.md", "plugin.json"):
        shutil.copy(ROOT / name, copy.root)
    copy.commit("the checkout", {".gitignore": "__pycache__/\n"})
    return f"git+{copy.root.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_run_works_once_installed(tmp_path, source):
    venv = tmp_path / "venv"
    for arguments in (
        ["venv", "--no-project", "--python", sys.executable, venv],
        ["pip", "install", "-p", venv, "-c", ROOT / "requirements.lock", source(tmp_path)],
    ):
        subprocess.run([find_uv_bin(), "--quiet", *arguments], cwd=tmp_path, check=True)
    repo = Repo(tmp_path / "words")
    repo.commit("Add initials", PROJECT)
    repo.commit("Add a spec", {"stress.yaml": SPEC})
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    command = [venv / "bin/stress-stack", "run", repo.root, "--backend", "bubblewrap", "--json"]
    printed = subprocess.check_output(command, cwd=tmp_path, env=env)
    assert json.loads(printed)["task_ids"] == ["excision-words-initials"]
    assert repo.git("status", "--porcelain") == ""
    assert list(venv.glob("lib/*/site-packages/stress_stack/skills/*/SKILL.md"))
