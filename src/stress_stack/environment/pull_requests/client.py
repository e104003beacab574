"""Requests to GitHub's REST API, one at a time, with bounded retries and waits for rate limits."""

import re
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from http import HTTPStatus

import httpx

from stress_stack.domain.errors import StressStackError
from stress_stack.environment.pull_requests.endpoint import GitHubEndpoint

MOST_WAIT_SECONDS = 200
"""The total wait for rate limits. It is enough to meet a secondary limit twice."""
_SECONDARY_SECONDS = 60
_RETRY_SECONDS = (0.5, 2)
_MOST_LIMITS = 5
_MOST_REDIRECTS = 3
_TIMEOUT = httpx.Timeout(20, connect=5)
_HEADERS = {
    "Accept": "application/vnd.github+json",
    "User-Agent": "stress-stack",
    "X-GitHub-Api-Version": "2022-11-28",
}
_LOOPBACK = ("127.0.0.1", "::1", "localhost")
_VARIABLES = "GH_TOKEN or GITHUB_TOKEN"
_PERMISSIONS = {"statuses": "Commit statuses"}
_READ = {
    r"/check-runs$": "checks",
    r"/commits/\w+/status$": "commit statuses",
    r"/actions/runs(/\d+/jobs)?$": "Actions",
}


class GitHubError(StressStackError):
    """GitHub could not be asked, or refused. A run goes on without what it would have said."""


class GoneError(GitHubError):
    """There is no such thing, or none that this token may see."""


class DeniedError(GitHubError):
    """The token is good, and lacks a permission."""


@dataclass(frozen=True)
class GitHubReply:
    data: object
    """None if nothing has changed since the ETag that was sent."""
    etag: str


@dataclass(frozen=True)
class _Request:
    method: str = "GET"
    etag: str = ""
    body: Mapping[str, object] | None = None


class GitHubClient:
    def __init__(
        self,
        endpoint: GitHubEndpoint,
        say: Callable[[str], None],
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        self._api = endpoint.api
        self._token = endpoint.token
        self._say = say
        self._sleep = sleep
        self._waited = 0.0
        if not re.fullmatch(r"[!-~]*", self._token):
            raise GitHubError("the token holds a character that no token has.", "Set it again.")
        try:
            self._home = httpx.URL(self._api)
            self._http = httpx.Client(headers=_HEADERS, timeout=_TIMEOUT)
        except (httpx.InvalidURL, ImportError, OSError, ValueError):
            raise GitHubError("its address, proxy or certificates can't be used.") from None
        if self._token and self._home.scheme != "https" and self._home.host not in _LOOPBACK:
            raise GitHubError("a token is not sent over plain http.", "Use the https address.")

    def close(self) -> None:
        self._http.close()

    def get(self, path: str, etag: str = "") -> GitHubReply:
        return _reply(self._answer(httpx.URL(self._api + path), _Request(etag=etag)))

    def send(self, method: str, path: str, body: Mapping[str, object]) -> GitHubReply:
        return _reply(self._answer(httpx.URL(self._api + path), _Request(method, body=body)))

    def pages(self, path: str, etag: str = "") -> Iterator[GitHubReply]:
        """Every page of a list. `etag` is that of the first page."""
        response = self._answer(httpx.URL(self._api + path), _Request(etag=etag))
        yield _reply(response)
        while following := response.links.get("next", {}).get("url"):
            response = self._answer(self._on_same_host(response, following), _Request())
            yield _reply(response)

    def _answer(self, url: httpx.URL, request: _Request) -> httpx.Response:
        for _ in range(_MOST_REDIRECTS + 1):
            response = self._past_rate_limits(url, request)
            if not response.has_redirect_location:
                return self._accepted(response)
            url = self._on_same_host(response, response.headers["location"])
        raise GitHubError("it redirects without end.")

    def _on_same_host(self, response: httpx.Response, link: str) -> httpx.URL:
        try:
            url = response.url.join(link)
        except (httpx.InvalidURL, ValueError):
            raise GitHubError("it gave a link that is not a URL.") from None
        if (url.scheme, url.netloc) != (self._home.scheme, self._home.netloc):
            raise GitHubError("it points to another host, which is not followed.")
        return url

    def _past_rate_limits(self, url: httpx.URL, request: _Request) -> httpx.Response:
        for attempt in range(_MOST_LIMITS):
            response = self._retried(url, request)
            seconds = _rate_limit_wait(response, attempt)
            if seconds is None:
                return response
            if self._waited + seconds > MOST_WAIT_SECONDS:
                break
            self._say(f"waiting {seconds:.0f} s for GitHub's rate limit")
            self._waited += seconds
            self._sleep(seconds)
        hint = "" if self._token else "GITHUB_TOKEN raises the limit."
        raise GitHubError(f"its rate limit holds for another {seconds:.0f} s.", hint)

    def _retried(self, url: httpx.URL, request: _Request) -> httpx.Response:
        headers = {"If-None-Match": request.etag} if request.etag else {}
        if self._token:
            headers["Authorization"] = f"Bearer {self._token}"
        # A request that makes something may have worked, though its answer was lost.
        for pause in (0, *(_RETRY_SECONDS if request.method in ("GET", "PATCH") else ())):
            if pause:
                self._sleep(pause)
            try:
                response = self._http.request(
                    request.method, url, headers=headers, json=request.body
                )
            except (httpx.HTTPError, httpx.InvalidURL) as error:
                cause = f"it can't be reached: {self._shown(str(error) or type(error).__name__)}."
                continue
            if not response.is_server_error:
                return response
            cause = f"it answered {response.status_code}."
        raise GitHubError(cause)

    def _accepted(self, response: httpx.Response) -> httpx.Response:
        status = response.status_code
        if status in (HTTPStatus.OK, HTTPStatus.CREATED, HTTPStatus.NOT_MODIFIED):
            return response
        cause = f"it answered {status} {self._shown(_message(response))}".strip() + "."
        hint = self._hint(response)
        if status in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE):
            raise GoneError(cause, hint)
        raise (DeniedError if status == HTTPStatus.FORBIDDEN else GitHubError)(cause, hint)

    def _hint(self, response: httpx.Response) -> str:
        status, request = response.status_code, response.request
        if status == HTTPStatus.UNAUTHORIZED and self._token:
            return f"The token in {_VARIABLES} is wrong, expired or revoked. Set a new one."
        if status == HTTPStatus.FORBIDDEN and "x-github-sso" in response.headers:
            return f"Authorize the token in {_VARIABLES} for the organization's single sign-on."
        if status > HTTPStatus.NOT_FOUND:
            return ""
        if status == HTTPStatus.FORBIDDEN and (needed := _permissions(response)):
            return f"Give the token in {_VARIABLES} the permission {self._shown(needed)}."
        if request.method != "GET":
            return f"{_VARIABLES} must be able to write to it."
        path = request.url.path
        what = next((name for part, name in _READ.items() if re.search(part, path)), None)
        return f"{_VARIABLES} must be able to read its {what or 'pull requests and issues'}."

    def _shown(self, text: str) -> str:
        text = text.replace(self._token, "***") if self._token else text
        return " ".join(text.split())[:200].rstrip(".")


