import json
import os

import pytest

from stress_stack.agents.dispatch.briefs import compose_brief
from stress_stack.agents.dispatch.plan import plan_dispatch
from stress_stack.agents.dispatch.routing import DispatchOrder
from stress_stack.agents.role_routes import Route
from stress_stack.spec.loader import config_folder, load_spec
from stress_stack.workflow.merge_gate.checks import run_gate
from stress_stack.workflow.merge_gate.verdict import current_verdict
from support.merge_gate import GatedRepo, run, spec
from support.repos import Repo, write
from support.sandboxes import require

FILES = {"app.txt": "good\n", "tests/a.txt": "a\n", "tests/b.txt": "b\n", ".gitignore": "*.log\n"}
CHECK = "grep -q good app.txt"


@pytest.fixture(autouse=True)
def outside_actions(monkeypatch):
    monkeypatch.delenv("GITHUB_BASE_REF", raising=False)


@pytest.fixture
def shop(tmp_path):
    return GatedRepo(tmp_path / "shop", FILES | {"stress.yaml": spec(protected=["tests/**"])})


def protected(failures):
    return {
        path: why.split(", though")[0]
        for (kind, path), why in failures.items()
        if kind == "protected"
    }


def test_a_change_that_removes_its_own_protection_fails(shop):
    shop.on_main({"stress.yaml": spec(protected=["tests/**"], verify=[CHECK])})
    shop.commit("Loosen", {"stress.yaml": spec(verify=["true"]), "tests/a.txt": "", "app.txt": ""})
    verdict = shop.cli("gate", "--trust", status=1).out
    assert "protected: tests/a.txt: changed" in verdict
    assert "drops `tests/**` from gate.protected" in verdict
    assert f"drops `{CHECK}` from gate.verify" in verdict
    assert f"verify: {CHECK}: exited with 1" in verdict
    assert "failed, with 4 faults" in verdict


def test_the_spec_may_be_tightened_and_nothing_else(shop):
    for text, why in {
        spec(): "drops `tests/**`",
        spec(protected=["tests/**"], allow_additions=True): "allows additions to `**`",
        "version: 1\ngate: {protcted: []}\n": 'unknown key "protcted"',
        None: "deletes the gate's rules",
    }.items():
        shop.write({"stress.yaml": text})
        assert why in shop.failures()["spec", "stress.yaml"]
    shop.write({"stress.yaml": spec(protected=["tests/**", "app.txt"], verify=["false"])})
    assert shop.passes()["changed"] == ["stress.yaml"]


def test_no_layer_and_no_other_spec_can_loosen_it(shop, tmp_path):
    other = GatedRepo(tmp_path / "other", {"stress.yaml": spec(protected=["x"])})
    loose = spec(protected=[], allow_additions=["**"])
    write(config_folder(), {"stress.yaml": loose})
    elsewhere = f"target: {{repo: {other.root}, ref: change}}\n"
    shop.write({"stress.local.yaml": loose + elsewhere, "sub/stress.yaml": loose})
    shop.commit("Add a test", {"tests/new.txt": "new\n"})
    shop.git("tag", "main")
    for options in ({}, {"cwd": "sub"}):
        assert protected(shop.failures(**options)) == {"tests/new.txt": "added"}
    assert "is ignored: only main's spec counts" in shop.cli("gate", status=1).out


def test_rules_in_stress_yml_hold_from_any_folder_and_under_another_name(tmp_path):
    shop = GatedRepo(tmp_path / "shop", FILES | {"stress.yml": spec(protected=["tests/**"])})
    shop.write({"tests/a.txt": "", "sub/stress.yaml": spec(verify=["true"])})
    assert protected(shop.failures(cwd="sub")) == {"tests/a.txt": "changed"}
    shop.write({"stress.yml": None, "stress.yaml": spec(verify=["true"])})
    assert protected(shop.failures()) == {"tests/a.txt": "changed"}


def test_the_rules_are_those_of_the_bases_tip_and_the_diff_is_from_the_fork(shop):
    shop.commit(
        "Change", {"app.txt": "better\n", "stress.yaml": spec(protected=["tests/**"], timeout=5)}
    )
    shop.git("switch", "--quiet", "main")
    shop.commit("Tighten", {"stress.yaml": spec(protected=["tests/**", "app.txt"]), "tests/c": ""})
    shop.git("switch", "--quiet", "change")
    assert list(shop.failures()) == [("protected", "app.txt")]


