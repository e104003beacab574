"""One run of the bwrap program: starting it, enforcing its limits, and ending its processes."""

import json
import os
import platform
import re
import selectors
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import IO

from stress_stack.domain.errors import SandboxError, SetupError
from stress_stack.domain.text import decode
from stress_stack.sandbox import process_setup
from stress_stack.sandbox.log import Log
from stress_stack.sandbox.outputs import outgrows
from stress_stack.sandbox.process import Ending, Limits
from stress_stack.sandbox.scratch import stop_if_cancelled
from stress_stack.sandbox.tunnel import Tunnel

_ISOLATION = (
    *("--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--die-with-parent", "--new-session"),
    *(
        "--uid",
        str(process_setup.USER_ID),
        "--gid",
        str(process_setup.USER_ID),
        "--hostname",
        process_setup.HOST_NAME,
    ),
)
_APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_APPARMOR_REFUSALS = ("setting up uid map: Permission denied", "Failed RTM_NEWADDR")
_APPARMOR_PROFILE = "/etc/apparmor.d/bwrap"
_WATCH_SECONDS = 0.04
# The outputs may be thousands of compiled files.
_COUNT_SECONDS = 0.5
_KILLED = 128 + signal.SIGKILL
# `nohup` and a script's `&` leave these ignored, and no shell can undo that.
_OFTEN_IGNORED = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT)
# Python itself ignores the last two, and would hand that on.
_RESET_SIGNALS = f"""
import os, signal, sys
for number in *{[int(number) for number in _OFTEN_IGNORED]}, signal.SIGPIPE, signal.SIGXFSZ:
    signal.signal(number, signal.SIG_DFL)
os.execve(sys.argv[1], sys.argv[1:], {{}})
"""


_PAGE = os.sysconf("SC_PAGE_SIZE")
_STATE, _THREADS, _RESIDENT = 0, 17, 21
_SECONDS_TO_DIE = 60


_KILL_OWN_GROUP_AT_END_OF_INPUT = ("/bin/sh", "-c", "read -r _; kill -9 0")


@dataclass(frozen=True)
class Launch:
    options: Sequence[str]
    argv: Sequence[str]
    limits: Limits
    in_memory: tuple[str, ...]
    """The folders inside whose files take up memory."""
    outputs: Path


@dataclass(frozen=True)
class Bwrap:
    program: str

    @classmethod
    def find(cls) -> "Bwrap":
        program = shutil.which("bwrap")
        if program is None:
            raise SetupError(
                "bubblewrap is not installed.",
                "On Linux, install it, as with `apt-get install bubblewrap`.",
            )
        bwrap = cls(program)
        if refusal := bwrap.refusal():
            raise SetupError(
                f"bubblewrap can't make a sandbox here ({refusal}).", _remedy(program, refusal)
            )
        return bwrap

    def refusal(self, *options: str) -> str:
        """Why a sandbox with these options does not start; empty if it does."""
        # Binding all of / fails whenever a mount below it goes away meanwhile, as a container's do.
        folders = ("/usr", "/bin", "/lib", "/lib64")
        system = [word for folder in folders for word in ("--ro-bind-try", folder, folder)]
        system += ["--proc", "/proc", "--dev", "/dev"]
        command = [self.program, *_ISOLATION, *system, *options, "/bin/sh", "-c", ":"]
        try:
            with killed_with_us() as group:
                trial = subprocess.run(
                    command,
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    env={},
                    check=False,
                    process_group=group,
                )
        except OSError as error:
            return str(error)
        if trial.returncode == 0:
            return ""
        lines = decode(trial.stderr).strip().splitlines()
        return lines[-1].rstrip(".") if lines else f"exit status {trial.returncode}"

    def run(self, launch: Launch, log: Log, cancel: Event | None) -> tuple[Ending, int]:
        with ExitStack() as stack:
            options, options_writer = _pipe(stack)
            info, info_writer = _pipe(stack)
            # Options go through a pipe, because any user can read a command line.
            command = [self.program, *_ISOLATION, "--info-fd", str(info_writer.fileno())]
            command += ["--args", str(options.fileno()), *_wrapped(launch)]
            child = subprocess.Popen(
                _with_default_signals(command),
                stdin=_input(stack, log),
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env={},
                pass_fds=(options.fileno(), info_writer.fileno()),
                # Ctrl-C must reach only us, or it would pass for the process's own result.
                process_group=stack.enter_context(killed_with_us()),
            )
            stack.enter_context(child)
            stack.callback(child.kill)
            options.close()
            info_writer.close()
            with suppress(BrokenPipeError), options_writer:
                options_writer.write(b"".join(os.fsencode(o) + b"\0" for o in launch.options))
            return _supervise(child, _namespace(info.read(), launch), launch, log, cancel)


