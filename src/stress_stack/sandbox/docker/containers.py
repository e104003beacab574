"""One run of a Docker container: sending it files, enforcing its limits, and removing it."""

import io
import os
import re
import signal
import socket
import tarfile
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from threading import Event, Thread
from typing import IO, Any

from docker import APIClient
from docker.errors import APIError, DockerException
from docker.types import LogConfig
from docker.utils.socket import STDOUT, SocketError, frames_iter

from stress_stack.domain.errors import SandboxError
from stress_stack.domain.text import decode
from stress_stack.sandbox import process_setup
from stress_stack.sandbox.log import Log
from stress_stack.sandbox.mtimes import Mtimes
from stress_stack.sandbox.process import Ending, Limits
from stress_stack.sandbox.scratch import stop_if_cancelled
from stress_stack.sandbox.tunnel import Tunnel
from stress_stack.store.trees import Mode, Tree

OWNER_LABEL = "stress-stack.owner"

# The container's first process. The command's output goes to stdout, and this script's own report
# to stderr. We hold stdin open, so its end means that we are gone, however we died.
_SUPERVISOR = """\
{preamble}; unset HOSTNAME
exec 3<&0 4>&2 </dev/null 2>/dev/null
{input}
echo {started} >&4
(exec "$@" 2>&1 3<&- 4>&-)
status=$?
for file in pids.events pids/pids.events memory.events memory/memory.oom_control; do
  while read -r line; do echo "${{file##*/}} $line" >&4; done < /sys/fs/cgroup/$file
done
echo "ended $status" >&4
"""
_WATCH_INPUT = "(trap '' HUP INT TERM; read -r _ <&3; kill -9 -1) >/dev/null 4>&- &"
_PASS_INPUT = "exec <&3"
_SUPERVISOR_PROCESSES = 2
_REFUSED_FORKS = re.compile(rb"^pids.events max [1-9]", re.MULTILINE)
_MEMORY_KILLS = re.compile(rb"^memory\S+ oom_kill [1-9]", re.MULTILINE)
_ENDED = re.compile(rb"^ended (\d+)\n\Z", re.MULTILINE)
_KILLED = 128 + signal.SIGKILL
_TICK_SECONDS = 0.05
_WATCH_SECONDS = 2.0


_IN_MEMORY_BYTES = 32 * 2**20


@dataclass(frozen=True)
class ContainerLaunch:
    image: str
    argv: Sequence[str]
    limits: Limits
    network: str | None = "none"
    """None is the daemon's default."""
    user: str | None = None
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)
    in_memory: tuple[str, ...] = ()
    reads_input: bool = False
    """If so, the process must end by itself when its input closes, which means that we died."""


class Container:
    def __init__(self, client: APIClient, name: str, limits: Limits) -> None:
        self.name = name
        self._client = client
        self._limits = limits
        self._report = b""
        self._closed = Event()

    def run(self, log: Log, cancel: Event | None) -> tuple[Ending, int]:
        channels = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
        connection = self._client.attach_socket(self.name, params=channels)
        if isinstance(log, Tunnel):
            log.attach(_raw(connection).sendall)
        reader = Thread(target=self._read, args=(connection, log), daemon=True)
        reader.start()
        try:
            self._client.start(self.name)
            ending = self._watch(log, cancel)
            if ending:
                with suppress(APIError):
                    self._client.kill(self.name)
            self._client.wait(self.name, timeout=self._client.timeout)
        finally:
            _hang_up(connection, reader)
        return self._verdict(ending, log)

    def _read(self, connection: Any, log: Log) -> None:
        try:
            with suppress(OSError, SocketError, ValueError):
                frames = frames_iter(connection, tty=False)  # type: ignore[no-untyped-call]
                for channel, chunk in frames:
                    if channel == STDOUT:
                        log.write(chunk)
                    elif len(self._report) < 2**16:
                        self._report += chunk
        finally:
            self._closed.set()

    def _watch(self, log: Log, cancel: Event | None) -> Ending | None:
        """Returns when the container's output ends, or with the limit that was broken."""
        deadline = time.monotonic() + self._limits.seconds
        next_look = time.monotonic() + _WATCH_SECONDS
        while not self._closed.wait(_TICK_SECONDS):
            stop_if_cancelled(cancel)
            if log.written >= self._limits.output_bytes:
                return Ending.TOO_MUCH_OUTPUT
            if time.monotonic() > deadline:
                return self._excess() or Ending.TIMED_OUT
            if time.monotonic() > next_look:
                if ending := self._excess():
                    return ending
                next_look = time.monotonic() + _WATCH_SECONDS
        return None

    def _excess(self) -> Ending | None:
        """The kernel refuses forks but stops nobody, and nothing else bounds the disk."""
        with suppress(DockerException):
            stats = self._client.stats(self.name, stream=False, one_shot=True)
            running = stats.get("pids_stats", {}).get("current", 0)
            if running - _SUPERVISOR_PROCESSES > self._limits.processes:
                return Ending.TOO_MANY_PROCESSES
        with suppress(APIError):
            for facts in self._client.containers(filters={"id": self.name}, size=True):
                if facts.get("SizeRw", 0) > self._limits.memory + self._limits.output_bytes:
                    return Ending.TOO_MUCH_OUTPUT
        return None

    def _verdict(self, ending: Ending | None, log: Log) -> tuple[Ending, int]:
        ended = _ENDED.search(self._report)
        status = int(ended[1]) if ended and not ending else _KILLED
        state = self._client.inspect_container(self.name)["State"]
        if process_setup.STARTED not in self._report:
            reason = state["Error"] or decode(self._report).strip()
            raise SandboxError(f"Docker could not start the sandbox: {reason or 'it said nothing'}")
        if state["OOMKilled"] or _MEMORY_KILLS.search(self._report):
            return Ending.OUT_OF_MEMORY, status
        if ending:
            return ending, status
        if not ended:
            raise SandboxError("The container was stopped from outside.", "Run the command again.")
        if _REFUSED_FORKS.search(self._report):
            return Ending.TOO_MANY_PROCESSES, status
        if log.written >= self._limits.output_bytes:
            return Ending.TOO_MUCH_OUTPUT, status
        return process_setup.ending_of(status), status


