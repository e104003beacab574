"""What befalls a run, and the next one. tests/long/test_mishaps.py has the slow cases."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from threading import Event

import pytest

from stress_stack.domain.errors import CorruptObjectError, StoreError
from stress_stack.engine.context import Context, Session
from stress_stack.engine.events import Watcher
from stress_stack.engine.step import Step
from stress_stack.pipeline import cache_pruning
from stress_stack.sandbox.process import Process
from stress_stack.sandbox.protocol import SandboxSettings
from stress_stack.spec.loader import load_spec
from stress_stack.store import repository
from stress_stack.store.patches import apply_patch, diff
from stress_stack.store.store import Store
from stress_stack.store.trees import Tree
from support.mishaps import Applying, afresh, fill, shipped, small_disk
from support.parcels import Parcels
from support.repos import Repo, write
from support.sandboxes import Rig

DAY = 86400


@pytest.fixture
def parcels(tmp_path):
    return Parcels(tmp_path)


def test_after_kills_and_ctrl_c_two_applies_at_once_end_with_the_same_tasks(parcels):
    parcels.run()
    earlier = shipped(parcels.output)
    afresh(parcels)
    for after, ending in (
        (None, signal.SIGKILL),
        ("deps", signal.SIGINT),
        ("mine", signal.SIGKILL),
    ):
        with Applying(parcels) as run:
            run.wait_for_sandbox(after)
            status = run.end(ending)
        if ending is signal.SIGINT:
            assert (status, "Interrupted" in run.said) == (130, True)
        assert shipped(parcels.output) == earlier
    with Applying(parcels, "--jobs", 4) as first:
        first.wait_for_sandbox()
        second = parcels.cli("apply", "--jobs", 4)
        assert first.end() == 0
    assert first.json["steps"]["ran"] > 0 == second.json["steps"]["ran"]
    assert shipped(parcels.output) == earlier


def test_a_full_disk_costs_no_earlier_output(parcels):
    with small_disk(parcels.folder / "disk", 8) as disk:
        parcels.spec(output="disk/output")
        parcels.run()
        earlier, ballast = shipped(disk / "output"), fill(disk)
        parcels.spec(output="disk/output", layout="compact")
        assert "No space left on device" in parcels.cli("apply", status=2).json["error"]
        assert shipped(disk / "output") == earlier
        ballast.unlink()
        assert parcels.cli("apply").json["tasks"] == len(earlier)


@dataclass(frozen=True)
class Report(Step[bool]):
    kind = "report"
    process: Process

    def run(self, context):
        return context.run(self.process).ok


def test_a_run_that_found_the_disk_full_is_no_verdict(tmp_path):
    with small_disk(tmp_path / "disk", 24) as disk, closing(Store(disk / "store")) as store:
        rig = Rig.open(tmp_path / "rig", SandboxSettings("bubblewrap"))
        step = Report(Process("fail", ("false",), rig.recipe, rig.tree({}).digest))
        context = Context(Session(store, rig.sandbox, None, None, 1, Watcher()), "", "")
        (disk / "ballast").write_bytes(bytes(20 * 2**20))
        with pytest.raises(StoreError, match="is full"):
            context.get(step)
        assert context.peek(step) is None


def test_a_damaged_blob_that_only_git_reads_is_no_fault_of_the_patch(tmp_path):
    objects = Store(tmp_path / "store").objects
    before = Tree.of(objects, {"file": b"old\n"})
    after = before.edit({"file": b"new\n"})
    patch = diff(before, after)
    objects.path(before.entries["file"].digest).write_bytes(b"rot")
    for work in (lambda: diff(before, after), lambda: apply_patch(before, patch)):
        with pytest.raises(CorruptObjectError):
            work()


def test_a_file_past_the_limit_is_refused_by_name_and_other_commits_are_read(tmp_path, monkeypatch):
    monkeypatch.setattr(repository, "MOST_FILE_BYTES", 2**20)
    repo = Repo(tmp_path / "repo")
    large = repo.commit("Add", {"data/huge.bin": bytes(3 * 2**20), "small": b"small"})
    small = repo.commit("Remove", {"data/huge.bin": None})
    with repository.Repository(repo.root, False).importer(Store(tmp_path / "s").objects) as tree_of:
        with pytest.raises(repository.FileTooLargeError, match=r"data/huge\.bin has 3 MiB"):
            tree_of(large)
        assert dict(tree_of(small)) == {"small": b"small"}


@pytest.fixture
def aged(tmp_path, monkeypatch):
    """A store of which all is 40 days old, with caches of its own beside it."""
    monkeypatch.setenv("STRESS_STACK_STORE", str(tmp_path / "store"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    with closing(Store(tmp_path)) as store:
        for name in ("kept", "stale"):
            tree = Tree.of(store.objects, {"deep/own": name.encode(), "common": b"common"})
            store.results.put(name.encode().hex(), tree.digest)
            write(store.sandboxes, {f"environments/{name.encode().hex():0<32}/seal": name})
    write(tmp_path, {"cache/stress-stack/downloads/wheel": "wheel", "store/notes.txt": "mine"})
    for path in tmp_path.rglob("*"):
        os.utime(path, (time.time() - 40 * DAY,) * 2)
    return store


def test_pruning_keeps_what_was_used_lately_and_all_that_it_needs(aged, tmp_path, parcels):
    own = {"STRESS_STACK_STORE": str(aged.root)}
    kept = aged.results.get(b"kept".hex())
    next(aged.sandboxes.glob(f"environments/{b'kept'.hex()}*/seal")).touch()

    def entries(*arguments):
        parts = parcels.cli("cache", *arguments, env=own).json["parts"]
        assert all(part["bytes"] > 0 for part in parts)
        return {part["kind"]: part["entries"] for part in parts}

    whole = {"results": 2, "objects": 8, "environments": 2, "downloads": 1}
    stale = {"results": 1, "objects": 4, "environments": 1, "downloads": 1}
    assert entries("prune", "--older-than", "41d") == {}
    assert entries("prune", "--dry-run") == stale
    assert entries() == whole
    assert entries("prune") == stale
    assert dict(Tree(aged.objects, kept)) == {"deep/own": b"kept", "common": b"common"}
    assert entries("prune", "--all") == {"results": 1, "objects": 4, "environments": 1}
    assert entries() == {}
    assert (aged.root / "notes.txt").exists()
    assert "duration" in parcels.cli("cache", "prune", "--older-than", "x", status=2).json["error"]


def test_pruning_waits_for_whoever_has_the_store_open(aged, tmp_path):
    class Listener(Watcher):
        waits = Event()

        def note(self, text):
            self.waits.set()

    with ThreadPoolExecutor(1) as pool:
        with closing(Store(tmp_path)) as used:
            pruning = pool.submit(
                cache_pruning.prune, load_spec(folder=tmp_path), 0, False, Listener()
            )
            assert Listener.waits.wait(60)
            assert len(list(used.results)) == 2
        pruning.result()
    assert list(aged.results) == []