class Namespace:
    """A sandbox's processes, measured and ended from outside, with no cgroup.

    They are reached through the first one's /proc folder, which no reused pid can take over.
    """

    def __init__(self, pid: int, in_memory: tuple[str, ...]) -> None:
        """`in_memory` are the folders inside whose files take up memory."""
        self._pid = pid
        self._in_memory = in_memory
        self._folder = os.open(f"/proc/{pid}", os.O_RDONLY)

    def excess(self, limits: Limits) -> Ending | None:
        """Call only after the sandbox has started: until then, its root is the host's."""
        try:
            pids = self._pids()
            if len(pids) > limits.processes:
                return Ending.TOO_MANY_PROCESSES
            files = sum(map(self._used, self._in_memory))
        except (FileNotFoundError, ProcessLookupError):
            return None
        except PermissionError:
            if self._is_dying():
                return None
            raise
        states = [state for pid in pids if (state := self._stat(f"root/proc/{pid}/stat"))]
        if sum(int(state[_THREADS]) for state in states) > limits.processes:
            return Ending.TOO_MANY_PROCESSES
        # Resident sizes are cheap to read, but count each shared page once per process.
        if files + _PAGE * sum(int(state[_RESIDENT]) for state in states) <= limits.memory:
            return None
        shares = [self._share(pid) for pid in pids]
        used = sum(own for own, _ in shares) + max(files, sum(shared for _, shared in shares))
        return Ending.OUT_OF_MEMORY if used > limits.memory else None

    def end(self) -> None:
        """The kernel lets the first process finish dying only after all of the others."""
        deadline = time.monotonic() + _SECONDS_TO_DIE
        try:
            while (state := self._stat("stat")) and state[_STATE] not in (b"Z", b"X"):
                if time.monotonic() > deadline:
                    raise SandboxError(f"The sandbox with process id {self._pid} does not die.")
                with suppress(ProcessLookupError):
                    os.kill(self._pid, signal.SIGKILL)
                time.sleep(0.001)
        finally:
            os.close(self._folder)

    def _is_dying(self) -> bool:
        state = self._stat("stat")
        return not state or state[_RESIDENT] == b"0"

    def _pids(self) -> list[str]:
        folder = os.open("root/proc", os.O_RDONLY, dir_fd=self._folder)
        try:
            with os.scandir(folder) as entries:
                return [e.name for e in entries if e.name.isdigit() and e.name != "1"]
        finally:
            os.close(folder)

    def _used(self, path: str) -> int:
        folder = os.open(f"root{path}", os.O_PATH, dir_fd=self._folder)
        try:
            usage = os.fstatvfs(folder)
        finally:
            os.close(folder)
        return (usage.f_blocks - usage.f_bfree) * usage.f_frsize

    def _share(self, pid: str) -> tuple[int, int]:
        """A process's fair part of anonymous and of shared memory."""
        for name, prefix in (("smaps_rollup", b"Pss_"), ("status", b"Rss")):
            text = self._read(f"root/proc/{pid}/{name}")
            if sizes := re.findall(prefix + rb"(?:Anon|Shmem):\s+(\d+) kB", text):
                return int(sizes[0]) * 1024, int(sizes[1]) * 1024
        return 0, 0

    def _stat(self, path: str) -> list[bytes]:
        return self._read(path).rpartition(b")")[2].split()

    def _read(self, path: str) -> bytes:
        """Empty once the process is gone."""
        try:
            file = os.open(path, os.O_RDONLY, dir_fd=self._folder)
        except OSError:
            return b""
        try:
            return os.read(file, 8192)
        except OSError:
            return b""
        finally:
            os.close(file)


def _remedy(program: str, refusal: str) -> str:
    try:
        is_apparmor = _APPARMOR_SWITCH.read_text().strip() != "0"
    except OSError:  # A container may hide it.
        is_apparmor = any(words in refusal for words in _APPARMOR_REFUSALS)
    if not is_apparmor:
        return (
            "Allow user namespaces: see the sysctl user.max_user_namespaces, "
            "or the container's seccomp profile."
        )
    # AppArmor knows a program by its real path.
    profile = f'profile bwrap "{Path(program).resolve()}" flags=(unconfined) {{ userns, }}'
    return (
        "Allow user namespaces for bwrap, which AppArmor refuses on Ubuntu 24.04:\n"
        f"  echo {shlex.quote(f'abi <abi/4.0>, {profile}')} | sudo tee {_APPARMOR_PROFILE}\n"
        f"  sudo apparmor_parser -r {_APPARMOR_PROFILE}"
    )


def _with_default_signals(command: list[str]) -> list[str]:
    """How we were started must not change what a test finds."""
    if signal.SIG_IGN in map(signal.getsignal, _OFTEN_IGNORED):
        return [sys.executable, "-I", "-S", "-c", _RESET_SIGNALS, *command]
    return command


