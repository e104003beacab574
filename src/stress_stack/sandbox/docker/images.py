"""Building Docker images: from a tree, or by adding an agent's files to an environment."""

import hashlib
import os
import re
import signal
import stat
import tarfile
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event, Thread
from typing import Any

from docker import APIClient
from docker.errors import APIError, DockerException, NotFound
from docker.types import CancellableStream
from docker.utils.build import PatternMatcher

from stress_stack.domain.errors import BuildLimitError, SandboxError
from stress_stack.domain.text import decode
from stress_stack.sandbox.bubblewrap.mounts import PYTHON_PACKAGES
from stress_stack.sandbox.docker.containers import new_archive, owner_labels
from stress_stack.sandbox.dockerfile import build_arguments
from stress_stack.sandbox.install_credentials import IndexAccess
from stress_stack.sandbox.log import Log, build_failure
from stress_stack.sandbox.mtimes import Mtimes
from stress_stack.sandbox.process_setup import BUILD_LIMITS
from stress_stack.sandbox.protocol import Guest, place_of
from stress_stack.sandbox.scratch import stop_if_cancelled
from stress_stack.store.trees import Tree

type Message = dict[str, Any]

_STEP_IMAGE = re.compile(r" ---> ([0-9a-f]{12})\n")
_BUILDER_CHATTER = re.compile(r"Step \d+/\d+ : | ---> |Removing intermediate container ")
_KILLED = 128 + signal.SIGKILL
_COLOURS = re.compile(r"\x1b\[(91|0)m")


_REPOSITORY = "stress-stack-guest"
_SYSTEM = (Path("/"), Path("/usr"), Path("/usr/local"))
_NOT_RUNTIME = PYTHON_PACKAGES | {"_bundled", "test", "include", "share"}


def inspect_image(client: APIClient, image: str) -> dict[str, Any]:
    """Empty if the daemon has no such image."""
    try:
        return dict(client.inspect_image(image))  # type: ignore[no-untyped-call]
    except NotFound:
        return {}


class ImageBuilder:
    def __init__(self, client: APIClient, access: IndexAccess, network: str | None) -> None:
        """`client` must be this builder's own."""
        self._client = client
        self._access = access
        self._network = network

    def build(self, context: Tree, dockerfile: str, tag: str, cancel: Event | None = None) -> None:
        log = Log(BUILD_LIMITS.log_bytes, self._access.secrets)
        steps: list[str] = []
        messages = self._start(context, dockerfile, tag)
        try:
            with _hanging_up(messages, cancel):
                failure = _follow(messages, log, steps)
        finally:
            self._remove(steps)
        if failure:
            raise _failure(failure.get("code"), failure.get("message", ""), log)
        if not inspect_image(self._client, tag):
            stop_if_cancelled(cancel)
            raise SandboxError("Docker's build was cut short.", log.last_lines())

    def _start(self, context: Tree, dockerfile: str, tag: str) -> "CancellableStream[Message]":
        # Hanging up is the only way to stop a build, and the SDK keeps the response to itself.
        responses: list[Any] = []
        self._client.hooks["response"] = [lambda response, **_: responses.append(response)]
        with new_archive(Mtimes()) as archive:
            archive.add_tree(".", _without_ignored(context, dockerfile))
            messages = self._client.build(
                fileobj=archive.finish(),
                custom_context=True,
                dockerfile=dockerfile,
                tag=tag,
                buildargs=build_arguments(self._access),
                network_mode=self._network,
                container_limits={"memory": BUILD_LIMITS.memory},
                # Steps that no other build shares can be removed without harm to one.
                nocache=True,
                forcerm=True,
                rm=True,
                decode=True,
                use_config_proxy=False,
            )
        return CancellableStream(messages, responses[-1])

    def _remove(self, steps: list[str]) -> None:
        """The install stage's history holds the build's arguments, credentials among them."""
        for image in dict.fromkeys(reversed(steps)):
            # The daemon refuses for a step that the finished image stands on.
            with suppress(APIError):
                facts = inspect_image(self._client, image)
                if not (facts.get("RepoTags") or facts.get("RepoDigests")):
                    self._client.remove_image(image, noprune=True)


@contextmanager
def _hanging_up(messages: "CancellableStream[Message]", cancel: Event | None) -> Iterator[None]:
    """Hang up on cancellation, at the time limit, or at the end of the block."""
    done = Event()
    deadline = time.monotonic() + BUILD_LIMITS.seconds

    def watch() -> None:
        while not (done.wait(0.1) or (cancel and cancel.is_set()) or time.monotonic() > deadline):
            pass
        with suppress(OSError, AttributeError, DockerException):
            messages.close()

    watcher = Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()


