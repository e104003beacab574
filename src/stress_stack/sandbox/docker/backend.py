"""The Docker back end. It binds no path of this machine, so the daemon may be anywhere."""

import os
import secrets
import tarfile
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from threading import Event
from typing import Any

from docker import APIClient
from docker.auth import load_config, resolve_repository_name
from docker.errors import APIError, DockerException
from docker.utils import kwargs_from_env, parse_repository_tag
from docker.utils.config import find_config_file
from urllib3.exceptions import HTTPError

from stress_stack.domain.errors import InputError, SandboxError, SetupError
from stress_stack.domain.files import Digest
from stress_stack.sandbox import process_setup
from stress_stack.sandbox.bubblewrap.backend import key_of
from stress_stack.sandbox.docker.containers import (
    Archive,
    Chunks,
    Container,
    ContainerLaunch,
    new_archive,
    new_container,
    remove_orphans,
)
from stress_stack.sandbox.docker.images import ImageBuilder, image_with, inspect_image
from stress_stack.sandbox.dockerfile import RECIPE_FOLDER, check_image, environment_dockerfile
from stress_stack.sandbox.install_credentials import CA_BUNDLE, IndexAccess, redact
from stress_stack.sandbox.log import Log
from stress_stack.sandbox.mtimes import Mtimes
from stress_stack.sandbox.outputs import Outputs, OverflowingError
from stress_stack.sandbox.process import (
    DOWNLOADS,
    OUTPUTS,
    TREE,
    Ending,
    Limits,
    Process,
    Recipe,
    Result,
    Toolchain,
)
from stress_stack.sandbox.protocol import NO_GUEST, Guest, SandboxSettings, ToolchainRequest
from stress_stack.sandbox.scratch import stop_if_cancelled
from stress_stack.sandbox.tunnel import log_for
from stress_stack.store.locks import hold
from stress_stack.store.objects import Objects
from stress_stack.store.os_errors import explained, is_full_disk
from stress_stack.store.trees import Tree

_GREETING_SECONDS = 5
_CALL_SECONDS = 300
_CONNECTIONS = 64
# The SDK takes Docker's settings, and whatever a helper prints, on trust.
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError)


