"""The faults that take too long for every change."""

import json
import random
import signal
import subprocess
import time

import pytest

from support.dask_cluster import DaskCluster
from support.docker_daemon import IMAGE, daemon_on
from support.mishaps import (
    Applying,
    afresh,
    await_end,
    descendants,
    fill,
    sandboxes_of,
    shipped,
    small_disk,
    until,
)
from support.parcels import Parcels
from support.product import cli
from support.repos import Repo
from support.sandboxes import backend_ready, require

KILLS = 50
# Bounded, at many times the sandbox's caps, so that a broken cap fails a test and no machine.
HOSTILE = {
    "hangs": "time.sleep(3600)",
    "started too many processes": "[os.fork() or time.sleep(3600) for _ in range(400)]",
    "ran out of memory": "held = [b'x' * 2**24 for _ in range(96)]; time.sleep(3600)",
    "prints": "[os.write(1, b'x' * 2**24) for _ in range(256)]",
}


@pytest.fixture
def parcels(tmp_path):
    return Parcels(tmp_path)


@pytest.fixture
def earlier(parcels):
    parcels.run()
    return shipped(parcels.output)


def finish(parcels, *arguments, store=None):
    with Applying(parcels, *arguments, store=store) as run:
        assert run.end() == 0, run.said
    return run


def test_kills_at_random_moments(parcels, earlier):
    """Each round has an empty store, and is killed again and again until it gets through."""
    chance, kills, rounds = random.Random(9), 0, 0
    began = time.monotonic()
    finish(parcels, store=parcels.folder / "timed")
    whole = time.monotonic() - began
    while kills < KILLS:
        store = parcels.folder / f"store-{(rounds := rounds + 1)}"
        while True:
            with Applying(parcels, store=store) as run:
                moment = time.monotonic() + chance.uniform(0, whole / 3)
                until(lambda: time.monotonic() > moment or run.process.poll() is not None)  # noqa: B023
                status = run.end(signal.SIGKILL)
            assert shipped(parcels.output) == earlier
            if status != -signal.SIGKILL or (kills := kills + 1) == KILLS:
                break
        assert status in (0, -signal.SIGKILL), run.said
        finish(parcels, store=store)
        assert shipped(parcels.output) == earlier


def test_two_checkouts_share_an_empty_store_which_is_pruned_meanwhile(parcels, earlier, tmp_path):
    other, store = Parcels(tmp_path / "other"), tmp_path / "store"
    with Applying(parcels, store=store) as one, Applying(other, store=store) as two:
        for run in (one, two):
            run.wait_for(lambda run=run: "ingest" in run.said)
        own = {"XDG_CACHE_HOME": str(tmp_path / "cache")}
        pruning = cli("cache", "prune", "--all", "--json", cwd=tmp_path, store=store, env=own)
        assert (one.end(), two.end()) == (0, 0)
    assert "Waiting for the runs" in pruning.err
    assert {"results", "objects", "environments"} <= {p["kind"] for p in pruning.json["parts"]}
    assert shipped(parcels.output) == shipped(other.output) == earlier


