"""An `apply` in a process of its own, for things to happen to."""

import json
import os
import secrets
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from stress_stack.tasks.task import load_tasks
from support.product import shared_folder
from support.sandboxes import unavailable

TIMEOUT = 600


def until(condition):
    deadline = time.monotonic() + TIMEOUT
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
    return found


def afresh(parcels, **more):
    """A variable that no run has had: every test runs anew, in the environment that is there."""
    container = {"variables": {"UNIQUE": secrets.token_hex(8)}}
    parcels.spec(stages={"container": container}, **more)


def shipped(output):
    """The tasks, each checked against its manifest, without their logs, which hold times."""
    tasks = {}
    for task in load_tasks(output):
        assert task.manifest.alterations(task.folder) == []
        files = task.manifest.files.items()
        varying = ("evidence/", "verifier/request.json")
        tasks[task.id] = {path: blob for path, blob in files if not path.startswith(varying)}
    assert tasks
    return tasks


def descendants(pid):
    """psutil's own way reads all of /proc, which is too costly to poll."""
    found = []
    with suppress(OSError):
        for listing in Path(f"/proc/{pid}/task").glob("*/children"):
            with suppress(OSError, psutil.Error):
                for child in map(int, listing.read_text().split()):
                    found += [psutil.Process(child), *descendants(child)]
    return found


def sandboxes_of(pid):
    found = []
    for process in descendants(pid):
        with suppress(psutil.Error):
            found += [process] if "/opt/verifier" in " ".join(process.cmdline()) else []
    return found


def await_end(processes):
    def is_alive(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    until(lambda: not any(map(is_alive, processes)))


class Applying:
    def __init__(self, parcels, *arguments, store=None):
        name = parcels.folder / secrets.token_hex(4)
        self._out, self._err = name.with_suffix(".out"), name.with_suffix(".err")
        variables = {**os.environ, "STRESS_STACK_STORE": str(store or shared_folder() / "store")}
        command = [sys.executable, "-m", "stress_stack", "apply", "--json", *map(str, arguments)]
        # A test runner in the background may have left Ctrl-C ignored.
        command = ["env", "--default-signal=INT", *command]
        with self._out.open("w") as out, self._err.open("w") as err:
            self.process = subprocess.Popen(
                command, cwd=parcels.folder, env=variables, stdout=out, stderr=err, process_group=0
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    @property
    def said(self):
        return self._err.read_text()

    @property
    def json(self):
        return json.loads(self._out.read_text())

    def wait_for(self, condition):
        until(lambda: condition() or self.process.poll() is not None)
        assert self.process.poll() is None, self.said

    def has_finished(self, stage):
        """Run or cached: even a fresh run may give a stage the inputs that another one did."""
        return any(f"{mark} {stage} " in self.said for mark in "+=")

    def wait_for_sandbox(self, after=None):
        if after:
            self.wait_for(lambda: self.has_finished(after))
        self.wait_for(lambda: sandboxes_of(self.process.pid))

    def end(self, signal=None):
        """Its exit status, once all that it started has gone. Ctrl-C reaches the whole group."""
        started = descendants(self.process.pid)
        if signal and self.process.poll() is None:
            (os.killpg if signal.name == "SIGINT" else os.kill)(self.process.pid, signal)
        status = self.process.wait(TIMEOUT)
        await_end(started)
        assert "Traceback" not in self.said, self.said
        return status


@contextmanager
def small_disk(folder, megabytes):
    folder.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs", folder]
    if subprocess.run(mount, capture_output=True, check=False).returncode:
        unavailable("the right to mount a tmpfs")
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def fill(disk):
    assert disk.is_mount()
    with (disk / "ballast").open("ab", buffering=0) as file, suppress(OSError):
        while file.write(bytes(2**20)):
            pass
    return disk / "ballast"
