"""Prepares the tree, runs one harness in it, and leaves the harness's output and changes in /out.

Usage: python3 -I -S FOLDER_OF_THIS_FILE JOB_FILE
sandbox_run.py writes the job, and reads what is left.
"""

from __future__ import annotations

import base64
import itertools
import json
import os
import shutil
import signal
import socket
import stat
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from threading import Lock, Thread
from typing import Any

from stress_stack.runners.verdict import marks_made_folder

TREE = Path("/testbed")
OUT = Path("/out")
GENERATED = Path("/opt/project/tree")
_KEPT_OUTPUT = 8 * 2**20
_SERVICE_SECONDS = 60
_NOT_FOUND = 127
_LARGEST_NEW_FILE = 8 * 2**20


def main(job_file: str) -> None:
    job = json.loads(Path(job_file).read_text(encoding="utf-8"))
    port = str(Relay().port) if job["relayed"] else ""
    job = json.loads(json.dumps(job).replace(job["port_mark"], port))
    scratch = Path(job["scratch"])
    scratch.mkdir()
    for name, text in job["files"].items():
        (scratch / name).write_bytes(text.encode())
    variables = {**os.environ, **job["variables"]}
    _commit_input()
    if GENERATED.is_dir():
        _succeeds(["sh", "-c", f"cp -RPf {GENERATED}/. . && chmod -R u+w ."])
    _start_services(job["services"], TREE / job["folder"], variables)
    before = TreeSnapshot(TREE, job["made_folders"])

    began = time.monotonic()
    status = _run_harness(job, scratch, variables)
    ending: dict[str, object] = {"status": status, "seconds": time.monotonic() - began}
    for name in job["kept"]:
        _copy_end(scratch / name, OUT / name)
    shutil.rmtree(OUT / "changed", ignore_errors=True)
    ending["removed"] = before.save_changes(OUT / "changed")
    (OUT / "ending.json").write_text(json.dumps(ending))
    # The relay's threads hold the standard streams, which a tidy exit would wait for.
    os._exit(0)


class TreeSnapshot:
    """The size and times of each file, from which the harness's changes are found afterwards."""

    def __init__(self, tree: Path, made_folders: Sequence[str]) -> None:
        self._made_folders = made_folders
        self._tree = tree
        self._folders: set[Path] | None = None
        self._files = dict(self._walk(tree))
        self._folders = {folder for path in self._files for folder in path.parents}

    def save_changes(self, destination: Path) -> list[str]:
        """Copy each new or rewritten file there, and list those that are gone."""
        now = dict(self._walk(self._tree))
        for path, stamp in now.items():
            is_bulk = path not in self._files and stamp[0] > _LARGEST_NEW_FILE
            if stamp != self._files.get(path) and not is_bulk:
                copy = destination / path.relative_to(self._tree)
                copy.parent.mkdir(parents=True, exist_ok=True)
                with suppress(OSError):
                    shutil.copy(path, copy, follow_symlinks=False)
        return [str(path.relative_to(self._tree)) for path in self._files if path not in now]

    def _walk(self, root: Path) -> Iterator[tuple[Path, tuple[int, ...]]]:
        pending = [root]
        while pending:
            with suppress(OSError):
                for path in pending.pop().iterdir():
                    status = path.lstat()
                    if path.name.lower() == ".git":
                        continue
                    if stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
                        yield path, (status.st_size, status.st_ctime_ns, status.st_mtime_ns)
                    elif stat.S_ISDIR(status.st_mode) and not self._is_made(path):
                        pending.append(path)

    def _is_made(self, folder: Path) -> bool:
        """A new folder that a tool made can be huge, so it is left in the sandbox."""
        if self._folders is None or folder in self._folders:
            return False
        with suppress(OSError):
            names = [entry.name for entry in folder.iterdir()]
            return any(marks_made_folder(folder.name, name, self._made_folders) for name in names)
        return False


