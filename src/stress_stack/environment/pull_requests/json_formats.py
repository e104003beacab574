"""Read pull requests from JSON: in our own format, the REST API's, or that of gh.

A file may be one document, JSON lines, or several documents one after another.
"""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from stress_stack.domain.errors import InputError
from stress_stack.domain.prose import quote
from stress_stack.domain.text import decode_strictly
from stress_stack.environment.pull_requests.matching import SHORTEST_ID
from stress_stack.environment.pull_requests.records import (
    BranchCommit,
    IssueRecord,
    PullRecord,
    closed_issues,
)
from stress_stack.store.records import VERSION_FIELD, check_version

MOST_BYTES = 64 * 2**20
_FORMAT_VERSION = 1
_HINT = (
    "Write it with `gh pr list --state merged --limit 1000 "
    "--json number,title,body,createdAt,mergeCommit,closingIssuesReferences`."
)
_BETWEEN_DOCUMENTS = re.compile(r"[\s,\ufeff\x1a\x1e]*")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_REPOSITORY_URL = re.compile(r"https?://[^/]+/([^/]+/[^/]+)/(?:pull|issues)/")
_COMMIT_FIELDS = ("commit", "mergeCommit", "merge_commit_sha")
_OPENED = ("created_at",)


class FieldError(ValueError):
    """Its message is worded to follow the name of the object that holds the field."""


@dataclass(frozen=True)
class JsonFields:
    """One JSON object. Names are matched whatever their case, with or without underscores."""

    values: Mapping[str, object]

    @classmethod
    def of(cls, data: object) -> "JsonFields":
        if not isinstance(data, dict):
            raise FieldError("is not a JSON object")
        return cls({_key(name): value for name, value in data.items()})

    def has(self, *names: str) -> bool:
        return any(_key(name) in self.values for name in names)

    def get(self, *names: str) -> object:
        found = (self.values.get(_key(name)) for name in names)
        return next((value for value in found if value not in (None, "")), None)

    def text(self, *names: str) -> str:
        value = self.get(*names)
        if isinstance(value, dict | list):
            raise FieldError(f'has a "{names[0]}" that is not text')
        return "" if value is None else str(value)

    def number(self) -> int:
        given = self.text("number").strip()
        if found := re.fullmatch(r"#?([0-9]{1,9})(\.0*)?", given):
            return int(found[1])
        raise FieldError(f"has the number {quote(given)}" if given else 'has no "number"')

    def time(self, *names: str) -> int | None:
        """In seconds since the epoch. A time with no zone is taken to be in UTC."""
        if not (given := self.text(*names).strip()):
            return None
        if re.fullmatch(r"[0-9]{9,10}(\.[0-9]+)?|[0-9]{12,13}", given):
            return int(float(given)) // (1000 if len(given.partition(".")[0]) > 10 else 1)
        try:
            moment = datetime.fromisoformat(given.upper().removesuffix(" UTC"))
            return int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())
        except ValueError:
            raise FieldError(
                f"has the date {quote(given)}, which is not written like 2024-05-31T09:00:00Z"
            ) from None

    def items(self, *names: str) -> list[object] | None:
        """A list, also where GraphQL has wrapped it in `nodes` or PowerShell has unwrapped it."""
        value = self.get(*names)
        if isinstance(value, dict):
            value = value.get("nodes", [value])
        return value if isinstance(value, list) else None

    def inner(self, *names: str) -> "JsonFields":
        value = self.get(*names)
        return JsonFields.of(value if isinstance(value, dict) else {})


def read_pulls_file(path: Path, slug: str | None) -> tuple[PullRecord, ...]:
    """An object with no commit is an issue, which a pull request may close."""
    pulls: list[tuple[str, PullRecord, JsonFields]] = []
    issues: dict[int, IssueRecord] = {}
    place, count = "", 0
    try:
        for count, data in enumerate(_entries(path, _text(path)), 1):
            place = f"entry {count}"
            fields = JsonFields.of(data)
            if not fields.has(*_COMMIT_FIELDS):
                issues[fields.number()] = read_issue(fields)
            elif pull := read_pull(fields):
                pulls.append((place, pull, fields))
        if count and not pulls:
            raise InputError(f"{path} has no pull request with a merge commit.", _HINT)
        linked = []
        for place, pull, fields in pulls:  # noqa: B007 - the error names it
            linked.append(replace(pull, issues=_issues_of(pull, fields, issues, slug)))
    except FieldError as error:
        raise InputError(f"{path}: {place} {error}.", _HINT) from None
    return tuple(linked)