def test_what_a_merge_brings_from_the_base_is_no_part_of_the_change(shop):
    shop.commit("Change", {"app.txt": "better\n"})
    shop.git("switch", "--quiet", "main")
    shop.commit("Add a test", {"tests/c": ""})
    shop.git("switch", "--quiet", "change")
    shop.git("merge", "--quiet", "--no-commit", "main")
    assert shop.passes()["changed"] == ["app.txt"]
    assert "A merge is unfinished" in shop.cli("preflight", status=1).out


def test_a_commit_on_the_local_main_is_judged_against_the_remotes(shop):
    shop.git("update-ref", "refs/remotes/origin/main", "main")
    shop.on_main({"stress.yaml": spec(protected=["other"]), "tests/a.txt": ""})
    assert ("protected", "tests/a.txt") in shop.failures()


def test_every_way_to_touch_a_protected_file_is_listed(shop):
    odd = ['tests/a "b"\tc\n.txt', "tests/-é [x]*.txt", os.fsdecode(b"tests/\xff.txt")]
    names = ("mode", "link", "assumed", "skipped", "staged", "committed")
    shop.on_main({f"tests/{name}": "same\n" for name in names} | dict.fromkeys(odd, "odd\n"))
    shop.commit("Hide", {"tests/committed": "other\n"})
    shop.write({"tests/staged": "other\n", "tests/forced.log": "x"})
    shop.git("add", "--force", "tests")
    shop.git("mv", "tests/a.txt", "moved.txt")
    shop.git("update-index", "--assume-unchanged", "tests/assumed")
    shop.git("update-index", "--skip-worktree", "tests/skipped")
    shop.write({"tests/committed": "same\n", "tests/staged": "same\n", "tests/link": None})
    shop.write(
        dict.fromkeys([*odd, "tests/assumed", "tests/skipped", "Tests/new", "tests/x.log"], "x")
    )
    (shop.root / "tests/mode").chmod(0o755)
    (shop.root / "tests/link").symlink_to("b.txt")
    index = (shop.root / ".git/index").read_bytes()
    assert protected(shop.failures()) == {
        **dict.fromkeys([*odd, "tests/assumed", "tests/skipped", "tests/link"], "changed"),
        **dict.fromkeys(["Tests/new", "tests/forced.log"], "added"),
        "tests/a.txt": "deleted",
        "tests/mode": "given another mode",
        "tests/staged": "in the index, changed",
        "tests/committed": "in the last commit, changed",
    }
    assert (shop.root / ".git/index").read_bytes() == index
    assert "\\udcff" in shop.cli("gate", status=1).out


def test_a_link_neither_hides_an_edit_nor_stands_in_for_a_folder(shop):
    (shop.root / "tests/data").symlink_to("../data")
    (shop.root / "stress.yaml").unlink()
    (shop.root / "stress.yaml").symlink_to("real.yaml")
    shop.on_main({"data/x": "1", "real.yaml": spec(protected=["tests/**", "ci/jobs/*.sh"])})
    shop.write({"data/x": "2", "real.yaml": spec(protected=["tests/**"])})
    (shop.root / "ci").symlink_to("data")
    assert set(shop.failures()) == {
        ("protected", "data/x"),
        ("protected", "ci"),
        ("verify", "gate.verify"),
        ("spec", "stress.yaml"),
    }


def test_a_new_ignore_rule_does_not_hide_a_protected_file(shop):
    shop.on_main({"tests/.gitignore": "made/\n", "tests/unit/a": ""})
    shop.write(dict.fromkeys(("tests/made/x", "tests/x.log", "tests/.cache/.gitignore"), "*"))
    shop.write({".gitignore": "*.log\nconftest.py\n", "tests/conftest.py": ""})
    shop.write({"tests/unit/.gitignore": "*"})
    assert set(protected(shop.failures())) == {"tests/conftest.py", "tests/unit/.gitignore"}


def test_allowed_additions_are_only_new_plain_files(shop):
    shop.on_main({"stress.yaml": spec(protected=["./tests/"], allow_additions=["tests/*.txt"])})
    shop.write({"tests/new.txt": "new\n"})
    shop.passes()
    shop.write({"tests/a.txt": "", "tests/conftest.py": ""})
    (shop.root / "tests/link.txt").symlink_to("../app.txt")
    assert set(protected(shop.failures())) == {"tests/a.txt", "tests/conftest.py", "tests/link.txt"}


