"""The verdict on the solution in /testbed, in a container that is then thrown away.

Usage, as root: python3 -I -S referee.py [PATCH]
The verifier and rules.json are read from beside this file. A line for each required test goes to
stdout, and the log to stderr. Exit status: 0 resolved; 3 not resolved; any other, no verdict.
"""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import hashlib
import json
import os
import re
import resource
import shutil
import signal
import socket
import struct
import subprocess
import sys
import tempfile
from collections.abc import Callable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import IO, Any

TREE = Path("/testbed")
VERIFIER = Path("/opt/verifier")
REPORT = Path("/out/report.json")
UNRESOLVED = 3
NO_VERDICT = 2

_LEFT_OUT = re.compile(rb"^Left out: (.+)\n", re.MULTILINE)
_MOST_NAMED = 20
_LOG_BYTES = 2**20
_MOST_LINK_HOPS = 40
_PR_SET_NO_NEW_PRIVS = 38
_NEW_USERS_NETWORK_AND_HOST_NAME = 0x10000000 | 0x40000000 | 0x04000000
_SET_INTERFACE_FLAGS = 0x8914
_LOOPBACK_UP = struct.pack("16sH22x", b"lo", 1)


class UnresolvedError(Exception):
    """The solution fails as a whole, whatever any one test did."""


class NoVerdictError(Exception):
    """The fault is not the solution's."""


def main(arguments: list[str]) -> int:
    os.umask(0o022)
    here = Path(__file__).resolve().parent
    rules = json.loads((here / "rules.json").read_bytes())
    tests: dict[str, str] = rules["tests"]
    discarded: list[str] = []
    try:
        if os.geteuid() != 0:
            raise NoVerdictError("only root can keep the verdict out of the tests' reach")
        _remove_git()
        for patch in arguments:
            _apply(Path(patch), rules["patch_bytes"], discarded)
        discarded[:0] = overridden(rules)
        discarded += _refuse_links(rules["links"], rules["made_folders"])
        passed = _passed_tests(_run_verifier(here / "verifier.tar.gz", rules), set(tests))
        reason = f"{len(passed)} of {len(tests)} required tests passed"
    except UnresolvedError as refusal:
        passed, reason = set(), str(refusal)
    except (NoVerdictError, OSError, subprocess.CalledProcessError) as error:
        _log(f"no verdict: {error}")
        return NO_VERDICT
    resolved = len(passed) == len(tests)
    if discarded:
        more = f" and {len(discarded) - _MOST_NAMED} more" if discarded[_MOST_NAMED:] else ""
        reason += f"; discarded: {', '.join(discarded[:_MOST_NAMED])}{more}"
    _log(f"{'resolved' if resolved else 'unresolved'}: {reason}")
    for test, label in tests.items():
        sys.stdout.buffer.write(f"[{'PASSED' if test in passed else 'FAILED'}] {label}\n".encode())
    return 0 if resolved else UNRESOLVED


def _log(text: str) -> None:
    """A harness may read this too, so no line of it may pass for a result or a marker."""
    for line in text.replace(">>>>>", ">> >>>").splitlines():
        sys.stderr.buffer.write(f"| {line}\n".encode(errors="backslashreplace"))
    sys.stderr.flush()


def _remove_git() -> None:
    """Tasks are validated with no repository, and one could steer a git that root runs later."""
    subprocess.run(["rm", "-rf", TREE / ".git"], check=True)


def _apply(patch: Path, most_bytes: int, discarded: list[str]) -> None:
    if not patch.is_file():
        raise NoVerdictError(f"the harness did not hand over {patch}")
    if patch.stat().st_size > most_bytes:
        raise UnresolvedError(f"the patch is larger than {most_bytes >> 20} MiB")
    text = patch.read_bytes()
    discarded += map(os.fsdecode, _LEFT_OUT.findall(text))
    if not _LEFT_OUT.sub(b"", text):
        raise UnresolvedError("the patch is empty: nothing was changed")
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run(["git", "init", "--quiet", "--bare", scratch], check=True)
        Path(scratch, "info").mkdir(exist_ok=True)
        shutil.copy(Path(__file__).with_name("attributes"), Path(scratch, "info"))
        git = ["git", f"--git-dir={scratch}", f"--work-tree={TREE}"]
        command = [*git, "apply", "--whitespace=nowarn", str(patch.resolve())]
        done = subprocess.run(command, cwd=TREE, stderr=subprocess.PIPE, check=False)
    if done.returncode:
        complaint = done.stderr.decode(errors="replace").strip()
        if complaint.endswith("No space left on device"):
            raise NoVerdictError(complaint)
        raise UnresolvedError(f"the patch does not apply: {complaint}")


