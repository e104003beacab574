import json

import pytest

from stress_stack.domain.errors import InputError, SpecError
from stress_stack.environment.pull_requests.json_formats import MOST_BYTES, read_pulls_file
from stress_stack.environment.pull_requests.records import (
    Issue,
    IssueRecord,
    Pull,
    PullRecord,
    cleaned,
    closed_issues,
)

COMMIT = "0123456789abcdef0123456789abcdef01234567"
ISSUE = {"number": 1, "title": "Café", "body": "Off", "createdAt": "2026-01-01T00:00:00Z"}
OURS = {"number": 7, "title": "Fix", "body": None, "commit": COMMIT, "issues": [ISSUE]}
GH = {
    "number": 7,
    "title": "Fix",
    "body": "",
    "url": "https://github.com/acme/shop/pull/7",
    "mergeCommit": {"oid": COMMIT},
    "closingIssuesReferences": [
        {"number": 1, "url": "https://github.com/acme/shop/issues/1"},
        {"number": 2, "url": "https://github.com/acme/other/issues/2"},
    ],
}
UNMERGED = {"number": 8, "title": "Open", "mergeCommit": None}
LISTS = [[GH, UNMERGED], [ISSUE, ISSUE | {"number": 2}]]


@pytest.mark.parametrize(
    "content",
    [
        json.dumps({"format_version": 1, "pulls": [OURS]}).encode(),
        json.dumps(OURS, ensure_ascii=False, indent=2).replace("\n", "\r\n").encode("utf-8-sig"),
        json.dumps([OURS | {"number": "#7", "commit": COMMIT.upper()}]).encode("utf-16"),
        "\n".join(map(json.dumps, LISTS)).encode(),
        "\n\n".join(json.dumps(entry) for part in LISTS for entry in part).encode(),
        b"".join(json.dumps(part).encode("utf-8-sig") for part in LISTS),
    ],
    ids=["ours", "windows", "powershell", "gh twice", "lines", "joined with marks"],
)
def test_each_way_of_saving_gives_the_same(tmp_path, content):
    (path := tmp_path / "pulls.json").write_bytes(content)
    issue = IssueRecord(1, "Café", "Off", 1767225600)
    assert read_pulls_file(path, None) == (PullRecord(7, "Fix", "", COMMIT, None, None, (issue,)),)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("7\tFix\ttopic\tMERGED", "entry 1 is not a JSON object"),
        (json.dumps(OURS) + '\n{"number": ', r"pulls.json:2:12: this is not JSON"),
        (json.dumps([{"number": 7, "title": "Fix"}]), "no pull request with a merge commit"),
        (json.dumps([OURS, OURS | {"commit": "main"}]), 'entry 2 has the commit "main"'),
        (json.dumps(OURS | {"created_at": "01/02/2026"}), 'has the date "01/02/2026"'),
        (json.dumps({"format_version": 2, "pulls": []}), "has format 2, .* up to format 1"),
        (json.dumps({"format_version": "x", "pulls": []}), 'has the format_version "x"'),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=range(9),
)
def test_a_bad_file_is_refused_with_its_place(tmp_path, content, cause):
    (path := tmp_path / "pulls.json").write_text(content)
    with pytest.raises(InputError, match=cause):
        read_pulls_file(path, None)


def test_a_file_past_the_limit_is_refused(tmp_path):
    with (path := tmp_path / "pulls.json").open("wb") as file:
        file.truncate(MOST_BYTES + 1)
    with pytest.raises(InputError, match="larger than 64 MiB"):
        read_pulls_file(path, None)


def test_ingest_reads_the_file_and_notices_when_it_changes(shop, github):
    commit, path = shop.change("Fix it"), shop.root / "pulls.json"
    shop.configure("pulls_file: pulls.json")
    undated = [{"number": number, "title": "Undated"} for number in (3, 9)]
    path.write_text(json.dumps(OURS | {"commit": commit[:8], "issues": [ISSUE, *undated]}))
    issues = (Issue(1, "Café", "Off"), Issue(3, "Undated", ""))
    assert shop.ingest().pulls == {commit: Pull(7, "Fix", "", issues)}
    assert shop.ingest().ran == 0

    path.write_text(json.dumps(OURS))
    assert "No pull request in stages.ingest.pulls_file" in shop.ingest().notes
    assert github.requests == []


def test_without_its_commits_a_rebased_series_is_told_by_its_dates(shop):
    for number in (1, 2):
        authored = f"--date=2026-01-0{number}T00:00:00Z"
        shop.git("commit", "--quiet", "--allow-empty", authored, "-m", "Step", date="2026-01-20")
    last, squash = shop.git("rev-parse", "HEAD").strip(), shop.change("Squashed")
    pulls = [OURS | {"commit": last}, OURS | {"commit": squash, "number": 8}]
    (shop.root / "pulls.json").write_text(json.dumps(pulls))
    shop.configure("pulls_file: pulls.json")
    assert list(shop.ingest().pulls) == [squash]


def test_a_repository_cannot_name_a_file_outside_itself(shop, tmp_path):
    (tmp_path / "pulls.json").write_text(json.dumps(OURS))
    (shop.root / "pulls.json").symlink_to(tmp_path / "pulls.json")
    shop.configure("pulls_file: pulls.json")
    with pytest.raises(SpecError, match="outside the repository"):
        shop.ingest()


def test_templates_are_stripped_and_code_is_not():
    code = "```html\n<!-- kept -->\n- [ ] kept\n\n\n\n# kept\n```"
    body = (
        "<!--\nThanks! Write `Fixes #1`.\n-->\n## Bug\n### Steps\n\n"
        f"Render `![a](b)`:![shot](https://x.invalid/a.png)<img src='b.png'>\n\n{code}\n\n"
        "### Version\n\n_No response_\n\n"
        "## Checklist\n\n- [x] Tests were added,\n      and pass\n* [ ] Docs\n\n"
        "## Links\n- [x](https://x.invalid)\n\n## Screenshots\n[![b](c)](d)\n"
    )
    assert cleaned(body.replace("\n", "\r\n")) == (
        f"## Bug\n### Steps\n\nRender `![a](b)`:\n\n{code}\n\n## Links\n- [x](https://x.invalid)"
    )


def test_closing_keywords_are_githubs():
    text = (
        "Closes: #1, FIXES Acme/Shop#2, resolved https://github.com/acme/shop/issues/3, fix GH-4. "
        "See #5, prefixes #6, fixes other/shop#7 <!-- fixes #8 --> `fixes #9`\n- [x] closes #10"
    )
    assert closed_issues(text, "acme/shop") == [1, 2, 3, 4, 10]
