"""Build the target, or answer one request after another. hunt/sandbox_server.py is the client."""

from __future__ import annotations

import base64
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from . import SetUpError, run_command

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import IO, Any

    from .run_function import FunctionWorker

SCRATCH = Path("/tmp/.hunt")
_BUILT = Path("/opt/built")
_CHUNK = 2**15
_MOST_GENERATED = 2**24


def main(mode: str) -> int:
    settings = json.loads(Path("/opt/hunt/settings.json").read_bytes())
    if shutil.which("link-modules") and mode == "build":
        subprocess.run(["link-modules"], check=False)
    SCRATCH.mkdir()
    os.chdir(settings["folder"])
    try:
        return _build(settings) if mode == "build" else _serve(settings)
    except SetUpError as error:
        print(error, file=sys.stderr)
        return 1


def _build(settings: dict[str, Any]) -> int:
    """Copy to /out what is new in the tree and in /tmp, including the target's bytecode."""
    places = {"tree": Path("/testbed"), "tmp": Path("/tmp")}
    before = {name: dict(_stamps(root)) for name, root in places.items()}
    # The links into the environment were made before this, and must be kept too.
    before["tree"] = {p: s for p, s in before["tree"].items() if "node_modules" not in p.parts}
    if settings["build"] and (status := subprocess.call(["sh", "-c", settings["build"]])):
        raise SetUpError(f"The build command exited with status {status}.")
    if settings["engine_build"] and subprocess.call(["sh", "-c", settings["engine_build"]]):
        raise SetUpError(f"It could not be built for {settings['engine']}.")
    _function_worker(settings)
    for name, root in places.items():
        for path, stamp in _stamps(root):
            if before[name].get(path) != stamp and SCRATCH not in path.parents:
                copy = Path("/out", name, path.relative_to(root))
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(path, copy, follow_symlinks=False)
    return 0


def _function_worker(settings: dict[str, Any]) -> FunctionWorker | None:
    """Imports the hunted function, if there is one. Raises SetUpError."""
    if not settings["call"]:
        return None
    # A hunt on a command does without this import, which is about a third of the start-up time.
    from .run_function import FunctionWorker

    return FunctionWorker(settings, SCRATCH)


def _stamps(root: Path) -> Iterator[tuple[Path, int]]:
    for parent, folders, names in os.walk(root):
        for path in (Path(parent, name) for name in (*folders, *names)):
            if path.is_symlink() or path.is_file():
                yield path, path.lstat().st_ctime_ns


def _serve(settings: dict[str, Any]) -> int:
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    for path in _BUILT.iterdir():
        subprocess.run(["cp", "-RP", str(path), "/tmp"], check=True)
    worker = _function_worker(settings)
    _send(replies, {})
    campaign: Iterator[dict[str, Any]] = iter(())
    for request in _received(requests):
        if "fuzz" in request:
            from .engines import fuzz

            if request["fuzz"]:
                modules = worker.function.own_modules() if worker else []
                campaign = fuzz(settings, request["fuzz"], modules, SCRATCH / "engine")
            _send(replies, {"target": {"ending": "ok"}, "engine": next(campaign)})
            continue
        shutil.rmtree(SCRATCH / "input", ignore_errors=True)
        (SCRATCH / "input").mkdir(exist_ok=True)
        if "generate" in request:
            _send(replies, _generated(request))
            continue
        paths = _write_input(request["files"], settings["name"])
        began = time.monotonic()
        reply = worker.ask(request, paths) if worker else run_command.ask(settings, request, paths)
        _send(replies, {**reply, "seconds": time.monotonic() - began})
    return 0


def _write_input(files: dict[str, str], main_name: str) -> dict[str, str]:
    folder = SCRATCH / "input"
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode("latin-1"))
    first = main_name if main_name in files else min(files, default=main_name)
    return {"dir": str(folder), "file": str(folder / first), "scratch": str(SCRATCH)}


def _generated(request: dict[str, Any]) -> dict[str, Any]:
    out = SCRATCH / "input" / "out"
    if request["wants_folder"]:
        out.mkdir()
    line = request["generate"].replace("{out}", str(out))
    outcome = run_command.run(line, os.devnull, SCRATCH / "generator", request["limit"])
    if "{out}" not in request["generate"]:
        out = SCRATCH / "generator.out"
    found = [out] if out.is_file() else [p for p in out.rglob("*") if p.is_file()]
    if sum(path.stat().st_size for path in found) > _MOST_GENERATED:
        found, outcome["errors"] = [], f"It wrote more than {_MOST_GENERATED // 2**20} MiB."
    files = {str(path.relative_to(out)): path.read_bytes().decode("latin-1") for path in found}
    return {"target": outcome, "files": files, "is_folder": out.is_dir()}


def _send(stream: IO[bytes], reply: dict[str, Any]) -> None:
    data = json.dumps(reply).encode() + b"\n"
    stream.write(b"\n")  # This ends any line that the target has left open.
    for at in range(0, len(data), _CHUNK):
        stream.write(b"@tunnel 0 %s\n" % base64.b64encode(data[at : at + _CHUNK]))
    stream.flush()


def _received(stream: IO[bytes]) -> Iterator[dict[str, Any]]:
    data = b""
    for frame in stream:
        chunk = base64.b64decode(frame.rstrip(b"\n").split(b" ")[2])
        if not chunk:
            return
        data += chunk
        if data.endswith(b"\n"):
            yield json.loads(data)
            data = b""
