"""A real model of 135 million parameters, served by the real llama.cpp on loopback."""

import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from stress_stack.sandbox.conda_forge import provide
from support.harnesses import programs, run

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_HERE = Path(__file__).parent
_START_SECONDS = 300


@contextmanager
def llama_server(log):
    """Its base URL."""
    tools = programs(_HERE / "local_model.lock")
    if not (weights := tools.parent / "model.gguf").exists():
        run(tools / "python", _HERE / "to_gguf.py", MODEL, draft := weights.with_suffix(".draft"))
        draft.rename(weights)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    program = provide("llama.cpp * cpu*").path / "bin/llama-server"
    options = f"--jinja --host 127.0.0.1 --port {port} --threads 1 --parallel 1 --ctx-size 8192"
    command, deadline = [program, "--model", weights, *options.split()], time.monotonic()
    with log.open("wb") as file, subprocess.Popen(command, stdout=file, stderr=file) as server:
        try:
            while not _is_ready(port):
                assert server.poll() is None, log.read_text()
                assert time.monotonic() < deadline + _START_SECONDS, log.read_text()
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def _is_ready(port):
    with suppress(httpx.HTTPError):
        return httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success
    return False
