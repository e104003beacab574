import os
from dataclasses import dataclass

import pytest

from stress_stack.engine.context import recall
from stress_stack.engine.planner import Finished
from stress_stack.pipeline.apply import apply
from stress_stack.pipeline.compiler import compile_spec
from stress_stack.spec.loader import load_spec
from support.github import SLUG, serving
from support.repos import Repo, write


@pytest.fixture(autouse=True)
def github(monkeypatch):
    """Whatever a test does, no request can leave for the real one, nor carry a real token."""
    for name in list(os.environ):
        if name.startswith(("GH_", "GITHUB_")):
            monkeypatch.delenv(name)
    with serving() as server:
        for name, value in server.variables.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server


@dataclass(frozen=True)
class Ingested:
    pulls: dict
    notes: str
    ran: int


class Shop(Repo):
    def __init__(self, root):
        super().__init__(root)
        self.git("remote", "add", "origin", f"git@github.com:{SLUG}.git")
        self.change("Start", "2025-12-01")
        self.configure()

    def change(self, message, day="2026-01-20"):
        return self.commit(message, {"shop.py": f"NOTE = {message!r}\n"}, day)

    def merge(self, number, authored):
        self.git("switch", "--quiet", "--create", f"topic-{number}")
        self.change(f"Work for {number}", authored)
        self.git("switch", "--quiet", "main")
        message = f"Merge pull request #{number} from acme/topic"
        self.git("merge", "--quiet", "--no-ff", "-m", message, f"topic-{number}", date="2026-01-20")
        return self.git("rev-parse", "HEAD").strip()

    def configure(self, settings="", name="stress.yaml"):
        stages = f"stages:\n  ingest: {{{settings}}}\n" if settings else ""
        write(self.root, {name: f"version: 1\nsandbox: {{backend: bubblewrap}}\n{stages}"})

    def ingest(self, force=()):
        spec = load_spec(folder=self.root)
        applied = apply(spec, stages=["ingest"], force=force)
        compilation = compile_spec(spec, ["ingest"])
        store = compilation.target.store
        history = recall(store, compilation.nodes[0].step(Finished()))
        return Ingested(history.pulls(store.objects), " ".join(applied.notes), applied.steps.ran)


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path / "shop")