def test_a_spec_in_a_subfolder_rules_that_folder(shop):
    rules = spec(protected=["tests", "nothing/*"], verify=["sh check.sh npm test"])
    saved = b"\xef\xbb\xbf" + rules.replace("\n", "\r\n").encode()
    shop.on_main({"api/stress.yaml": saved, "api/tests/t": "", "api/check.sh": "false"})
    shop.write({"api/tests/t": "x", "api/check.sh": "true", "api/package.json": "{}"})
    said = shop.cli("gate", "--trust", cwd="api/tests", status=1).out
    assert "api/tests/t: changed" in said
    assert "failed, with 1 fault" in said
    assert "`nothing/*` matches no file" in said
    assert "edits api/check.sh, api/package.json, which a verify command names" in said


def test_every_spec_on_the_base_protects_its_folder_wherever_the_gate_is_run(shop):
    inner = spec(protected=["golden"], verify=["true"])
    files = {"api/stress.yaml": inner, "web/stress.yaml": inner, "web/golden": ""}
    files |= {"demo/stress.yaml": "version: 1\n", "samples/stress.yaml": "broken: ["}
    shop.on_main(files | {"stress.yaml": spec(protected=["tests/**"], verify=[CHECK])})
    shop.write({"api/code": ""})
    assert not shop.passes(cwd="api")["notes"][1:]
    assert "api/stress.yaml: the change touches api/code" in shop.passes(cwd="demo")["notes"][0]
    shop.write({"app.txt": "bad\n", "tests/a.txt": "", "web/golden": "x"})
    assert set(shop.failures(cwd="api")) == {
        ("protected", "tests/a.txt"),
        ("protected", "web/golden"),
        ("spec", "stress.yaml"),
    }


def test_a_base_that_asks_nothing_gives_no_verdict(tmp_path):
    bare = GatedRepo(tmp_path / "bare", FILES)
    bare.write({"stress.yaml": spec(verify=["true"])})
    assert "main has no stress.yaml" in bare.cli("gate", "--trust", status=2).err
    bare.on_main({"stress.yaml": "version: 1\n"})
    bare.git("update-ref", "refs/remotes/origin/main", "main")
    assert "neither gate.verify nor" in bare.cli("gate", "--json", status=2).json["error"]
    assert 'no branch or commit "--all"' in bare.cli("gate", "--base=--all", status=2).err
    assert "no commit yet" in run("gate", cwd=Repo(tmp_path / "new").root, status=2).err
    assert "not in a git checkout" in run("gate", cwd=tmp_path, status=2).err
    bare.on_main({"stress.yaml": spec(protected=["tests"])})
    assert bare.passes()["base"]["ref"] == "refs/heads/main"


def test_all_commands_run_and_none_may_change_the_tree(shop, monkeypatch):
    monkeypatch.setenv("SOME_TOKEN", "made-up-secret-0123456789")
    leaky, slow = "echo $SOME_TOKEN >&2\nfalse\ntrue", "sleep 600"
    there, back = "echo forged > tests/a.txt", "git checkout -q tests/a.txt"
    shop.on_main({"stress.yaml": spec(verify=[leaky, there, back, "touch ignored.log"])})
    failures = shop.failures()
    assert list(failures) == [("verify", leaky), ("tree", there), ("tree", back)]
    assert failures["verify", leaky] == "exited with 1\n[redacted]"
    assert "tests/a.txt" in failures["tree", there]
    shop.on_main({"stress.yaml": spec(verify=[slow], timeout=1)})
    ((subject, detail),) = shop.failures().items()
    # The shell may live long enough to say that its child was terminated.
    assert (subject, detail.splitlines()[0]) == (("verify", slow), "did not end within 1 s")


def test_a_verdict_holds_for_one_tree_and_one_base(shop):
    shop.write({"new.txt": "new\n"})
    verdict = shop.passes()
    assert shop.git("status", "--porcelain") == "?? new.txt\n"
    shop.commit("The same files")
    assert shop.git("rev-parse", "HEAD^{tree}").strip() == verdict["tree"]
    assert shop.cli("gate", "--status", "--json").json == verdict
    shop.write({"new.txt": "NEW\n"})
    assert not shop.cli("gate", "--status", "--json", status=1).json["current"]
    shop.write({"new.txt": "new\n"})
    assert current_verdict(shop.root).passed
    shop.git("branch", "--force", "main", "HEAD")
    assert current_verdict(shop.root) is None
    shop.write({".stress_stack/gate/verdict.json": json.dumps(verdict | {"format_version": 2})})
    assert "Upgrade stress-stack" in shop.cli("gate", "--status", status=2).err
    shop.write({".stress_stack/gate/verdict.json": "{"})
    assert current_verdict(shop.root) is None