def test_a_store_that_fills_up_and_then_rots(parcels, earlier):
    with small_disk(parcels.folder / "disk", 400) as disk:
        store = disk / "store"
        with Applying(parcels, store=store) as run:
            run.wait_for_sandbox("mine")
            ballast = fill(disk)
            assert run.end() == 2
        assert "is full" in run.said or "No space left on device" in run.said
        assert shipped(parcels.output) == earlier
        ballast.unlink()
        finish(parcels, store=store)
        assert shipped(parcels.output) == earlier

        stored = sorted([*store.glob("objects.git/objects/??/*"), *store.glob("results/??/*")])
        for path in random.Random(9).sample(stored, len(stored) // 4):
            path.write_bytes(path.read_bytes()[:-3])
        (parcels.output / "tasks.json").unlink()
        assert "The store is damaged" in finish(parcels, store=store).said
        assert shipped(parcels.output) == earlier


@pytest.mark.parametrize("what", HOSTILE)
def test_a_hostile_test_is_named_and_stopped(parcels, earlier, what):
    test = f"import os, time\n\ndef test_hostile():\n    {HOSTILE[what]}\n"
    repo = Repo(parcels.folder / "project")
    repo.commit("Add a hostile test", {"tests/test_hostile.py": test})
    caps = {"backend": "bubblewrap", "memory": "256MiB", "processes": 32, "timeout": "3m"}
    parcels.spec(sandbox=caps)
    with Applying(parcels, "--jobs", 1) as run:
        started = set()
        until(
            lambda: started.update(descendants(run.process.pid)) or run.process.poll() is not None
        )
        status = run.end()
    await_end(started)
    assert status == 0, run.said
    assert "test_hostile" in " ".join(run.json["notes"])
    request = json.loads(next(parcels.output.glob("tasks/*/verifier/request.json")).read_text())
    assert request["patience"] == 12, "a solver's code is given the usual time"
    assert shipped(parcels.output).keys() == earlier.keys()


def test_the_docker_daemon_stops(parcels, monkeypatch):
    image = {"base_image": IMAGE}
    stages = {"container": image, "deps": {"toolchain": "3.11"}}
    parcels.spec(sandbox={"backend": "docker"}, stages=stages)
    parcels.cli("trust")
    store = parcels.folder / "store"
    with backend_ready("docker") as daemon:
        finish(parcels, store=store)
        earlier = shipped(parcels.output)
        with Applying(parcels, "--force", "validate", store=store) as run:
            run.wait_for(lambda: daemon.client().containers())
            daemon.process.terminate()
            assert run.end() == 2
        assert "Docker" in run.json["error"] + run.json["cure"]
        assert shipped(parcels.output) == earlier
        daemon.process.wait()
        with daemon_on(daemon.data) as restarted:
            monkeypatch.setenv("DOCKER_HOST", restarted.host)
            finish(parcels, "--force", "validate", store=store)
            assert restarted.client().containers(all=True) == []
            monkeypatch.undo()
    assert shipped(parcels.output) == earlier


def tls_variables(folder):
    require("openssl")
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=dask"]
    subprocess.run([*request, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    names = {"REQUIRE_ENCRYPTION": "True", "TLS__CA_FILE": certificate}
    for role in ("SCHEDULER", "WORKER", "CLIENT"):
        names |= {f"TLS__{role}__KEY": key, f"TLS__{role}__CERT": certificate}
    return {f"DASK_DISTRIBUTED__COMM__{name}": str(value) for name, value in names.items()}


def test_targets_on_a_cluster_with_tls_whose_caller_and_scheduler_die(
    parcels, earlier, monkeypatch
):
    variables = tls_variables(parcels.folder)
    with DaskCluster(parcels.folder / "dask", "tls", variables) as cluster:
        cluster.add("one", "two")
        named = {"scheduler": cluster.address}
        targets = [{"repo": "project", "name": name} for name in ("a", "b")]

        def at_work():
            return [p for n in ("one", "two") for p in sandboxes_of(cluster.processes[n].pid)]

        afresh(parcels, cluster=named, target={}, targets=targets, output="many")
        with Applying(parcels, "--trust") as run:
            assert run.end() == 2
        assert "certificates" in run.json["cure"]
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        for ending in (signal.SIGINT, signal.SIGKILL):
            with Applying(parcels, "--trust") as run:
                run.wait_for(at_work)
                run.end(ending)
            until(lambda: not at_work())
        finish(parcels, "--trust", "--jobs", 4)
        assert shipped(parcels.folder / "many/a") == shipped(parcels.folder / "many/b") == earlier

        afresh(parcels, cluster=named)
        with Applying(parcels, "--trust") as run:
            run.wait_for(at_work)
            cluster.processes["scheduler"].kill()
            assert run.end() == 2
        assert "scheduler" in run.json["error"]
    assert shipped(parcels.output) == earlier