def read_pull(fields: JsonFields) -> PullRecord | None:
    """The pull request without its issues, or None if it was not merged."""
    state = fields.text("state").strip().lower()
    # The REST API gives an unmerged one the id of a trial merge.
    unmerged = fields.has("merged_at") and not fields.get("merged_at") and state != "merged"
    is_nested = isinstance(fields.get(*_COMMIT_FIELDS), dict)
    commit = (
        fields.inner(*_COMMIT_FIELDS).text("oid") if is_nested else fields.text(*_COMMIT_FIELDS)
    )
    if unmerged or state == "open" or not (commit := commit.strip().lower()):
        return None
    if not re.fullmatch(rf"[0-9a-f]{{{SHORTEST_ID},64}}", commit):
        raise FieldError(f"has the commit {quote(commit)}, which is not a commit's id")
    if not fields.has("title"):
        raise FieldError('has no "title"')
    branch = fields.items("commits")
    return PullRecord(
        fields.number(),
        fields.text("title"),
        fields.text("body"),
        commit,
        fields.time(*_OPENED),
        tuple(map(read_commit, branch)) if branch else None,
    )


def read_issue(fields: JsonFields) -> IssueRecord:
    return IssueRecord(
        fields.number(), fields.text("title"), fields.text("body"), fields.time(*_OPENED)
    )


def read_commit(data: object) -> BranchCommit:
    outer = JsonFields.of(data)
    fields = outer.inner("commit") if outer.has("commit") else outer
    subject = fields.text("message", "messageHeadline").partition("\n")[0].strip()
    return BranchCommit(subject, fields.time("authoredDate") or fields.inner("author").time("date"))


def _issues_of(
    pull: PullRecord, fields: JsonFields, apart: dict[int, IssueRecord], slug: str | None
) -> tuple[IssueRecord, ...]:
    slug = _slug(fields) or slug
    found: dict[int, IssueRecord | None] = {}
    for data in fields.items("issues", "closingIssuesReferences") or ():
        issue = JsonFields.of(data if isinstance(data, dict) else {"number": data})
        if issue.has("title", "body"):
            found[issue.number()] = read_issue(issue)
        elif slug is None or _slug(issue) in (None, slug.lower()):
            found[issue.number()] = apart.get(issue.number())
    for number in closed_issues(f"{pull.title}\n{pull.body}", slug):
        found.setdefault(number, apart.get(number))
    return tuple(issue for issue in found.values() if issue)


def _slug(fields: JsonFields) -> str | None:
    found = _REPOSITORY_URL.match(fields.text("html_url", "url"))
    return found[1].lower() if found else None


def _entries(path: Path, text: str) -> Iterator[object]:
    decoder, at = json.JSONDecoder(strict=False), 0
    while (at := _past_gap(text, at)) < len(text):
        try:
            document, at = decoder.raw_decode(text, at)
            yield from _flattened(path, document)
        except json.JSONDecodeError as error:
            cause = f"{path}:{error.lineno}:{error.colno}: this is not JSON: {error.msg}."
            raise InputError(cause, _HINT) from None
        except (RecursionError, ValueError):
            raise InputError(f"{path} is nested too deeply, or has a huge number.", _HINT) from None


def _past_gap(text: str, at: int) -> int:
    gap = _BETWEEN_DOCUMENTS.match(text, at)
    return gap.end() if gap else at


def _flattened(path: Path, document: object) -> Iterator[object]:
    if isinstance(document, list):
        for item in document:
            yield from _flattened(path, item)
    elif isinstance(document, dict) and (fields := JsonFields.of(document)).has("pulls"):
        check_version(_version(path, fields), path, _FORMAT_VERSION)
        yield from _flattened(path, [fields.items("pulls") or [], fields.items("issues") or []])
    elif document is not None:
        yield document


def _text(path: Path) -> str:
    if not path.is_file():
        raise InputError(f"stages.ingest.pulls_file: {path} is not a file.", _HINT)
    if path.stat().st_size > MOST_BYTES:
        raise InputError(
            f"{path} is larger than {MOST_BYTES >> 20} MiB.", "Keep fewer pull requests or fields."
        )
    text = decode_strictly(path.read_bytes(), path)
    if not text.strip():
        raise InputError(f"{path} is empty.", _HINT)
    return _COLOUR.sub("", text)


def _key(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).lower()


def _version(path: Path, document: JsonFields) -> int:
    """A file that a person or a script wrote may have no version, or have it as text."""
    given = str(document.get(VERSION_FIELD) or _FORMAT_VERSION)
    if found := re.fullmatch(r"([1-9][0-9]{0,8})(\.0)?", given):
        return int(found[1])
    raise InputError(f"{path} has the {VERSION_FIELD} {quote(given)}.", "Correct it to 1.")