def test_the_bases_commands_need_trust_which_its_worktrees_share(shop, tmp_path):
    shop.on_main({"stress.yaml": spec(verify=["touch ran.log"])})
    shop.write({"stress.yaml": spec(verify=["touch ran.log", "true"])})
    assert "touch ran.log" in shop.cli("gate", status=2).err
    assert "gate.verify on main" in shop.cli("trust", "--check", status=1).out
    assert not (shop.root / "ran.log").exists()
    shop.cli("trust")
    shop.git("worktree", "add", "--quiet", tmp_path / "side")
    run("gate", cwd=tmp_path / "side")
    assert run_gate(load_spec(folder=shop.root), tmp_path / "side").passed
    assert (tmp_path / "side/ran.log").exists()
    shop.cli("trust", "--revoke")
    shop.cli("gate", status=2)
    shop.cli("trust")
    shop.on_main({"stress.yaml": spec(verify=["touch other.log"])})
    shop.cli("gate", status=2)


def test_a_pull_request_needs_evidence_of_this_change(shop, tmp_path):
    def lacking():
        return {subject: why for (_, subject), why in shop.failures("--pr").items()}

    shop.write({"app.txt": "better\n"})
    assert set(lacking()) == {"before", "after"}
    shop.cli("evidence", "add", "before", "--run", "cat app.txt")
    assert "with the change already made" in lacking()["before"]
    shop.cli("evidence", "clear")
    shop.git("switch", "--quiet", "--force", "main")
    assert (
        "good\n[exited with 3]"
        in shop.cli("evidence", "add", "before", "--run", "cat app.txt; exit 3").out
    )
    shop.git("switch", "--quiet", "change")
    shop.write({"app.txt": "better\n"})
    write(tmp_path, {"shot.png": b"\x89PNG\0", "empty.txt": ""})
    assert "is empty" in shop.cli("gate", "--after", tmp_path / "empty.txt", status=2).err
    assert shop.passes("--pr", "--after", tmp_path / "shot.png")["pr"]
    shop.write({"app.txt": "best\n"})
    assert "the files have changed since" in lacking()["after"]
    listed = shop.cli("evidence", "list", "--json").json["evidence"]
    assert [(item["side"], item["current"]) for item in listed] == [
        ("before", True),
        ("after", False),
    ]
    record = next((shop.root / ".git/stress-stack/evidence").glob("*.json"))
    record.write_text("{")
    assert f"{record.name} is damaged" in shop.cli("evidence", "list", status=2).err
    assert shop.cli("evidence", "clear", "--json").json["removed"] == 2


def test_code_without_a_test_fails_where_new_tests_are_required(tmp_path):
    """The runs themselves are in tests/long/test_new_tests.py."""
    files = {"sums.py": "def total():\n    return 1\n", "tests/test_sums.py": ""}
    sums = GatedRepo(tmp_path / "sums", files | {"stress.yaml": spec(new_tests="require")})
    sums.write({"README.md": "Sums.\n", "tools/stray.js": "let a = 1;\n"})
    assert not sums.passes()["new_tests"]["applies"]
    sums.write({"sums.py": "def total():\n    return 2\n", "stress.yaml": spec(new_tests="report")})
    failures = sums.failures()
    assert "adds or changes no test" in failures["new_tests", "none fails on the base"]
    assert "lowers gate.new_tests" in failures["spec", "stress.yaml"]
    sums.write({"tools/stress.local.yaml": "target: {language: javascript}"})
    assert sums.failures(cwd="tools") == failures


def test_setup_records_only_what_works_and_briefs_carry_it(tmp_path):
    require("make")
    targets = b"lint:\n\tfalse\ncheck:\n\ttouch litter\ntest:\n\ttrue\n"
    files = {"Makefile": targets, "README.md": "# Shop\n\nIt sells\nsocks.\n", "ios/a": ""}
    shop = GatedRepo(tmp_path / "shop", files)
    shop.write({"stress.local.yaml": spec(protected=["mine"])})
    assert "gate.verify: [make test]" in shop.cli("setup", "--dry-run").out
    assert not (shop.root / "stress.yaml").exists()
    shop.write({"litter": None})
    said = shop.cli("setup", "--protect", "tests/**", "--browser", "Open /: see #1.").out
    assert "make check: changed files that git does not ignore: litter" in said
    assert "Say how it is tested with --mobile" in said
    shop.write({"stress.local.yaml": None})
    assert "not trusted" in shop.cli("setup", status=2).err
    odd = """test "a: [b]" = 'a: [b]' # é"""
    shop.cli("setup", "--verify", odd, "--verify", "false", status=1)
    loaded = load_spec(folder=shop.root)
    assert loaded.spec.gate.verify == ("make test", odd)
    assert loaded.spec.gate.protected == ("tests/**",)
    brief = compose_brief(
        loaded.spec, plan_dispatch(loaded, DispatchOrder("implement", "Go.")), Route(None, "a/b")
    )
    for carried in ("It sells socks.", "- browser: Open /: see #1.", "- make test", "- tests/**"):
        assert carried in brief