def overridden(rules: dict[str, Any]) -> list[str]:
    """The solver's changes that the verifier will undo."""
    given, laid = rules["given"], rules["laid"]
    listing = subprocess.check_output(["find", TREE, "!", "-type", "d", "-printf", r"%P\0"])
    found = set()
    for path in {*map(os.fsdecode, listing.split(b"\0")[:-1]), *given}:
        place = path if path in given or path in laid else covering(rules["restore"], path)
        if place and _blob_id(TREE / path) not in (given.get(path), laid.get(path)):
            is_new = place != path and not any(p.startswith(f"{place}/") for p in (*given, *laid))
            found.add(place if is_new else path)
    return sorted(found)


def covering(restore: dict[str, list[str]], path: str) -> str | None:
    """The outermost file or folder whose removal takes `path` with it."""
    names = path.split("/")
    for depth, name in enumerate(names):
        place, globs = "/".join(names[: depth + 1]), restore["names"]
        folders = {"/".join(names[:depth]), "/".join([*names[:depth][:-1], "*"])}
        if folders.intersection(restore["settings_folders"]):
            globs = globs + restore["settings_names"]
        if place in restore["folders"] or any(fnmatchcase(name, glob) for glob in globs):
            return place
    return None


def _blob_id(path: Path) -> str | None:
    if path.is_symlink():
        content = os.readlink(os.fsencode(path))  # noqa: PTH115 (Path would tidy it)
    elif path.is_file():
        content = path.read_bytes()
    else:
        return None
    return hashlib.sha1(b"blob %d\0%s" % (len(content), content)).hexdigest()


def _refuse_links(original: dict[str, str], made: list[str]) -> list[str]:
    """The links that were dropped, since a tool made them."""
    dropped = []
    fields = subprocess.check_output(["find", TREE, "-type", "l", "-printf", r"%P\0%l\0"])
    names = [os.fsdecode(field) for field in fields.split(b"\0")]
    links = {names[at]: names[at + 1] for at in range(0, len(names) - 1, 2)}
    for path, target in links.items():
        if original.get(path) == target or not leads_outside(links, path):
            continue
        # What the solver's tools made is no part of its work.
        if not any(_is_made(TREE / up, made) for up in list(Path(path).parents)[:-1]):
            raise UnresolvedError(f"the patch leaves the tree: {path} is a link to outside it")
        (TREE / path).unlink()
        dropped.append(path)
    return sorted(dropped)


def _is_made(folder: Path, made: list[str]) -> bool:
    return any(entry.match(glob) for entry in folder.iterdir() for glob in made)


def leads_outside(links: dict[str, str], link: str) -> bool:
    """Follow it through the tree's other links, as the kernel would."""
    at: list[str] = []
    ahead, hops = link.split("/"), 0
    while ahead and hops <= _MOST_LINK_HOPS:
        name = ahead.pop(0)
        target = links.get("/".join([*at, name]))
        if name == "..":
            if not at:
                return True
            at.pop()
        elif target is not None:
            if target.startswith("/"):
                return True
            ahead[:0] = target.split("/")
            hops += 1
        elif name not in ("", "."):
            at.append(name)
    return False


def _run_verifier(archive: Path, rules: dict[str, Any]) -> int:
    user = rules["user"]
    _end_processes_of(user)
    shutil.rmtree(VERIFIER, ignore_errors=True)
    VERIFIER.mkdir()
    subprocess.run(["tar", "-xzpf", archive, "-C", VERIFIER], check=True)
    subprocess.run(["chown", "-hR", f"{user}:{user}", TREE], check=True)
    # Tried in a child first: not every container allows it, and it can't be undone half way.
    if _succeeded(_start(_leave_network)):
        _leave_network()
    else:
        _log("The tests have the container's network.")
    with tempfile.TemporaryFile() as log:
        # Or else a test could not open /dev/stdout.
        os.fchown(log.fileno(), user, user)
        try:
            return subprocess.run(
                ["sh", VERIFIER / "run.sh"],
                cwd=TREE,
                env={**os.environ, **rules["variables"], "KIT_CACHE": ""},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                timeout=rules["seconds"],
                start_new_session=True,
                preexec_fn=lambda: _confine(user, rules["output_bytes"]),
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


def _start(action: Callable[[], object]) -> int:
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
    """One signal to all that the user may signal, so that none escapes by forking."""

    def end() -> None:
        _become(user)
        os.kill(-1, signal.SIGKILL)

    os.waitpid(_start(end), 0)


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

    mapper = _start(keep_ids)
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


def _passed_tests(status: int, required: set[str]) -> set[str]:
    """A run that the code under test brought down is a result; a kit that can't start is not."""
    if status in (2, 126, 127):
        raise NoVerdictError(f"the test runner could not start (status {status})")
    report = None
    if status in (0, 1) and REPORT.is_file():
        with contextlib.suppress(ValueError):
            report = json.loads(REPORT.read_bytes())
    if report is None:
        raise UnresolvedError(f"the test run ended with status {status} and no report")
    if report.get("tampering"):
        raise UnresolvedError(f"the test run was tampered with: {report['tampering'][0]}")
    passed = {test["id"] for test in report.get("results", ()) if test["outcome"] == "passed"}
    if status and required <= passed:
        raise UnresolvedError("the verifier refused the run")
    return required & passed


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
