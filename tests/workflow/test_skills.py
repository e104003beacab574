"""The skills say only what the program has, and their installation spares the user's files."""

import json
import re
import tomllib
from pathlib import Path

import pytest
import skills_ref
from typer.testing import CliRunner

from stress_stack.cli.commands.skills import app
from stress_stack.domain.errors import InputError
from stress_stack.version import VERSION
from stress_stack.workflow import agent_skills
from stress_stack.workflow.agent_skills import SKILL_FOLDERS, Skill, shipped_skills
from support.page_checks import check, code_in
from support.repos import Repo, write

ROOT = Path(__file__).parents[2]
PAGES = {page.parent.name: page.read_text() for page in sorted(ROOT.glob("skills/*/SKILL.md"))}


@pytest.mark.parametrize("name", PAGES)
def test_a_skill_is_valid_and_names_only_what_exists(name, tmp_path):
    assert skills_ref.validate(ROOT / "skills" / name) == []
    assert any(code.startswith("stress-stack ") for code in code_in(PAGES[name]))
    check(PAGES[name], tmp_path)
    assert set(re.findall(r"`([\w-]+)`\s+skill", PAGES[name])) <= set(PAGES)


@pytest.mark.parametrize(
    ("page", "fault"),
    [
        ("`stress-stack lesons list`", "no command lesons"),
        ("`stress-stack lessons lst`", "no command lst"),
        ("`stress-stack lessons\nlist --all`", "No such option"),
        ("```sh\nstress-stack gate \\\n  --prr &\n```", "No such option"),
        ("`stress-stack gate main`", "too many"),
        ("`stress-stack gate`, with `--dry-run`", "no command here takes"),
        ("`gate.verfy`", "verfy"),
        ("`stress-stack spec set quotas.total many`", "many"),
    ],
)
def test_the_check_finds_a_planted_fault(page, fault, tmp_path):
    with pytest.raises(Exception, match=fault):
        check(page, tmp_path)


def test_every_skill_ships_and_the_router_names_it():
    assert {name: s.files["SKILL.md"].decode() for name, s in shipped_skills().items()} == PAGES
    routed = re.findall(r"\| `([\w-]+)` \|$", PAGES["stress-stack"], re.MULTILINE)
    assert sorted([*routed, "stress-stack"]) == sorted(PAGES)


@pytest.fixture
def root(tmp_path, monkeypatch):
    repo = Repo(tmp_path / "shop")
    write(repo.root, {"src/a.py": "", ".claude/settings.json": "{}"})
    monkeypatch.chdir(repo.root / "src")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    return repo.root


def run(*arguments):
    result = CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)["skills"]


def actions(*arguments):
    return {s["name"]: s["action"] for s in run(*arguments) if s["action"] != "none"}


def snapshot(root):
    paths = (path for path in root.rglob("*") if ".git" not in path.parts)
    return {path: path.is_file() and path.read_bytes() for path in paths}


def release(monkeypatch, **skills):
    made = {name: Skill(name, "", files) for name, files in skills.items()}
    monkeypatch.setattr(agent_skills, "shipped_skills", lambda: made)


def test_an_installation_is_previewed_made_and_undone_without_a_trace(root):
    before = snapshot(root)
    assert actions("install", "--dry-run") == dict.fromkeys(PAGES, "install")
    assert snapshot(root) == before
    run("install")
    for home in SKILL_FOLDERS:
        assert (root / home / "work/SKILL.md").read_text() == PAGES["work"]
    assert actions("install") == {}
    assert {state for s in run("list") for state in s["installed"].values()} == {"current"}
    assert actions("uninstall", "work", "--dry-run") == {"work": "remove"}
    assert actions("uninstall") == dict.fromkeys(PAGES, "remove")
    assert snapshot(root) == before
    run("install", "how", "--user")
    assert (root.parent / "home/.agents/skills/how/SKILL.md").exists()
    assert snapshot(root) == before


