"""The same steps on a Dask cluster."""

import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from stress_stack.pipeline.cluster.client import RemoteStep
from stress_stack.store import transfer
from stress_stack.store.objects import Objects, digest_of
from stress_stack.store.trees import Tree
from support.dask_cluster import DaskCluster
from support.mishaps import afresh, await_end, descendants, sandboxes_of, shipped, until
from support.parcels import Parcels

SECRET = "hunter2-of-the-caller"


def environments(store):
    return list(store.glob("sandboxes/environments/*/seal"))


def test_a_cluster_ships_the_same_tasks_though_a_worker_is_alien_and_one_is_lost(
    tmp_path, monkeypatch
):
    parcels = Parcels(tmp_path)
    parcels.run()
    local = shipped(parcels.output)
    sent, write = Counter(), RemoteStep.write

    def counting(remote, batch):
        sent.update((remote._address, digest_of(content, kind)) for kind, content in batch)
        write(remote, batch)

    monkeypatch.setattr(RemoteStep, "write", counting)
    with DaskCluster(tmp_path / "dask") as cluster, ThreadPoolExecutor(1) as pool:
        afresh(parcels, cluster={"scheduler": cluster.address})
        assert "is not trusted" in parcels.cli("apply", status=2).json["error"]
        cluster.add("alien")
        refusal = parcels.cli("apply", "--trust", status=2).json["error"]
        assert "No worker can do this run" in refusal
        assert "another toolchain" in refusal

        names = dict(zip(("one", "two"), cluster.add("one", "two"), strict=True))

        def kill_the_worker_in_use():
            until(lambda: (parcels.folder / "project/.stress_stack/tasks/candidates.json").exists())
            name = until(lambda: [n for n in names if sandboxes_of(cluster.processes[n].pid)])[0]
            built = {n for n in names if environments(cluster.store(n))}
            started = descendants(cluster.processes[name].pid)
            cluster.processes[name].kill()
            await_end(started)
            return name, built

        (parcels.folder / "project/.stress_stack/tasks/candidates.json").unlink()
        killing = pool.submit(kill_the_worker_in_use)
        secrets = {"OPENROUTER_API_KEY_SPARE": SECRET, "UV_INDEX_OURS_PASSWORD": SECRET}
        ran = parcels.cli("apply", "--trust", "--jobs", 1, env=secrets)
        lost, built = killing.result()

    assert shipped(parcels.output) == local
    assert f"Refused the worker {(tmp_path / 'dask/alien/address').read_text()}" in ran.err
    assert f"Lost the worker {names[lost]}" in ran.err
    assert built == {lost}, "steps stay with the worker that has their environment"
    assert [len(environments(cluster.store(n))) for n in ("alien", *names)] == [0, 1, 1]
    assert set(sent.values()) == {1}
    for name in names:
        objects = Objects(cluster.store(name) / "objects.git")
        assert not any(SECRET.encode() in objects.get(digest) for digest in objects)


def test_without_dask_the_extra_is_named(tmp_path, monkeypatch):
    parcels = Parcels(tmp_path)
    parcels.spec(cluster={"scheduler": "tcp://127.0.0.1:1"})
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "stress-stack[cluster]" in parcels.cli("apply", "--trust", status=2).json["cure"]


def test_a_copy_sends_only_what_is_lacking_and_never_a_tree_before_its_content(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(transfer, "_BATCH_OBJECTS", 2)
    here, there = Objects(tmp_path / "here"), Objects(tmp_path / "there")
    twice = Tree.of(here, {"deep/file": b"x" * 1000})
    tree = Tree.of(here, {"a": twice, "b/c/d": twice, **{f"f{n}": b"%d" % n for n in range(5)}})

    class Strict(transfer.LocalObjects):
        def write(self, batch):
            for kind, content in batch:
                digest = there.put(content, kind)
                assert kind == "blob" or dict(Tree(there, digest))

    assert transfer.copy(transfer.LocalObjects(here), Strict(there), [tree.digest]) > 1000
    edited = tree.edit({"f0": b"new"})
    assert transfer.copy(transfer.LocalObjects(here), Strict(there), [edited.digest]) < 1000
    assert dict(Tree(there, edited.digest)) == dict(edited)
