"""The referee: grades the solution in /testbed, in a container that is then thrown away.

Usage, as root: python3 -I -S FOLDER_OF_THIS_FILE [PATCH]
The verifier and settings.json are read from that folder. A line for each required test goes to
stdout, and then one with the score. The log goes to stderr.
Exit status: 0 resolved; 3 not resolved; any other, no verdict.

The rules are those of `grade`, in runners/verdict.py. This script stands in for the sandbox.
"""

from __future__ import annotations

import ctypes
import errno
import fcntl
import hashlib
import json
import os
import resource
import shutil
import signal
import socket
import stat
import struct
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

from stress_stack.runners import verdict
from stress_stack.runners.verdict import RunVerdict, TaskRules, UnresolvedError

TREE = Path("/testbed")
VERIFIER = Path("/opt/verifier")
REPORT = Path("/out/report.json")
COLLECTORS_INPUT = Path("/opt/collector/input.git")
UNRESOLVED = 3
NO_VERDICT = 2
SCORE_PREFIX = "SCORE: "

_MOST_NAMED = 20
_LOG_BYTES = 2**20
_PR_SET_NO_NEW_PRIVS = 38
_NEW_USERS_NETWORK_AND_HOST_NAME = 0x10000000 | 0x40000000 | 0x04000000
_SET_INTERFACE_FLAGS = 0x8914
_LOOPBACK_UP = struct.pack("16sH22x", b"lo", 1)


class NoVerdictError(Exception):
    """The fault is not the solution's."""


def main(arguments: list[str]) -> int:
    os.umask(0o022)
    here = Path(__file__).resolve().parent
    settings = json.loads((here / "settings.json").read_bytes())
    discarded: list[str] = []
    try:
        if os.geteuid() != 0:
            raise NoVerdictError("only root can keep the verdict out of the tests' reach")
        _end_processes_of(settings["user"])
        _remove_git()
        for patch in arguments:
            if COLLECTORS_INPUT.is_dir():
                restore_input(COLLECTORS_INPUT)
            apply_patch(Path(patch), here / "attributes", discarded)
        # With no patch, the harness has applied one itself, or is testing the input as it is.
        check_tree(TaskRules(**settings["rules"]), discarded, may_be_empty=not arguments)
        status = _run_verifier(here / "verifier.tar.gz", settings)
        judged = judge_run(status, settings["targets"], settings["others"])
    except UnresolvedError as refusal:
        judged = RunVerdict(False, str(refusal), {}, frozenset())
    except (NoVerdictError, OSError, subprocess.CalledProcessError) as error:
        _log(f"no verdict: {error}")
        return NO_VERDICT
    reason = verdict.with_discarded(judged.reason, discarded, _MOST_NAMED)
    _log(f"{'resolved' if judged.resolved else 'unresolved'}: {reason}")
    sys.stdout.buffer.write(result_lines(judged, settings["labels"]).encode())
    return 0 if judged.resolved else UNRESOLVED


def restore_input(repository: Path) -> None:
    """Some harnesses grade in the solver's own container, where the patch is applied already."""
    subprocess.run(["find", TREE, "-mindepth", "1", "-delete"], check=True)
    git = ["git", f"--git-dir={repository}", f"--work-tree={TREE}"]
    # HOME is left out, because the git configuration in it is the solver's.
    subprocess.run([*git, "reset", "-q", "--hard"], env={"PATH": os.environ["PATH"]}, check=True)


def apply_patch(patch: Path, attributes: Path, discarded: list[str]) -> None:
    """Apply the collector's patch, and add what it left out to `discarded`."""
    if not patch.is_file():
        raise NoVerdictError(f"the harness did not hand over {patch}")
    verdict.check_patch_size(patch.stat().st_size)
    uncollected, changes = verdict.split_left_out(patch.read_bytes())
    discarded += uncollected
    if not changes.strip():
        return
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run(["git", "init", "--quiet", "--bare", scratch], check=True)
        Path(scratch, "info").mkdir(exist_ok=True)
        shutil.copy(attributes, Path(scratch, "info", "attributes"))
        git = ["git", f"--git-dir={scratch}", f"--work-tree={TREE}"]
        command = [*git, "apply", "--whitespace=nowarn", str(patch.resolve())]
        done = subprocess.run(command, cwd=TREE, stderr=subprocess.PIPE, check=False)
    if done.returncode:
        complaint = done.stderr.decode(errors="replace").strip()
        if complaint.endswith("No space left on device"):
            raise NoVerdictError(complaint)
        raise UnresolvedError(f"the patch does not apply: {complaint}")


def check_tree(rules: TaskRules, discarded: list[str], may_be_empty: bool) -> None:
    """Remove the folders that tools made, add to `discarded`, and refuse an unfit tree."""
    made = verdict.made_folders(_entries(), rules.input, rules.made_folders)
    for folder in made:
        subprocess.run(["rm", "-rf", TREE / folder], check=True)
    entries = _entries()
    links = {path: target for path, target in entries.items() if target}
    solved = {path: _mode_and_id(TREE / path, target) for path, target in entries.items()}
    discarded[:] = [*sorted(verdict.overridden(rules, solved)), *discarded, *made]
    verdict.check_changes(rules.input, solved, links, may_be_empty)


def judge_run(status: int, targets: list[str], others: list[str]) -> RunVerdict:
    """A run that the solution brought down is a result. A verifier that can't start is not."""
    if status in verdict.COULD_NOT_START:
        raise NoVerdictError(f"the test runner could not start (status {status})")
    if status not in verdict.REPORTED or not REPORT.is_file():
        raise UnresolvedError(f"the test run ended with status {status} and no report")
    try:
        return verdict.judge(targets, others, json.loads(REPORT.read_bytes()), status == 0)
    except (ValueError, LookupError, TypeError, AttributeError):
        raise UnresolvedError("the test run left an unreadable report") from None


