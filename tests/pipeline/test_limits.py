"""A run that hit a limit is tried again, and nothing that rests on it is cached."""

from contextlib import closing
from dataclasses import dataclass, replace

import pytest

from stress_stack.domain.errors import BuildError
from stress_stack.engine.context import Context, Session
from stress_stack.engine.events import Watcher
from stress_stack.engine.step import Step
from stress_stack.sandbox import process_setup
from stress_stack.sandbox.bubblewrap.backend import Bubblewrap
from stress_stack.sandbox.process import Limits, Recipe
from stress_stack.sandbox.protocol import SandboxSettings
from stress_stack.store.store import Store
from stress_stack.store.trees import Tree
from stress_stack.tasks.gates.sandbox_runs import ListSources
from support.dask_cluster import DaskCluster
from support.mishaps import afresh
from support.parcels import ANSWER, Parcels
from support.repos import Repo
from support.sandboxes import Rig

STALLING = """
    import os

    def test_stalling():
        while os.path.exists("stall"):
            pass
"""


class Machine:
    """Slow when told to be. The runs are real, and their keys know nothing of it."""

    def __init__(self, monkeypatch):
        self.stalls = self.freezes = lambda tree: False
        run = Bubblewrap.run

        def slowly(sandbox, process, *more):
            tree, seconds = Tree(sandbox._objects, process.tree), 900
            if process.description == "run tests":
                seconds *= not self.freezes(tree)
                tree = tree.edit({"stall": b""}) if self.stalls(tree) else tree
            limits = replace(process.limits, seconds=seconds)
            return run(sandbox, replace(process, tree=tree.digest, limits=limits), *more)

        monkeypatch.setattr(Bubblewrap, "run", slowly)


@pytest.fixture
def machine(monkeypatch):
    return Machine(monkeypatch)


@pytest.fixture
def parcels(tmp_path):
    parcels = Parcels(tmp_path)
    Repo(tmp_path / "project").commit("Add a test", {"tests/test_stalling.py": STALLING})
    afresh(parcels, sandbox={"backend": "bubblewrap", "timeout": "45s"})
    return parcels


def is_cut(tree):
    return ANSWER.encode() not in tree["parcels/prices.py"]


def to_run(parcels):
    steps = parcels.cli("plan").json["steps"]
    return {step["id"]: step["reason"] for step in steps if step["action"] == "run"}


def test_a_base_run_that_timed_out_is_tried_again(parcels, machine):
    machine.freezes = lambda _: True
    assert "timed out" in parcels.cli("container", status=2).json["error"]

    machine.freezes, machine.stalls = machine.stalls, machine.freezes
    notes = " ".join(parcels.cli("container").json["notes"])
    assert "they already fail: tests/test_stalling.py::test_stalling" in notes
    assert "In deps, tests/test_stalling.py::test_stalling timed out" in notes
    assert "test_stalling timed out" in to_run(parcels)["deps"]
    assert parcels.cli("container").json["steps"] == {"ran": 1, "cached": 1, "failed": 0}

    machine.stalls = machine.freezes
    assert "test_stalling" not in " ".join(parcels.cli("container").json["notes"])
    assert parcels.cli("container").json["steps"]["ran"] == 0


def test_a_run_that_timed_out_on_a_worker_is_not_cached(parcels):
    Repo(parcels.folder / "project").commit("Hang", {"stall": ""})
    with DaskCluster(parcels.folder / "dask") as cluster:
        cluster.add("one")
        sandbox = {"backend": "bubblewrap", "timeout": "45s"}
        afresh(parcels, sandbox=sandbox, cluster={"scheduler": cluster.address})
        for _ in range(2):
            deps = parcels.cli("deps", "--trust").json
            assert deps["steps"]["ran"] == 1
            assert "test_stalling timed out" in " ".join(deps["notes"])


def test_a_base_run_in_which_nothing_passed_is_tried_again(parcels, machine):
    needs_a_program = "import os\nassert not os.path.exists('stall')\n"
    Repo(parcels.folder / "project").commit("Need more", {"parcels/__init__.py": needs_a_program})
    Repo(parcels.folder / "project").commit("Drop a test", {"tests/test_stalling.py": ""})
    machine.stalls = lambda _: True
    assert "None of the repository's" in parcels.cli("container", status=2).json["error"]
    machine.stalls = machine.freezes
    assert parcels.cli("container").json["steps"]["ran"] == 1


def test_a_verdict_on_a_run_that_timed_out_is_not_cached_but_one_on_a_looping_stub_is(
    parcels, machine
):
    machine.freezes = is_cut
    first = parcels.cli("apply", status=1).json
    assert first["tasks"] == 1
    assert "In validate, a sandbox timed out" in " ".join(first["notes"])

    machine.freezes, machine.stalls = machine.stalls, is_cut
    assert parcels.cli("apply").json["tasks"] == 2
    assert parcels.cli("apply").json["steps"]["ran"] == 0


@dataclass(frozen=True)
class Installs(Step[bool]):
    """As for an old commit, a failure to build is a result."""

    kind = "installs"
    recipe: Recipe

    def run(self, context):
        try:
            context.build(self.recipe)
        except BuildError:
            return False
        return True


def test_a_sandbox_with_no_source_file_of_the_language_is_no_error(tmp_path):
    """So it is for a crate with no dependencies."""
    rig = Rig.open(tmp_path / "rig", SandboxSettings("bubblewrap"))
    with closing(Store(tmp_path / "store")) as store:
        store.objects = rig.objects
        context = Context(Session(store, rig.sandbox, None, None, 1, Watcher()), "", "")
        listed = context.get(ListSources(rig.recipe, (".unheard-of",), Limits()))
        assert context.objects.get(listed) == b"/tmp/control.unheard-of\0"


def test_an_install_that_was_stopped_is_no_result_but_one_that_failed_is(tmp_path, monkeypatch):
    rig = Rig.open(tmp_path / "rig", SandboxSettings("bubblewrap"))
    failing, slow = (Installs(rig.installing(text).recipe) for text in ("false", "sleep 600"))
    with closing(Store(tmp_path / "store")) as store:
        context = Context(Session(store, rig.sandbox, None, None, 1, Watcher()), "", "")
        assert context.get(failing) is False
        monkeypatch.setattr(process_setup, "BUILD_LIMITS", Limits(seconds=0))
        assert context.get(slow) is False
        assert (context.peek(failing), context.peek(slow)) == (False, None)
