"""The manual's links lead somewhere, and its specs and commands are real."""

import json
import re
from pathlib import Path
from urllib.parse import urlsplit

import jsonschema
import pytest
import yaml
from markdown_it import MarkdownIt

from stress_stack.cli.command_table import COMMANDS
from stress_stack.cli.reference import refreshed
from stress_stack.spec.loader import load_spec
from stress_stack.spec.schema import json_schema
from support.page_checks import check

ROOT = Path(__file__).parents[2]
PATTERNS = ("*.md", "docs/**/*.md", "example/*.md", "evidence/*.md", "skills/*/*.md")
PAGES = {
    str(path.relative_to(ROOT)): path.read_text(encoding="utf-8")
    for pattern in PATTERNS
    for path in sorted(ROOT.glob(pattern))
}
MANUAL = [name for name in PAGES if name.startswith(("docs/", "README", "AGENTS"))]
MARKDOWN = MarkdownIt("commonmark").enable("table")


def specs():
    """Each YAML block is one, unless its first line names a file of CI's."""
    found = {f"specs/{p.name}": p.read_text(encoding="utf-8") for p in ROOT.glob("specs/*")}
    found["stress.yaml"] = (ROOT / "stress.yaml").read_text(encoding="utf-8")
    for name, page in PAGES.items():
        for block in MARKDOWN.parse(page):
            if block.info == "yaml" and not block.content.startswith("# .github/"):
                version = "" if re.search("^version:", block.content, re.M) else "version: 1\n"
                found[f"{name}:{block.map[0] + 1}"] = version + block.content
    return found


SPECS = specs()


def anchors(page):
    tokens = MARKDOWN.parse(page)
    headings = (tokens[at + 1].content for at, t in enumerate(tokens) if t.type == "heading_open")
    return {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings}


def links(page):
    inline = (child for token in MARKDOWN.parse(page) for child in token.children or ())
    return [link for t in inline if (link := t.attrGet("href") or t.attrGet("src"))]


def broken_links(name, page):
    broken = []
    for link in links(page):
        url = urlsplit(link)
        target = (ROOT / name).parent / url.path if url.path else ROOT / name
        if not url.scheme and not (
            target.exists() and (not url.fragment or url.fragment in anchors(target.read_text()))
        ):
            broken.append(link)
    return broken


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    assert broken_links(name, PAGES[name]) == []


def test_a_broken_link_is_found():
    page = "[a](spec.md#keys) [b](spec.md#locks)\n\n| c |\n|---|\n| ![d](gone.png) |"
    assert broken_links("docs/concepts.md", page) == ["spec.md#locks", "gone.png"]


def test_the_readme_lists_every_page():
    assert {name for name in MANUAL if name != "README.md"} - set(
        links(PAGES["README.md"])
    ) == set()


def test_the_specs_are_found():
    assert {"specs/minimal.yaml", "docs/spec.md", "docs/how-to/compare-agents.md"} <= {
        s.split(":")[0] for s in SPECS
    }


@pytest.mark.parametrize("name", sorted(SPECS))
def test_a_spec_is_valid(tmp_path, name):
    (tmp_path / "stress.yaml").write_text(SPECS[name], encoding="utf-8")
    assert load_spec(folder=tmp_path).origins["version"] == "project"
    # Editors read YAML 1.2, in which a day is text.
    as_edited = json.loads(json.dumps(yaml.safe_load(SPECS[name]), default=str))
    jsonschema.Draft202012Validator(json_schema()).validate(as_edited)


@pytest.mark.parametrize("name", MANUAL)
def test_a_page_names_only_commands_and_keys_that_exist(name, tmp_path):
    check(PAGES[name], tmp_path, loose_flags=False)


def test_the_commands_reference_is_current():
    page = PAGES["docs/commands.md"]
    assert all(f"**`{name}" in page for name in COMMANDS)
    assert refreshed(page) == page, "run: python -m stress_stack.cli.reference docs/commands.md"


def test_troubleshooting_quotes_real_messages():
    source = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("src/**/*.py"))
    quoted = re.findall(r'"([^"]+)"', PAGES["docs/how-to/troubleshooting.md"])
    assert quoted and [message for message in quoted if message not in source] == []


def test_the_architecture_page_names_real_files():
    files = [f"/{path}" for path in (ROOT / "src").rglob("*.py")]
    named = re.findall(r"`(?!tests/)([\w/]+\.py)`", PAGES["docs/architecture.md"])
    assert (
        named and [name for name in named if not any(f.endswith(f"/{name}") for f in files)] == []
    )