def test_an_upgrade_touches_only_what_we_wrote_and_is_unchanged(root, monkeypatch):
    folder, old, new = root / "kit", {"SKILL.md": b"1\n"}, {"SKILL.md": b"2\n"}
    write(folder, {"mine/notes.md": "mine\n", "twin/SKILL.md": b"1\n"})
    (folder / "linked").symlink_to("nowhere")
    names = ["mine", "twin", "linked", "edited", "crlf", "grown", "added"]
    release(monkeypatch, **dict.fromkeys(names, old), shrunk=old | {"a/b.md": b""}, retired=old)
    run("install", "--to", folder)
    edits = {"edited/SKILL.md": "mine\n", "grown/more.md": "mine\n", "added/notes.md": "mine\n"}
    write(folder, edits | {"crlf/SKILL.md": b"1\r\n"})
    release(monkeypatch, **dict.fromkeys([*names, "shrunk"], new) | {"grown": {"more.md": b"2"}})
    kept = dict.fromkeys(["mine", "twin", "linked", "edited", "grown"], "keep")
    upgraded = dict.fromkeys(["crlf", "added", "shrunk"], "upgrade")
    assert actions("install", "--to", folder) == kept | upgraded | {"retired": "remove"}
    assert snapshot(folder / "shrunk") == {folder / "shrunk/SKILL.md": b"2\n"}
    run("uninstall", "--to", folder)
    left = {str(path.relative_to(folder)): text for path, text in snapshot(folder).items() if text}
    del left[agent_skills.RECEIPT_FILE]
    theirs = dict.fromkeys([*edits, "mine/notes.md"], b"mine\n")
    assert left == theirs | dict.fromkeys(["twin/SKILL.md", "grown/SKILL.md"], b"1\n")


def test_an_interrupted_upgrade_is_finished_by_the_next(root, monkeypatch):
    release(monkeypatch, one={"SKILL.md": b"1"}, two={"SKILL.md": b"1"})
    run("install", "--to", root)
    release(monkeypatch, one={"SKILL.md": b"2"}, two={"SKILL.md": b"2"})

    def fill_the_disk(path, content):
        if path.parent.name == "two":
            raise OSError("No space left on device")
        path.write_bytes(content)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(agent_skills, "write_atomically", fill_the_disk)
        run("install", "--to", root)
    assert actions("install", "--to", root) == {"two": "upgrade"}


def test_a_plugin_holds_the_skills_and_manifests_of_this_version(root):
    folder = root / "plugin"
    run("install", "--plugin", folder)
    assert {page.parent.name for page in folder.glob("skills/*/SKILL.md")} == set(PAGES)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for name in ("plugin.json", ".claude-plugin/plugin.json"):
        manifest = json.loads((folder / name).read_text())
        assert (manifest["name"], manifest["version"]) == (project["name"], VERSION)
    (listed,) = json.loads((folder / ".claude-plugin/marketplace.json").read_text())["plugins"]
    assert (listed["name"], listed["source"]) == (project["name"], "./")
    run("uninstall", "how", "--plugin", folder)
    assert (folder / "plugin.json").exists()
    run("uninstall", "--plugin", folder)
    assert not folder.exists()


def test_links_and_receipts_that_lead_elsewhere_are_refused(root):
    with pytest.raises(InputError, match="babysit"):
        run("install", "babysitt")
    (root / ".claude/skills").symlink_to("../.agents/skills")
    assert len(run("install", "how")) == 1
    outside = {"format_version": 1, "files": {"../../src/a.py": [agent_skills._digest(b"")]}}
    for receipt, message in ((outside, "damaged"), ({"format_version": 2}, "Upgrade")):
        (root / SKILL_FOLDERS[0] / agent_skills.RECEIPT_FILE).write_text(json.dumps(receipt))
        with pytest.raises(InputError, match=message):
            run("uninstall")
    assert (root / "src/a.py").exists()
    (root / ".claude/skills").unlink()
    (root / ".claude/skills").symlink_to(root.parent)
    with pytest.raises(InputError, match="--to"):
        run("install")


def test_a_committed_link_and_receipt_remove_nothing_but_skills(root):
    def plant(folder, name):
        files = {name: [agent_skills._digest((folder / name).read_bytes())]}
        write(
            folder, {agent_skills.RECEIPT_FILE: json.dumps({"format_version": 1, "files": files})}
        )

    link = root / ".claude/skills"
    for target, name in (("..", ".git/HEAD"), ("../.git", "HEAD")):
        link.symlink_to(target)
        plant(link, name)
        with pytest.raises(InputError, match="--to"):
            run("install", "how")
        link.unlink()
    link.symlink_to("../src")
    plant(link, "a.py")
    run("install")
    assert (root / "src/a.py").exists() and (root / ".git/HEAD").exists()
