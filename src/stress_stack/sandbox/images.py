"""Build a Docker image from a tree, and leave nothing else behind."""

import re
import signal
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from threading import Event, Thread
from typing import Any

from docker import APIClient
from docker.errors import APIError, DockerException, NotFound
from docker.types import CancellableStream
from docker.utils.build import PatternMatcher

from stress_stack.domain.errors import BuildLimitError, SandboxError
from stress_stack.sandbox.access import Access
from stress_stack.sandbox.archive import new_archive
from stress_stack.sandbox.dockerfile import build_arguments
from stress_stack.sandbox.inside import BUILD_LIMITS
from stress_stack.sandbox.log import Log, build_failure
from stress_stack.sandbox.scratch import stop_if_cancelled
from stress_stack.sandbox.stamps import Stamps
from stress_stack.store.trees import Tree

type Message = dict[str, Any]

_STEP_IMAGE = re.compile(r" ---> ([0-9a-f]{12})\n")
_BUILDER_CHATTER = re.compile(r"Step \d+/\d+ : | ---> |Removing intermediate container ")
_KILLED = 128 + signal.SIGKILL
_COLOURS = re.compile(r"\x1b\[(91|0)m")


def facts_of(client: APIClient, image: str) -> dict[str, Any]:
    """Empty if the daemon has no such image."""
    try:
        return dict(client.inspect_image(image))  # type: ignore[no-untyped-call]
    except NotFound:
        return {}


class Builder:
    def __init__(self, client: APIClient, access: Access, network: str | None) -> None:
        """`client` must be this builder's own."""
        self._client = client
        self._access = access
        self._network = network

    def build(self, context: Tree, dockerfile: str, tag: str, cancel: Event | None = None) -> None:
        log = Log(BUILD_LIMITS.log_bytes, self._access.secrets)
        steps: list[str] = []
        messages = self._start(context, dockerfile, tag)
        try:
            with _test_timeout(messages, cancel):
                failure = _follow(messages, log, steps)
        finally:
            self._remove(steps)
        if failure:
            raise _failure(failure.get("code"), failure.get("message", ""), log)
        if not facts_of(self._client, tag):
            stop_if_cancelled(cancel)
            raise SandboxError("Docker's build was cut short.", log.last_lines())

    def _start(self, context: Tree, dockerfile: str, tag: str) -> "CancellableStream[Message]":
        # Hanging up is the only way to stop a build, and the SDK keeps the response to itself.
        responses: list[Any] = []
        self._client.hooks["response"] = [lambda response, **_: responses.append(response)]
        with new_archive(Stamps()) as archive:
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
                facts = facts_of(self._client, image)
                if not (facts.get("RepoTags") or facts.get("RepoDigests")):
                    self._client.remove_image(image, noprune=True)


@contextmanager
def _test_timeout(messages: "CancellableStream[Message]", cancel: Event | None) -> Iterator[None]:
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
    lines = context.get(".dockerignore", b"").decode(errors="replace").splitlines()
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
