"""A checkout to dispatch in, with scripted harnesses and no way to reach a real agent."""

import json
import os
import shutil
from pathlib import Path

import pytest
import yaml

from stress_stack.agents.dispatch.dispatcher import dispatch
from stress_stack.agents.dispatch.routing import DispatchOrder
from stress_stack.spec.loader import load_spec
from support.product import cli
from support.repos import Repo

_TOOLS = ("git", "bwrap", "sh", "bash", "env", "setsid", "sleep", "echo", "cat", "grep", "head")
_TOOLS += ("touch", "rm", "ls")
_KEPT = ("LANG", "TMPDIR", "CI", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_NOSYSTEM")


def sh(script: str) -> dict:
    """A harness. `$1` is the model."""
    return {
        "command": ["sh", "-c", script, "harness"],
        "with_model": {"arguments": ["{model}"]},
    }


class AgentCheckout:
    """Leaves the test only a PATH of basic tools, a home of its own, and no key of the user's."""

    def __init__(self, folder: Path, patch: pytest.MonkeyPatch) -> None:
        self.folder, self.bin = folder, folder / "bin"
        for made in (self.bin, folder / "home", folder / "tmp"):
            made.mkdir()
        self._path = os.environ["PATH"]
        self.link(*_TOOLS)
        for name in set(os.environ) - {*_KEPT, "PYTEST_CURRENT_TEST"}:
            if not name.startswith(("PYTHON", "PEX_", "__PEX_")):
                patch.delenv(name)
        for name, place in (("PATH", "bin"), ("HOME", "home"), ("TMPDIR", "tmp")):
            patch.setenv(name, str(folder / place))
        patch.setattr("tempfile.tempdir", str(folder / "tmp"))
        self.repo = Repo(folder / "shop")
        self.root = self.repo.root
        files = {"AGENTS.md": "Be kind.\n", "auth/AGENTS.md": "Never log a token.\n"}
        files |= {"auth/login.py": "x = 1\n", "docs/AGENTS.md": "Be brief.\n", "docs/a.md": "A\n"}
        self.repo.commit("Start", files | {".gitignore": "*.log\nstress.local.yaml\n"})

    def link(self, *programs: str | Path) -> None:
        for program in programs:
            if found := shutil.which(program, path=self._path):
                (self.bin / Path(program).name).symlink_to(found)

    def spec(self, name: str = "stress.yaml", **keys) -> None:
        (self.root / name).write_text(yaml.safe_dump({"version": 1, **keys}, sort_keys=False))

    def load(self, trust: bool = True):
        return load_spec(folder=self.root, trust=trust)

    def send(self, role: str, brief: str = "Do it.", trust: bool = True, **order):
        return dispatch(self.load(trust), DispatchOrder(role, brief, **order))

    def cli(self, *arguments, status=0, cwd=None, **options):
        return cli(*arguments, cwd=cwd or self.root, status=status, store=None, **options)

    def index(self) -> list[dict]:
        path = self.root / ".stress_stack/runs/index.jsonl"
        return [json.loads(line) for line in path.read_text().splitlines()]

    def files_with(self, text: str) -> list[Path]:
        found = (
            path for path in self.folder.rglob("*") if path.is_file() and not path.is_symlink()
        )
        return [path for path in found if text.encode() in path.read_bytes()]
