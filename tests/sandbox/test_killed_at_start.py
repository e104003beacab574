"""A kill in the moment before bwrap has tied its own life to ours."""

import os
import secrets
import signal
import subprocess
import sys
import time

from support.sandboxes import processes_with, require

# The options are read once bwrap has been started.
DIES_AT_THE_START = """
import os, signal
from pathlib import Path
from stress_stack.sandbox.bubblewrap.bwrap import Bwrap, Launch
from stress_stack.sandbox.log import Log
from stress_stack.sandbox.process import Limits

def options():
    os.kill(os.getpid(), signal.SIGKILL)
    yield

launch = Launch(options(), ["true", os.environ["MARK"]], Limits(), (), Path.cwd())
Bwrap.find().run(launch, Log(1000, ()), None)
"""


def test_a_kill_while_a_sandbox_starts_leaves_no_process():
    require("bwrap")
    mark = secrets.token_hex(16)
    command = [sys.executable, "-c", DIES_AT_THE_START]
    ended = subprocess.run(command, env={**os.environ, "MARK": mark}, check=False)
    assert ended.returncode == -signal.SIGKILL
    for _ in range(100):
        time.sleep(0.1)
        if not (left := processes_with(mark)):
            break
    for pid in left:
        os.kill(pid, signal.SIGKILL)
    assert not left