class Docker:
    name = "docker"

    def __init__(
        self,
        settings: SandboxSettings,
        access: IndexAccess,
        objects: Objects,
        work: Path,
        hosts: Sequence[str],
    ) -> None:
        self._settings = settings
        self._access = access
        self._objects = objects
        self._work = work
        self._host, self._client = first_answering(hosts)
        self._toolchains: dict[Toolchain, list[str]] = {}
        self._stamps: dict[str, Mtimes] = {}
        self._guests: dict[tuple[object, ...], str] = {}
        self._swept = False

    def toolchain(self, request: ToolchainRequest) -> Toolchain:
        check_image(request.image)
        try:
            facts = inspect_image(self._client, request.image) or self._pull(request.image)
        except (DockerException, OSError, HTTPError) as error:
            raise SetupError(
                f"Docker can't get the image {request.image} ({reason(error)}).",
                "Pull it, or name another base image.",
            ) from error
        platform = f"{facts['Os']}/{facts['Architecture']}"
        image = request.image if request.is_image_fixed else _pinned(request.image, facts)
        toolchain = Toolchain(self.name, platform, facts["Id"], image)
        variables = (facts.get("Config") or {}).get("Env") or ()
        path = next((entry[5:] for entry in variables if entry.startswith("PATH=")), "")
        self._toolchains[toolchain] = [folder for folder in path.split(":") if folder]
        return toolchain

    def build(self, recipe: Recipe, cancel: Event | None = None) -> None:
        with self._own_failures():
            self._environment(recipe, cancel)

    def run(self, process: Process, cancel: Event | None = None, guest: Guest = NO_GUEST) -> Result:
        process_setup.check(process)
        stop_if_cancelled(cancel)
        with self._own_failures():
            image = self._environment(process.recipe, cancel)
            hidden = self._access.secrets if process.installs else guest.secrets
            launch = self._launch(process, self._hosting(image, guest, cancel), guest)
            with (
                log_for(guest, process.limits.log_bytes, hidden) as log,
                new_container(self._client, launch) as container,
            ):
                with new_archive(self._stamps.setdefault(image, Mtimes())) as archive:
                    self._pack(process, archive)
                    self._client.put_archive(container.name, "/", archive.finish())
                ending, status = container.run(log, cancel)
                reader = Outputs(self._objects, process.limits.output_bytes, hidden)
                try:
                    left = self._download(container, reader)
                except OverflowingError:
                    ending, left = Ending.TOO_MUCH_OUTPUT, Tree.of(self._objects, {})
            return Result(ending, status, self._objects.put(log.content()), left.digest)

    def run_image(
        self,
        context: Digest,
        dockerfile: str,
        limits: Limits,
        runs: int = 1,
        cancel: Event | None = None,
    ) -> Result | None:
        files = Tree(self._objects, context)
        if dockerfile not in files:
            raise InputError(f"The build's context has no file {dockerfile}.")
        image = f"stress-stack-trial:{secrets.token_hex(8)}"
        log = Log(limits.log_bytes)
        with self._own_failures():
            self._build(files, dockerfile, image, cancel)
            try:
                config = inspect_image(self._client, image)["Config"]
                argv = [*(config.get("Entrypoint") or ()), *(config.get("Cmd") or ())]
                if not argv:
                    raise InputError(f"{dockerfile} names no command to run.", "Add a CMD.")
                for _ in range(runs):
                    with new_container(
                        self._client, ContainerLaunch(image, argv, limits)
                    ) as container:
                        ending, status = container.run(log, cancel)
                    if ending is not Ending.EXITED or status:
                        break
            finally:
                with suppress(APIError):
                    self._client.remove_image(image)
        nothing = Tree.of(self._objects, {})
        return Result(ending, status, self._objects.put(log.content()), nothing.digest)

    def _environment(self, recipe: Recipe, cancel: Event | None) -> str:
        base = recipe.toolchain
        if base not in self._toolchains:
            raise SandboxError(
                f"The toolchain for {base.image} is not one that Docker has here.",
                "Plan again on this machine.",
            )
        if not self._swept:
            self._swept = True
            remove_orphans(self._client)
        text = environment_dockerfile(base.image)
        key = key_of(recipe, text)
        image = f"stress-stack-environment:{key}"
        if inspect_image(self._client, image):
            return image
        with hold(self._work / "images" / f"{key}.lock", cancel=cancel):
            if not inspect_image(self._client, image):
                if inspect_image(self._client, base.image).get("Id") != base.digest:
                    raise SandboxError(f"The image {base.image} has changed.", "Plan again.")
                files = Tree(self._objects, recipe.files)
                context = Tree.of(
                    self._objects, {"Dockerfile": text.encode(), RECIPE_FOLDER: files}
                )
                self._build(context, "Dockerfile", image, cancel)
        return image

    def _hosting(self, image: str, guest: Guest, cancel: Event | None) -> str:
        if not (guest.files or guest.runtimes):
            return image
        key = (image, guest.files, guest.runtimes)
        with hold(self._work / "images" / "guests.lock", cancel=cancel):
            if key not in self._guests:
                self._guests[key] = image_with(self._client, image, guest)
        return self._guests[key]

    def _build(self, context: Tree, dockerfile: str, image: str, cancel: Event | None) -> None:
        with connect(self._host, self._client.api_version) as client:
            ImageBuilder(client, self._access, self._network).build(
                context, dockerfile, image, cancel
            )

    def _launch(self, process: Process, image: str, guest: Guest) -> ContainerLaunch:
        variables = process_setup.fixed_variables(self._toolchains[process.recipe.toolchain])
        if process.installs:
            variables |= self._access.for_process()
        return ContainerLaunch(
            image,
            process.argv,
            process.limits,
            network=self._network if process.installs or guest.network else "none",
            user=f"{process_setup.USER_ID}:{process_setup.USER_ID}",
            variables=variables | dict(process.variables),
            in_memory=() if process.installs else ("/tmp",),
            reads_input=guest.socket is not None,
        )

    def _pack(self, process: Process, archive: Archive) -> None:
        """What belongs to root is read-only, because the process is not root."""
        archive.add_tree(TREE, Tree(self._objects, process.tree), process_setup.USER_ID)
        for place, digest in sorted(process.mounts):
            archive.add_tree(place, Tree(self._objects, digest))
        for place in (OUTPUTS, process_setup.HOME):
            archive.add_folder(place, process_setup.USER_ID)
        if process.installs:
            archive.add_folder(DOWNLOADS, process_setup.USER_ID)
            archive.add_file(CA_BUNDLE, self._access.bundle())

    def _download(self, container: Container, reader: Outputs) -> Tree:
        chunks, _ = self._client.get_archive(container.name, OUTPUTS)
        try:
            with tarfile.open(fileobj=Chunks(chunks), mode="r|") as archive:
                return reader.from_archive(archive)
        finally:
            chunks.close()

    @cached_property
    def _network(self) -> str | None:
        if self._settings.build_network:
            return self._settings.build_network
        names = {network["Name"] for network in self._client.networks()}
        return None if names & {"bridge", "podman"} else "host"

    def _pull(self, image: str) -> dict[str, Any]:
        pull(self._client, image)
        return inspect_image(self._client, image)

    @contextmanager
    def _own_failures(self) -> Iterator[None]:
        try:
            yield
        except (DockerException, OSError, HTTPError, tarfile.TarError) as error:
            if isinstance(error, OSError) and is_full_disk(error):  # Archives are packed here.
                raise SandboxError(*explained(error).args) from None
            said = redact(os.fsencode(reason(error)), self._access.secrets)
            # Not chained: the SDK's own message quotes the request, build arguments included.
            raise SandboxError(
                f"Docker failed: {os.fsdecode(said)}.",
                "Check that its daemon is running and has disk space, then run the command again.",
            ) from None