class Relay:
    """A loopback port whose connections go out over the standard streams, to sandbox/tunnel.py."""

    def __init__(self) -> None:
        self._server = socket.create_server(("127.0.0.1", 0))
        self.port: int = self._server.getsockname()[1]
        self._open: dict[int, socket.socket] = {}
        self._printing = Lock()
        for work in (self._accept, self._listen):
            Thread(target=work, daemon=True).start()

    def _accept(self) -> None:
        for number in itertools.count():
            connection = self._open[number] = self._server.accept()[0]
            Thread(target=self._forward, args=(number, connection), daemon=True).start()

    def _forward(self, number: int, connection: socket.socket) -> None:
        with suppress(OSError):
            while data := connection.recv(2**15):
                self._send(number, data)
        self._send(number, b"")
        self._open.pop(number).close()

    def _send(self, number: int, data: bytes) -> None:
        with self._printing:
            sys.stdout.buffer.write(b"@tunnel %d %s\n" % (number, base64.b64encode(data)))
            sys.stdout.buffer.flush()

    def _listen(self) -> None:
        for line in sys.stdin.buffer:
            _, number, data = line.rstrip(b"\n").split(b" ")
            with suppress(KeyError, OSError):
                connection = self._open[int(number)]
                if data:
                    connection.sendall(base64.b64decode(data))
                else:
                    connection.shutdown(socket.SHUT_RDWR)
        # Whoever started the sandbox is gone, and it ends with us.
        os._exit(1)


def _commit_input() -> None:
    """Agents expect `git diff` to work, so the input becomes the one commit of a new repository."""
    if shutil.which("git"):
        _succeeds(["git", "init", "--quiet"])
        with suppress(OSError), (TREE / ".git/config").open("a") as config:
            config.write("[user]\nname = sandbox\nemail = sandbox@localhost\n[gc]\nauto = 0\n")
        _succeeds(["git", "add", "--all", "--force"])
        _succeeds(["git", "commit", "--quiet", "--message", "The task's input"])


def _start_services(
    services: list[dict[str, str]], folder: Path, variables: dict[str, str]
) -> None:
    for service in services:
        server = _start_quietly(["sh", "-c", service["command"]], folder, variables)
        deadline = time.monotonic() + _SERVICE_SECONDS
        while not server.poll() and time.monotonic() < deadline:
            if _succeeds(["sh", "-c", service["ready"]], folder, variables):
                break
            time.sleep(0.1)


def _run_harness(job: dict[str, Any], scratch: Path, variables: dict[str, str]) -> int | None:
    """The harness's exit status, or None if its time ran out."""
    *preferred, last = job["starts"]
    start = next((s for s in preferred if _works(s["argv"][0], s["probe"])), last)
    brief = scratch / job["stdin"] if job["stdin"] else Path(os.devnull)
    with brief.open("rb") as stdin, (scratch / "stdout").open("wb") as stdout:  # noqa: SIM117
        with (scratch / "stderr").open("wb") as stderr:
            try:
                harness = subprocess.Popen(
                    [*start["argv"], *job["arguments"]],
                    cwd=TREE,
                    env=variables,
                    stdin=stdin,
                    stdout=stdout,
                    stderr=stderr,
                    start_new_session=True,
                )
            except OSError as error:
                stderr.write(f"it can't start in the sandbox: {error}\n".encode(errors="replace"))
                return _NOT_FOUND
    with suppress(subprocess.TimeoutExpired):
        harness.wait(job["seconds"])
    status = harness.returncode
    with suppress(ProcessLookupError):
        os.killpg(harness.pid, signal.SIGKILL)
    harness.wait()
    return 128 - status if status and status < 0 else status


def _works(program: str, probe: list[str]) -> bool:
    return bool(shutil.which(program)) and (not probe or _succeeds([program, *probe]))


def _copy_end(source: Path, copy: Path) -> None:
    if source.is_file():
        with suppress(OSError), source.open("rb") as file:
            file.seek(max(0, source.stat().st_size - _KEPT_OUTPUT))
            copy.write_bytes(file.read(_KEPT_OUTPUT))


def _succeeds(
    argv: list[str], folder: Path = TREE, variables: dict[str, str] | None = None
) -> bool:
    try:
        return _start_quietly(argv, folder, variables).wait() == 0
    except OSError:
        return False


def _start_quietly(
    argv: list[str], folder: Path, variables: dict[str, str] | None
) -> subprocess.Popen[bytes]:
    nothing = subprocess.DEVNULL
    return subprocess.Popen(
        argv, cwd=folder, env=variables, stdin=nothing, stdout=nothing, stderr=nothing
    )


if __name__ == "__main__":
    main(sys.argv[1])
