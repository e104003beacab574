from contextlib import closing

import pytest

from stress_stack.environment.pull_requests.client import GitHubClient, GitHubError
from stress_stack.environment.pull_requests.endpoint import GitHubEndpoint
from support.github import SLUG, TOKEN, Answer, serving

ISSUE = f"/repos/{SLUG}/issues/1"
SECONDARY = {"message": "You have exceeded a secondary rate limit."}


def spent(seconds):
    """The server's clock is years behind ours."""
    headers = {"Date": "Sun, 09 Sep 2001 01:46:40 GMT", "x-ratelimit-remaining": "0"}
    reset = {"x-ratelimit-reset": str(1_000_000_000 + seconds)}
    return Answer(403, {"message": "API rate limit exceeded"}, headers | reset)


@pytest.fixture
def waits():
    return []


@pytest.fixture
def client(github, waits):
    github.issue(1, "Bug", "", "2026-01-01")
    with closing(
        GitHubClient(GitHubEndpoint(github.api, TOKEN), lambda _: None, waits.append)
    ) as client:
        yield client


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ([spent(30)], [31]),
        ([Answer(429, SECONDARY, {"Retry-After": "7"})], [7]),
        ([Answer(403, SECONDARY)] * 2, [60, 120]),
        ([Answer(502, b"Bad gateway"), Answer(503)], [0.5, 2]),
    ],
)
def test_it_waits_as_told_and_asks_again(client, github, waits, script, expected):
    github.script = list(script)
    assert client.get(ISSUE).data["title"] == "Bug"
    assert waits == expected


@pytest.mark.parametrize(
    ("answer", "cause", "requests"),
    [
        (spent(3000), "rate limit holds for another 3001 s", 1),
        (Answer(403, SECONDARY), "rate limit", 3),
        (Answer(429, SECONDARY, {"Retry-After": "0"}), "rate limit", 5),
        (Answer(500), "it answered 500", 3),
        (Answer(401, {"message": "Bad credentials"}), "401 Bad credentials", 1),
        (Answer(301, None, {"Location": "1"}), "redirects without end", 4),
    ],
)
def test_it_gives_up_in_bounded_time(client, github, waits, answer, cause, requests):
    github.broken["issues/1"] = answer
    with pytest.raises(GitHubError, match=cause):
        client.get(ISSUE)
    assert len(github.requests) == requests
    assert sum(waits) <= 200


def test_a_renamed_repository_is_followed(client, github):
    github.script = [Answer(301, None, {"Location": github.api + ISSUE})]
    assert client.get("/repos/acme/old-name/issues/1").data["title"] == "Bug"


def test_no_link_or_redirect_leads_to_another_server(client, github):
    with serving() as other:
        link = {"Link": f'<{other.api}{ISSUE}>; rel="next"'}
        for answer in (Answer(302, None, {"Location": other.api + ISSUE}), Answer(200, [], link)):
            github.script = [answer]
            with pytest.raises(GitHubError, match="another host"):
                list(client.pages(ISSUE))
        assert other.requests == []


@pytest.mark.parametrize(
    ("api", "token", "cause"),
    [
        ("http://code.invalid/api/v3", TOKEN, "plain http"),
        ("https://code.invalid/api/v3", "two\nlines", "a character that no token has"),
    ],
)
def test_a_token_that_would_be_exposed_is_refused_before_any_request(api, token, cause):
    with pytest.raises(GitHubError, match=cause) as refusal:
        GitHubClient(GitHubEndpoint(api, token), lambda _: None)
    assert token not in str(refusal.value)