def _reply(response: httpx.Response) -> GitHubReply:
    etag = response.headers.get("etag", "")
    etag = etag if etag.isascii() else ""
    if response.status_code == HTTPStatus.NOT_MODIFIED:
        return GitHubReply(None, etag)
    try:
        return GitHubReply(response.json(), etag)
    except (ValueError, RecursionError):
        raise GitHubError("its answer is not JSON.", "Check the API's address.") from None


def _message(response: httpx.Response) -> str:
    try:
        body = response.json()
        message = str(body["message"])
        errors = body.get("errors") or ()
        details = [
            e.get("message") or f"{e.get('field')} is {e.get('code')}"
            for e in errors
            if isinstance(e, dict)
        ]
        return ": ".join(map(str, (message, *details)))
    except (ValueError, KeyError, TypeError, RecursionError):
        return ""


def _permissions(response: httpx.Response) -> str:
    """GitHub lists the sets that would do, as in `issues=read,contents=read; statuses=read`."""
    sets = response.headers.get("x-accepted-github-permissions", "").split(";")
    named = (re.findall(r"(\w+)=(read|write|admin)", each) for each in sets)
    return ", or ".join(
        " and ".join(
            f'"{_PERMISSIONS.get(n, n.replace("_", " ").capitalize())}: {level}"'
            for n, level in each
        )
        for each in named
        if each
    )


def _rate_limit_wait(response: httpx.Response, attempt: int) -> float | None:
    """Seconds to wait, by GitHub's "Best practices for using the REST API"; None if no limit was
    hit.
    """
    if response.status_code not in (HTTPStatus.FORBIDDEN, HTTPStatus.TOO_MANY_REQUESTS):
        return None
    headers = response.headers
    if re.fullmatch(r"[0-9]{1,9}", after := headers.get("retry-after", "")):
        return int(after)
    reset = headers.get("x-ratelimit-reset", "")
    if headers.get("x-ratelimit-remaining") == "0" and re.fullmatch(r"[0-9]{1,12}", reset):
        return max(0, int(reset) - _now(response)) + 1
    if response.status_code == HTTPStatus.FORBIDDEN and "rate limit" not in _message(response):
        return None
    return _SECONDARY_SECONDS << attempt


def _now(response: httpx.Response) -> float:
    """The time by the server's clock, since ours may be off."""
    try:
        return parsedate_to_datetime(response.headers.get("date", "")).timestamp()
    except ValueError:
        return time.time()