def _follow(messages: Iterable[Message], log: Log, steps: list[str]) -> Message:
    """The failure, if the daemon reports one."""
    for message in messages:
        text = message.get("stream", "")
        steps += _STEP_IMAGE.findall(text)
        if not _BUILDER_CHATTER.match(text):
            log.write(_COLOURS.sub("", text).encode())
        if "errorDetail" in message:
            return dict(message["errorDetail"])
    return {}


def _failure(status: int | None, message: str, log: Log) -> Exception:
    if status == _KILLED:  # The kernel does that at the build's limit on memory.
        return BuildLimitError(*build_failure("was killed", log).args)
    if status:
        return build_failure(f"exited with status {status}", log)
    if "no space left" in message:
        return SandboxError(
            f"Docker's disk is full: {message.strip()}",
            "Free some space in the daemon's data folder, as with `docker system prune`.",
        )
    log.write(message.encode())
    return build_failure("was stopped by Docker", log)


def _without_ignored(context: Tree, dockerfile: str) -> Tree:
    """It is the client that applies .dockerignore, not the daemon."""
    lines = decode(context.get(".dockerignore", b"")).splitlines()
    patterns = [line.strip() for line in lines if line.strip() and not line.startswith("#")]
    matcher = PatternMatcher([*patterns, f"!{dockerfile}"])
    return context.edit({path: None for path in context.entries if _ignores(matcher, path)})


def _ignores(matcher: PatternMatcher, path: str) -> bool:
    """The last pattern that matches the path, or a folder above it, decides."""
    parts = path.split("/")
    places = ["/".join(parts[: count + 1]) for count in range(len(parts))]
    for pattern in reversed(matcher.patterns):
        if any(pattern.match(place) for place in places):
            return not pattern.exclusion
    return False


def image_with(client: APIClient, image: str, guest: Guest) -> str:
    members = dict(_members(guest))
    if not members:
        return image
    digest = hashlib.sha256(image.encode())
    for place, path in sorted(members.items()):
        status = path.lstat()
        stamp = () if stat.S_ISDIR(status.st_mode) else (status.st_size, status.st_mtime_ns)
        digest.update(ascii((place, stamp)).encode())
    tag = digest.hexdigest()[:32]
    if not inspect_image(client, f"{_REPOSITORY}:{tag}"):
        _commit(client, image, members, tag)
    return f"{_REPOSITORY}:{tag}"


def _commit(client: APIClient, image: str, members: dict[str, Path], tag: str) -> None:
    container = client.create_container(
        image, command=["true"], labels=owner_labels(), use_config_proxy=False
    )["Id"]
    try:
        with tempfile.TemporaryFile() as file:
            with tarfile.open(fileobj=file, mode="w", format=tarfile.GNU_FORMAT) as archive:
                for place, path in sorted(members.items()):
                    archive.add(path, place, recursive=False, filter=_readable)
            file.seek(0)
            client.put_archive(container, "/", file)
        client.commit(container, _REPOSITORY, tag)
    finally:
        client.remove_container(container, force=True, v=True)


def _members(guest: Guest) -> Iterator[tuple[str, Path]]:
    for path in guest.files:
        yield from _below(place_of(path), path, frozenset())
    for runtime in (path for path in guest.runtimes if _can_be_copied(path)):
        # An image's /root is closed to other users.
        yield from ((str(folder), folder.resolve()) for folder in runtime.parents[:-1])
        yield from _below(str(runtime), runtime.resolve(), _NOT_RUNTIME)


def _can_be_copied(runtime: Path) -> bool:
    """An image has its own system, and its /tmp is covered."""
    return runtime not in _SYSTEM and not runtime.is_relative_to("/tmp")


def _below(place: str, root: Path, skipped: frozenset[str]) -> Iterator[tuple[str, Path]]:
    yield place, root
    for parent, folders, names in root.walk():
        folders[:] = [folder for folder in folders if folder not in skipped]
        for path in (parent / name for name in (*folders, *names)):
            yield os.path.join(place, path.relative_to(root)), path  # noqa: PTH118


def _readable(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
    if member.isdev():
        return None
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    member.mode = 0o755 if member.isdir() or member.mode & stat.S_IXUSR else 0o644
    return member