def _pinned(image: str, facts: dict[str, Any]) -> str:
    """A tag moves on to later releases. An image that came from no registry has no digest."""
    prefix = f"{parse_repository_tag(image)[0]}@"
    names = sorted(name for name in facts.get("RepoDigests") or () if name.startswith(prefix))
    return f"{image}@{names[0].removeprefix(prefix)}" if names and "@" not in image else image


class _Client(APIClient):
    def _set_auth_headers(self, headers: dict[str, Any]) -> None:
        """A build's base image is always here already. The SDK would ask every helper."""


def first_answering(hosts: Iterable[str]) -> tuple[str, APIClient]:
    """A daemon that was stopped or removed may leave its socket behind."""
    try:
        load_config()
    except (DockerException, *_MALFORMED) as error:
        file = str(find_config_file())
        raise SetupError(
            f"Docker's settings in {file} can't be read.", "Mend or remove that file."
        ) from error
    refusals = []
    for host in hosts:
        try:
            return host, connect(host, "auto")
        except SetupError as refusal:
            refusals.append(refusal)
    raise SetupError(" ".join(refusal.cause for refusal in refusals), refusals[0].cure)


def connect(host: str, version: str) -> APIClient:
    try:
        client = _Client(
            **kwargs_from_env(environment={**os.environ, "DOCKER_HOST": host}),
            version=version,
            timeout=_GREETING_SECONDS,
            max_pool_size=_CONNECTIONS,
        )
    except (DockerException, OSError, ImportError, ValueError) as error:
        raise SetupError(
            f"No Docker daemon answers at {host} ({reason(error)}).",
            "Start it, and check that this user may use it.",
        ) from error
    client.timeout = _CALL_SECONDS
    return client


def pull(client: APIClient, image: str) -> None:
    """Without a login if the credential helper fails, since a public image needs none."""
    repository, tag = parse_repository_tag(image)
    registry, _ = resolve_repository_name(repository)
    settings, trouble = load_config(), ""
    try:
        with warnings.catch_warnings(action="ignore"):
            login = settings.resolve_authconfig(registry) or {}
    except (DockerException, RuntimeError, *_MALFORMED):
        helper = f"docker-credential-{settings.get_credential_store(registry)}"
        login, trouble = {}, f"; it had no login, since {helper} is missing or failed"
    try:
        messages = client.pull(
            repository, tag or "latest", stream=True, decode=True, auth_config=login
        )
        for message in messages:
            if "error" in message:
                raise DockerException(message["error"])
    except (DockerException, OSError, HTTPError) as error:
        raise DockerException(reason(error) + trouble) from None


def reason(error: BaseException) -> str:
    """The SDK wraps a plain cause, such as a refused connection, in several layers."""
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, APIError):
            return str(cause.explanation).strip().rstrip(".")
        error = cause
        cause = cause.__cause__ or (None if cause.__suppress_context__ else cause.__context__)
    return (error.strerror if isinstance(error, OSError) else None) or str(error)