def result_lines(judged: RunVerdict, labels: dict[str, str]) -> str:
    """SWE-bench's log parser reads the lines that start with a bracket, and ignores the score's."""
    results = (
        f"[{'PASSED' if test in judged.credited else 'FAILED'}] {label}\n"
        for test, label in labels.items()
    )
    return f"{''.join(results)}{SCORE_PREFIX}{judged.score!r}\n"


def _entries() -> dict[str, str]:
    """Each file and link of the tree, with the link's target or "". `find` can go to any depth."""
    kinds = ("(", "-type", "f", "-o", "-type", "l", ")")
    found = subprocess.check_output(["find", str(TREE), *kinds, "-printf", r"%P\0%l\0"])
    fields = os.fsdecode(found).split("\0")
    return {fields[at]: fields[at + 1] for at in range(0, len(fields) - 1, 2)}


def _mode_and_id(path: Path, link_target: str) -> str:
    """As a manifest has them, or "" if the path is too long to open. The rules then refuse it."""
    mode, content = "120000", os.fsencode(link_target)
    if not link_target:
        try:
            mode = "100755" if path.stat().st_mode & stat.S_IXUSR else "100644"
            content = path.read_bytes()
        except OSError as error:
            if error.errno != errno.ENAMETOOLONG:
                raise
            return ""
    blob = hashlib.sha1(b"blob %d\0%s" % (len(content), content))
    return f"{mode} {blob.hexdigest()}"


def _log(text: str) -> None:
    """A harness may read this too, so no line of it may pass for a result or a marker."""
    for line in text.replace(">>>>>", ">> >>>").splitlines():
        sys.stderr.buffer.write(f"| {line}\n".encode(errors="backslashreplace"))
    sys.stderr.flush()


def _remove_git() -> None:
    """Tasks are validated with no repository, and one could steer a git that root runs later."""
    subprocess.run(["rm", "-rf", TREE / ".git"], check=True)


def _run_verifier(archive: Path, settings: dict[str, Any]) -> int:
    """Run it as the unprivileged user, and give its exit status."""
    user = settings["user"]
    shutil.rmtree(VERIFIER, ignore_errors=True)
    VERIFIER.mkdir()
    subprocess.run(["tar", "-xzpf", archive, "-C", VERIFIER], check=True)
    subprocess.run(["chown", "-hR", f"{user}:{user}", TREE], check=True)
    # A child tries first: not every container allows this, and it can't be undone half way.
    if _succeeded(_fork(_leave_network)):
        _leave_network()
    else:
        _log("The tests have the container's network.")
    with tempfile.TemporaryFile() as log:
        # The user must own the log, or a test could not open /dev/stdout.
        os.fchown(log.fileno(), user, user)
        try:
            return subprocess.run(
                ["sh", VERIFIER / "run.sh"],
                cwd=TREE,
                env={**os.environ, **settings["variables"], "KIT_CACHE": ""},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                timeout=settings["seconds"],
                start_new_session=True,
                preexec_fn=lambda: _confine(user, settings["output_bytes"]),
                check=False,
            ).returncode
        except subprocess.TimeoutExpired:
            raise UnresolvedError("the test run timed out") from None
        finally:
            _end_processes_of(user)
            _remove_git()
            _log(_excerpt(log))


def _become(user: int) -> None:
    os.setgroups([])
    os.setgid(user)
    os.setuid(user)


def _confine(user: int, output_bytes: int) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (output_bytes, output_bytes))
    ctypes.CDLL(None).prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    _become(user)


def _fork(action: Callable[[], object]) -> int:
    child = os.fork()
    if child == 0:
        try:
            action()
            os._exit(0)
        finally:
            os._exit(1)
    return child


def _succeeded(child: int) -> bool:
    return os.waitpid(child, 0)[1] == 0


def _end_processes_of(user: int) -> None:
    """Kill them all with one signal, so that none can escape by forking."""

    def end() -> None:
        _become(user)
        os.kill(-1, signal.SIGKILL)

    os.waitpid(_fork(end), 0)


def _leave_network() -> None:
    """Only in a user namespace of its own may a container's root bring up a new loopback."""
    me = os.getpid()
    wait, go = os.pipe()

    def keep_ids() -> None:
        os.close(go)
        if os.read(wait, 1):
            for name in ("uid_map", "gid_map"):
                ranges = map(str.split, Path("/proc/self", name).read_text().splitlines())
                same = "".join(f"{first} {first} {count}\n" for first, _, count in ranges)
                Path(f"/proc/{me}", name).write_text(same)

    mapper = _fork(keep_ids)
    is_apart = ctypes.CDLL(None).unshare(_NEW_USERS_NETWORK_AND_HOST_NAME) == 0
    if is_apart:
        os.write(go, b".")
    os.close(go)
    if not (_succeeded(mapper) and is_apart):
        raise NoVerdictError("the tests could not be given a network of their own")
    socket.sethostname("localhost")
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SET_INTERFACE_FLAGS, _LOOPBACK_UP)


def _excerpt(log: IO[bytes]) -> str:
    size = log.seek(0, os.SEEK_END)
    log.seek(0)
    text = log.read(_LOG_BYTES // 2)
    if size > _LOG_BYTES:
        log.seek(size - _LOG_BYTES // 2)
        text += b"\n[...]\n"
    return (text + log.read()).decode(errors="replace")


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