@contextmanager
def new_container(client: APIClient, launch: ContainerLaunch) -> Iterator[Container]:
    limits = launch.limits
    # Room for more than the memory limit, so that filling one is an Ending and not a full disk.
    roomy = 2 * limits.memory
    host = client.create_host_config(
        network_mode=launch.network,
        cap_drop=["ALL"],
        security_opt=["no-new-privileges"],
        mem_limit=limits.memory,
        memswap_limit=limits.memory,
        pids_limit=limits.processes + _SUPERVISOR_PROCESSES + 1,
        shm_size=roomy,
        tmpfs=dict.fromkeys(launch.in_memory, f"rw,exec,mode=1777,size={roomy}"),
        log_config=LogConfig(type="none"),
    )
    script = _SUPERVISOR.format(
        preamble=process_setup.shell_preamble(limits),
        started=process_setup.STARTED.decode().strip(),
        input=_PASS_INPUT if launch.reads_input else _WATCH_INPUT,
    )
    name = client.create_container(
        launch.image,
        entrypoint=["/bin/sh", "-c", script, "sh"],
        command=list(launch.argv),
        user=launch.user,
        environment=dict(launch.variables),
        hostname=process_setup.HOST_NAME,
        stdin_open=True,
        labels=owner_labels(),
        healthcheck={"test": ["NONE"]},
        host_config=host,
        use_config_proxy=False,
    )["Id"]
    try:
        yield Container(client, name, limits)
    finally:
        with suppress(DockerException, OSError):
            client.remove_container(name, force=True, v=True)


def owner_labels() -> dict[str, str]:
    return {OWNER_LABEL: f"{_process_table()}/{os.getpid()}"}


def remove_orphans(client: APIClient) -> None:
    """A killed owner's containers stop by themselves, but are still listed."""
    for facts in client.containers(all=True, filters={"label": OWNER_LABEL}):
        table, _, pid = facts["Labels"][OWNER_LABEL].rpartition("/")
        if table == _process_table() and pid.isdigit() and not _is_alive(int(pid)):
            with suppress(APIError):
                client.remove_container(facts["Id"], force=True, v=True)


def _process_table() -> str:
    """Tells apart the machines and containers that share a daemon, whose pids mean nothing here."""
    namespace = Path("/proc/self/ns/pid")
    return f"{socket.gethostname()}/{namespace.stat().st_ino if namespace.exists() else 0}"


def _is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError as error:
        return not isinstance(error, ProcessLookupError)
    return True


def _raw(connection: Any) -> Any:
    """The SDK hands out a socket, a file around one, or an SSH channel."""
    return getattr(connection, "_sock", connection)


def _hang_up(connection: Any, reader: Thread) -> None:
    raw = _raw(connection)
    with suppress(OSError):
        raw.shutdown(socket.SHUT_RDWR)
    reader.join()
    with suppress(AttributeError, OSError):
        connection._response.close()
    connection.close()
    raw.close()


class Archive:
    """Trees as a tar archive, which reaches a Docker daemon wherever it runs."""

    def __init__(self, file: IO[bytes], stamps: Mtimes) -> None:
        self._file = file
        self._stamps = stamps
        self._tar = tarfile.TarFile(fileobj=file, mode="w", format=tarfile.GNU_FORMAT)

    def add_tree(self, place: str, tree: Tree, owner: int = 0) -> None:
        folders = {str(parent) for path in tree.entries for parent in PurePosixPath(path).parents}
        for folder in sorted(folders | {"."}):
            self.add_folder(str(PurePosixPath(place, folder)), owner)
        for path, entry in tree.entries.items():
            content = tree.objects.get(entry.digest)
            member = _member(str(PurePosixPath(place, path)), owner)
            if entry.mode is Mode.LINK:
                member.type, member.linkname = tarfile.SYMTYPE, os.fsdecode(content)
                self._tar.addfile(member)
                continue
            member.mode = 0o755 if entry.mode is Mode.EXECUTABLE else 0o644
            member.size = len(content)
            member.mtime = int(self._stamps.of(path, len(content), entry.digest))
            self._tar.addfile(member, io.BytesIO(content))

    def add_folder(self, path: str, owner: int) -> None:
        member = _member(path, owner)
        member.type, member.mode = tarfile.DIRTYPE, 0o755
        self._tar.addfile(member)

    def add_file(self, path: str, content: bytes) -> None:
        member = _member(path, 0)
        member.size = len(content)
        self._tar.addfile(member, io.BytesIO(content))

    def finish(self) -> IO[bytes]:
        self._tar.close()
        self._file.seek(0)
        return self._file


@contextmanager
def new_archive(stamps: Mtimes) -> Iterator[Archive]:
    with tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES) as file:
        yield Archive(file, stamps)


class Chunks(io.RawIOBase):
    """A download as a file, so that an archive is unpacked without being held whole."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._rest = memoryview(b"")

    def read(self, size: int = -1) -> bytes:
        if size < 0:
            return self.readall()
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        part, self._rest = self._rest[:size], self._rest[size:]
        return bytes(part)


def _member(path: str, owner: int) -> tarfile.TarInfo:
    member = tarfile.TarInfo(path.lstrip("/"))
    member.uid = member.gid = owner
    member.mtime = int(time.time())
    return member
