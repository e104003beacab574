"""What eval needs of each sandbox back end: a harness's files, and one socket."""

import socketserver
import tempfile
import threading
from importlib.resources import files
from pathlib import Path

import pytest

from stress_stack.sandbox.process import Process
from stress_stack.sandbox.protocol import Guest, SandboxSettings, place_of
from stress_stack.tasks.export.script_files import program
from support.sandboxes import BACKENDS, Rig, backend_ready

CLIENT = b"""
import os, socket, sys
from concurrent.futures import ThreadPoolExecutor
from run_harness import Relay

port = Relay().port

def shout(text):
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(text + b"\\n")
        return connection.makefile("rb").read() == text.upper() + b"\\n"

texts = [letter * 300_000 for letter in (b"a", b"b", b"c")]
print(list(ThreadPoolExecutor().map(shout, texts)), open(sys.argv[1]).read())
print("writable" if os.access(sys.argv[1], os.W_OK) else "read-only", flush=True)
os._exit(0)
"""


class Shouting(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(self.rfile.readline().upper())


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_guest_has_its_files_and_its_socket(backend, tmp_path):
    note = tmp_path / "mounted/note"
    note.parent.mkdir()
    note.write_text("hello, a-secret-of-some-length")
    script = files("stress_stack.evaluation.scripts").joinpath("run_harness.py").read_bytes()
    with (
        backend_ready(backend),
        tempfile.TemporaryDirectory() as short,
        socketserver.ThreadingUnixStreamServer(f"{short}/socket", Shouting) as server,
    ):
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        rig = Rig.open(tmp_path / "store", SandboxSettings(backend))
        tree = program(rig.objects, CLIENT).edit({"run_harness.py": script})
        process = Process(
            "a test", ("python3", "__main__.py", place_of(note)), rig.recipe, tree.digest
        )
        guest = Guest(
            (note.parent,), (), Path(short, "socket"), secrets=(b"a-secret-of-some-length",)
        )
        ran = rig.read(rig.sandbox.run(process, None, guest))
        server.shutdown()

    assert ran.log.startswith("[True, True, True] hello, ")
    assert ran.log.endswith("\nread-only\n")
    assert "a-secret" not in ran.log
