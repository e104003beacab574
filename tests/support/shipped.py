"""Shipped tasks for tests: the example's, and those of release 0.1.0."""

import io
import json
import signal
import tarfile
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import pytest

from stress_stack.cli.main import main
from stress_stack.store.locks import hold
from stress_stack.store.objects import digest_of
from support.example import build_example
from support.product import Ran, cli, shared_folder

RELEASED = Path(__file__).parents[1] / "released/89fd427.tar.xz"


def example_turn():
    """One at a time, so that each finds the verdicts of those before it in the shared store."""
    return hold(shared_folder() / "example.lock")


def example_output(scratch):
    """Run the example in `scratch`, and give its output folder. Only the first call is slow."""
    repo = build_example(scratch / "tallybook")
    with example_turn():
        cli("run", repo, "--output", scratch / "output", cwd=scratch)
    return scratch / "output"


def released_output(scratch):
    """The output folder that release 0.1.0 wrote, with two Python tasks. It needs no sandbox."""
    with tarfile.open(RELEASED) as archive:
        wanted = [member for member in archive if "shop/output/" in member.name]
        archive.extractall(scratch, wanted, filter="data")
    return scratch / "shop/output"


def in_process(*arguments, cwd, status=0):
    """Like `cli`, for a command that does less than it costs to start a process."""
    out, err, handler = io.StringIO(), io.StringIO(), signal.getsignal(signal.SIGTERM)
    with pytest.MonkeyPatch.context() as patch, redirect_stdout(out), redirect_stderr(err):
        patch.chdir(cwd)
        patch.setattr("sys.argv", ["stress-stack", *map(str, arguments)])
        patch.setenv("STRESS_STACK_STORE", str(shared_folder() / "store"))
        patch.setenv("DOCKER_HOST", "unix:///nonexistent/docker.sock")
        with pytest.raises(SystemExit) as ended:
            main()
    signal.signal(signal.SIGTERM, handler)
    assert ended.value.code == status, f"{out.getvalue()}\n{err.getvalue()}"
    return Ran(status, out.getvalue(), err.getvalue())


def edit_task(output, task, name, edit):
    """Let `edit` reword a task's file, and mend the manifests so that it counts as intact."""

    def rewrite(path, change):
        path.write_text(change(path.read_text()))
        return digest_of(path.read_bytes())

    def name_manifest(index):
        next(entry for entry in index["tasks"] if entry["id"] == task)["manifest"] = manifest

    folder = output / "tasks" / task
    file = {name: f"100644 {rewrite(folder / name, edit)}"}
    manifest = rewrite(folder / "manifest.json", _in_json(lambda own: own["files"].update(file)))
    rewrite(output / "tasks.json", _in_json(name_manifest))


def edit_record(output, task, edit):
    """Likewise for its task.json, which `edit` changes in place."""
    edit_task(output, task, "task.json", _in_json(edit))


def _in_json(edit):
    def reworded(text):
        edit(document := json.loads(text))
        return json.dumps(document)

    return reworded