def test_preflight_copies_only_what_is_listed_and_overwrites_nothing(shop, tmp_path):
    listing = b"\xef\xbb\xbf.env*\r\n# keys\r\nkeys/ \r\nlinked/*\r\nloose.txt\r\n"
    shop.on_main({".gitignore": ".env*\nkeys\nlinked\ncache/\n", ".worktreeinclude": listing})
    ignored = (".env", ".env.mine", "keys/a b", "linked/x", "cache/big", "loose.txt")
    shop.write(dict.fromkeys(ignored, "main's"))
    (shop.root / ".env").chmod(0o600)
    side = tmp_path / "side"
    shop.git("worktree", "add", "--quiet", side)
    shop.git("-C", side, "commit", "--quiet", "--allow-empty", "--message", "Ahead")
    shop.git("switch", "--quiet", "main")
    for message in ("Behind", "Further"):
        shop.git("commit", "--quiet", "--allow-empty", "--message", message)
    write(side, {".env.mine": "mine", ".worktreeinclude": "cache/\n", "../outside/keep": ""})
    (side / "linked").symlink_to("../outside")
    found = run("preflight", "--json", cwd=side, status=1).json
    assert (found["branch"], found["ahead"], found["behind"]) == ("side", 1, 2)
    assert found["dirty"] == [".worktreeinclude"]
    assert (found["missing"], found["unlisted"]) == ([".env", "keys/a b", "linked/x"], ["cache/"])
    assert not (side / ".env").exists()
    found = run("preflight", "--copy", "--json", cwd=side, status=1).json
    assert (found["copied"], found["missing"]) == ([".env", "keys/a b"], ["linked/x"])
    assert (side / ".env").stat().st_mode & 0o777 == 0o600
    assert (side / ".env.mine").read_text() == "mine"
    assert os.listdir(tmp_path / "outside") == ["keep"]  # noqa: PTH208
    assert shop.cli("preflight").out.startswith("On main, 0 ahead of main")


def test_preflight_copies_nothing_that_the_worktree_would_commit(shop, tmp_path):
    shop.git("worktree", "add", "--quiet", tmp_path / "side")
    shop.write({".gitignore": ".env\n", ".worktreeinclude": ".env\n.venv/\n*.json\n"})
    shop.write({".env": "", ".venv/.gitignore": "*", ".venv/bin/tool": ""})
    shop.passes()
    found = run("preflight", "--copy", "--json", cwd=tmp_path / "side", status=1).json
    assert (found["copied"], found["exposed"]) == ([".venv/.gitignore", ".venv/bin/tool"], [".env"])
    assert not shop.git("-C", tmp_path / "side", "status", "--porcelain")


def test_code_does_not_pass_a_gate_that_has_no_verify_command(shop):
    shop.write({"app.py": "broken(", "README.md": "Socks.\n"})
    assert "nothing tested app.py\n" in shop.failures()["verify", "gate.verify"]
    shop.write({"app.py": None, "stress.yaml": spec(protected=["tests/**"], verify=[])})
    shop.passes()
    shop.on_main({})
    shop.write({"app.py": "tested_elsewhere()"})
    shop.passes()


def test_additions_beside_what_is_protected_loosen_nothing(shop):
    more = {"protected": ["tests/**", "spec/**"]}
    shop.write({"stress.yaml": spec(allow_additions=["spec/**/*.js"], **more)})
    shop.passes()
    for glob in ("**/*.js", "Tests/unit/*", "test*/a", "./tests"):
        shop.write({"stress.yaml": spec(allow_additions=[glob], **more)})
        assert "allows additions" in shop.failures()["spec", "stress.yaml"]


def test_a_failure_is_not_lost_in_a_pipeline(shop):
    failing = ["false | tee out.log", "sh -c 'exit 3' 2>&1 | grep -v noise | tail -5"]
    failing += ["! yes | grep -q y", "yes | head -1\nfalse"]
    sound = ["yes | head -1", "(echo refused; false) | grep -q refused", "false || true"]
    shop.on_main({"stress.yaml": spec(verify=[*failing, *sound])})
    assert [command for _, command in shop.failures()] == failing