def _input(stack: ExitStack, log: Log) -> int:
    if not isinstance(log, Tunnel):
        return subprocess.DEVNULL
    ours, theirs = map(stack.enter_context, socket.socketpair())
    log.attach(ours.sendall)
    return theirs.fileno()


def _pipe(stack: ExitStack) -> tuple[IO[bytes], IO[bytes]]:
    reader, writer = os.pipe()
    return stack.enter_context(os.fdopen(reader, "rb")), stack.enter_context(
        os.fdopen(writer, "wb")
    )


def _wrapped(launch: Launch) -> list[str]:
    steps = [process_setup.shell_preamble(launch.limits)]
    # Before Linux 5.14 this limit counts all of the user's processes, not just the sandbox's.
    if [int(number) for number in re.findall(r"\d+", platform.release())[:2]] >= [5, 14]:
        backstop = 2 * launch.limits.processes + 256
        steps.append(f"{{ ulimit -u {backstop} || ulimit -p {backstop}; }} 2>/dev/null")
    steps += [f"echo {process_setup.STARTED.decode().strip()}", 'exec "$@"']
    return ["/bin/sh", "-c", "; ".join(steps), "sh", *launch.argv]


def _namespace(info: bytes, launch: Launch) -> Namespace | None:
    """None when the sandbox never began, or is over already."""
    try:
        return Namespace(json.loads(info)["child-pid"], launch.in_memory)
    except (json.JSONDecodeError, FileNotFoundError, ProcessLookupError):
        return None


def _supervise(
    child: subprocess.Popen[bytes],
    namespace: Namespace | None,
    launch: Launch,
    log: Log,
    cancel: Event | None,
) -> tuple[Ending, int]:
    assert child.stdout is not None
    stream = _Stream(child.stdout.fileno(), log)
    try:
        ending = _watch(child, stream, namespace, launch, cancel)
    finally:
        if namespace:
            namespace.end()
    while stream.read():
        pass
    status = child.wait()
    if ending:
        return ending, _KILLED
    if not stream.started:
        reason = decode(stream.preamble).strip() or f"exit status {status}"
        raise SandboxError(f"bubblewrap could not start the sandbox: {reason}")
    if status < 0:
        raise SandboxError(f"bubblewrap was killed by signal {-status}.", "Run the command again.")
    if log.written >= launch.limits.output_bytes:
        return Ending.TOO_MUCH_OUTPUT, status
    return process_setup.ending_of(status), status


class _Stream:
    """bwrap's own complaints come before STARTED, and the process's output after it."""

    def __init__(self, descriptor: int, log: Log) -> None:
        self.descriptor = descriptor
        self.log = log
        self.preamble = b""
        self.started = False

    def read(self) -> bool:
        chunk = os.read(self.descriptor, 2**16)
        if self.started:
            self.log.write(chunk)
        else:
            self.preamble, mark, rest = (self.preamble + chunk).partition(process_setup.STARTED)
            self.started = bool(mark)
            self.log.write(rest)
        return bool(chunk)


def _watch(
    child: subprocess.Popen[bytes],
    stream: _Stream,
    namespace: Namespace | None,
    launch: Launch,
    cancel: Event | None,
) -> Ending | None:
    """Returns when bwrap exits, or with the limit that was broken."""
    limits = launch.limits
    deadline = time.monotonic() + limits.seconds
    next_look = time.monotonic() + _WATCH_SECONDS
    next_count = time.monotonic() + _COUNT_SECONDS
    with selectors.DefaultSelector() as selector:
        selector.register(stream.descriptor, selectors.EVENT_READ)
        while child.poll() is None:
            # bwrap holds the pipe open itself, so the pipe's end is also bwrap's.
            if selector.select(_WATCH_SECONDS) and not stream.read():
                child.wait()
                break
            stop_if_cancelled(cancel)
            now = time.monotonic()
            if stream.log.written >= limits.output_bytes:
                return Ending.TOO_MUCH_OUTPUT
            if now > deadline:
                return Ending.TIMED_OUT
            if now >= next_look and stream.started and namespace:
                if ending := namespace.excess(limits):
                    return ending
                next_look = time.monotonic() + _WATCH_SECONDS
            if now >= next_count:
                if outgrows(launch.outputs, limits.output_bytes):
                    return Ending.TOO_MUCH_OUTPUT
                next_count = time.monotonic() + _COUNT_SECONDS
    return None


@contextmanager
def killed_with_us() -> Iterator[int]:
    """A new process group, whose members are killed when this block or this process ends.

    `--die-with-parent` is not enough: if bwrap dies while it starts, its child waits for ever.
    """
    with subprocess.Popen(
        _KILL_OWN_GROUP_AT_END_OF_INPUT,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env={},
        process_group=0,
    ) as leader:
        yield leader.pid
