"""A Docker daemon of the tests' own, with a base image that comes from no registry.

`python -m support.docker_daemon`, from the tests folder, keeps one up for use by hand.
"""

import fcntl
import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import docker
from docker.errors import DockerException

from support.base_image import CACHE, base_archive

IMAGE = "stress-stack-tests/base:1"
_START_SECONDS = 120


@dataclass(frozen=True)
class Daemon:
    host: str
    """The value for DOCKER_HOST."""
    image: str
    data: Path
    process: subprocess.Popen[bytes]

    def client(self) -> docker.APIClient:
        return docker.APIClient(self.host, timeout=300)


def lacking() -> str:
    """What this machine lacks to run a daemon; empty if nothing."""
    missing = [tool for tool in ("dockerd", "mmdebstrap", "setpriv") if not shutil.which(tool)]
    return ", ".join(missing if os.geteuid() == 0 else [*missing, "root"])


@contextmanager
def docker_daemon() -> Iterator[Daemon]:
    with _data_root() as data, daemon_on(data) as daemon:
        _reset(daemon)
        yield daemon


@contextmanager
def daemon_on(data: Path) -> Iterator[Daemon]:
    """With the images and containers that the last daemon there left."""
    # A socket's path has room for about a hundred bytes, so pytest's folders are too deep.
    with tempfile.TemporaryDirectory(prefix="dockerd-", dir="/tmp") as name:
        run = Path(name)
        host = f"unix://{run}/docker.sock"
        (run / "daemon.json").write_text("{}")
        # containerd refuses a name with a doubled or trailing "_", which the folder's may have.
        space = f"tests-{secrets.token_hex(8)}"
        command = [
            *("setpriv", "--pdeathsig", "TERM", "dockerd", "--host", host),
            *("--config-file", run / "daemon.json", "--pidfile", run / "pid"),
            *("--data-root", data, "--exec-root", run / "exec", "--bridge", "none"),
            *("--containerd-namespace", space, "--containerd-plugins-namespace", f"{space}p"),
            *("--iptables=false", "--ip-forward=false", "--ip-masq=false"),
        ]
        with (run / "log").open("wb") as log:
            process = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True)
        daemon = Daemon(host, IMAGE, data, process)
        try:
            _await(daemon, run / "log")
            yield daemon
        finally:
            process.terminate()
            process.wait()
            # A container on the host's network leaves that namespace mounted here.
            subprocess.run(["umount", run / "exec/netns/default"], capture_output=True, check=False)


@contextmanager
def _data_root() -> Iterator[Path]:
    """The first that no other daemon uses. They are kept, so the image is imported only once."""
    CACHE.mkdir(parents=True, exist_ok=True)
    for number in count():
        with (CACHE / f"docker-{number}.lock").open("a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            yield CACHE / f"docker-{number}"
            return


def _await(daemon: Daemon, log: Path) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while daemon.process.poll() is None and time.monotonic() < deadline:
        try:
            daemon.client().close()
        except DockerException:
            time.sleep(0.1)
        else:
            return
    raise RuntimeError(f"dockerd did not start:\n{log.read_text()[-3000:]}")


def _reset(daemon: Daemon) -> None:
    """Leave the base image, and nothing else."""
    with closing(daemon.client()) as client:
        for container in client.containers(all=True):
            client.remove_container(container, force=True, v=True)
        for image in client.images():
            for tag in set(image["RepoTags"] or ()) - {IMAGE, "<none>:<none>"}:
                client.remove_image(tag, force=True)
        client.prune_images()
        if not client.images(IMAGE):
            repository, tag = IMAGE.split(":")
            client.import_image_from_file(str(base_archive()), repository, tag)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with docker_daemon() as running:
        print(f"DOCKER_HOST={running.host}\nimage: {running.image}", flush=True)
        signal.pause()
