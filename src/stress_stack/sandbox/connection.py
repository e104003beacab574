"""A client of a Docker daemon, which a broken credential helper does not bring down."""

import os
import warnings
from collections.abc import Iterable
from typing import Any

from docker import APIClient
from docker.auth import load_config, resolve_repository_name
from docker.errors import APIError, DockerException
from docker.utils import kwargs_from_env, parse_repository_tag
from docker.utils.config import find_config_file
from urllib3.exceptions import HTTPError

from stress_stack.domain.errors import SetupError

_GREETING_SECONDS = 5
_CALL_SECONDS = 300
_CONNECTIONS = 64
# The SDK takes Docker's settings, and whatever a helper prints, on trust.
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError)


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
