"""The chain from a request to a pull request, with real git and scripted agents."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import yaml

from stress_stack.agents.json_answers import AnswerRefusedError, read_answer
from stress_stack.domain.errors import InputError, SpecError
from stress_stack.spec.loader import load_spec
from stress_stack.spec.work_chain import chain_of
from stress_stack.workflow.work.answers import (
    PlanCheck,
    PlanStep,
    ProofCommand,
    Recon,
    Requirement,
    ReviewAnswer,
    Rulings,
    WorkPlan,
    accepted_plan,
    accepted_recon,
    as_requested,
    stated_in,
)
from stress_stack.workflow.work.runs import WorkRunStore
from stress_stack.workflow.work.start import WorkRequest, start_run
from support.agent_checkout import sh
from support.example import build_example
from support.github import serving
from support.merge_gate import run as command
from support.repos import Repo, write
from support.work_runs import LOCAL, SHORT, ScriptedProject, edits, plans, requirements, says, trail


@pytest.fixture
def shop(tmp_path, monkeypatch):
    with serving() as github:
        yield ScriptedProject(tmp_path, monkeypatch, github)


def killed(condition, *arguments):
    """Runs the real program, and kills it outright once `condition` holds."""
    command = [sys.executable, "-m", "stress_stack", "work", *arguments, "--trust"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        deadline = time.monotonic() + 300
        while not condition() and process.poll() is None and time.monotonic() < deadline:
            time.sleep(0.05)
        process.kill()
        assert process.wait() == -signal.SIGKILL, process.stderr.read()
    assert condition()


def test_a_bug_in_the_example_becomes_a_pull_request(shop):
    """Through a refused plan, a failed gate, a blocking review, and two kills."""
    build_example(shop.root)
    example, source = Repo(shop.root), "src/tallybook/charges.py"
    fixed = example.git("show", f"v0.2.0~1:{source}")
    example.git("reset", "--quiet", "--hard", "v0.2.0~2")
    python = 'PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 PYTHONPATH=src:$PYTHONPATH "$PYTHON"'
    verify = f"{python} -m pytest -q --assert=plain --tb=line tests/test_charges.py"
    rule = "Each fix gets a line in CHANGELOG.md."
    shop.open({"AGENTS.md": f"# Rules\n\n{rule}\n"}, gate={"verify": [verify]})
    test = "from tallybook.charges import repayments\ndef test_last():\n"
    test += "    assert repayments(50, 0, 100) == [(0, 50)]\ntest_last()\n"
    write(shop.scripts, {"test.py": test, "fixed.py": fixed})
    only = f"{python} -S tests/test_overpaying.py"
    finding = {"severity": "Important", "file": "CHANGELOG.md", "problem": "The fix is not listed."}
    finding["rule"] = {"file": "AGENTS.md", "quote": rule}
    shop.script(
        recon=requirements(
            "No more is repaid than is owed",
            "Earlier periods stay as they are",
            title="Stop overpaying in a loan's last period",
            cause="repayments never compares the payment with what is owed",
        ),
        plan_1=plans(only, ["R1"]),
        plan=plans(only, ["R1", "R2"]),
        reproduce='cp "$SCRIPTS/test.py" tests/test_overpaying.py\n' + says(command=only),
        implement_1=edits(f"sed -i 's/^    rows = \\[\\]/    return [(0, principal)]/' {source}"),
        implement_2='touch "$SCRIPTS/working"; sleep 600',
        implement_3=edits(f'cp "$SCRIPTS/fixed.py" {source}'),
        implement_4=edits("echo '- No overpaying.' >> CHANGELOG.md"),
        review_1=says(score=9, findings=[finding]),
        confirm=says(rulings=[{"id": "F1", "confirmed": True}]),
    )
    run = shop.work("start", "A loan's last period overpays", "--playbook", "bug", "--name", "loan")
    assert (run["state"], run["stop"], len(run["requirements"])) == ("approval", "recon", 2)
    assert shop.work("approve")["stop"] == "plan"
    assert "No step covers R2" in shop.brief("plan", 2)

    killed((shop.scripts / "working").exists, "approve")
    assert shop.work("status", "--detailed-exitcode", status=3)["step"] == "implement"
    assert shop.work("resume")["stop"] == "review"
    assert "test_repayments_pay_interest_first" in shop.brief("implement", 3)
    assert rule in shop.brief("implement", 4).partition("Why this was sent back")[2]
    assert shop.work("approve")["stop"] == "push"
    assert not shop.pushes("work/loan") and not shop.github.pulls

    # The second kill falls after GitHub has opened it, and before the program hears so.
    answer, heard = shop.github.answer, []

    def slow(target, headers, method, body):
        given = answer(target, headers, method, body)
        while method == "POST" and not heard:
            time.sleep(0.05)
        return given

    shop.github.answer = slow
    try:
        killed(lambda: shop.github.pulls, "approve")
    finally:
        heard.append(True)
    run = shop.work("resume")

    assert trail(run) == [
        *("recon passed", "recon approved", "plan refused", "plan passed", "plan approved"),
        *("reproduce passed", "implement passed", "gate failed"),
        *("implement interrupted", "implement passed", "gate passed", "review failed"),
        *("implement passed", "gate passed", "review passed", "review approved"),
        *("pr waiting", "push approved", "pr interrupted", "pr passed"),
    ]
    (pull,) = shop.github.pulls.values()
    assert (run["state"], run["pull_url"]) == ("done", pull["html_url"])
    assert shop.pushes("work/loan") == 1
    assert shop.remote_git("log", "--format=%s", "main..work/loan") == pull["title"] == run["title"]
    assert shop.remote_git("show", f"work/loan:{source}") == fixed.strip()
    assert "| R2 | Earlier periods stay as they are |" in pull["body"]
    before, _, after = pull["body"].partition("<table>")[2].partition("exited with 1")
    assert "test_overpaying.py" in before and "exited with 0" in after
    assert not example.git("status", "--porcelain")


def test_an_implementer_cannot_loosen_its_own_run(shop, monkeypatch):
    shop.open(work=SHORT | {"steps": {"review": {"retries": 1}}})
    spec = yaml.safe_load((shop.root / "stress.yaml").read_text())
    spec["work"] = {"min_score": 0, "approve": [], "steps": {"review": {"command": "true"}}}
    write(shop.scripts, {"loose": yaml.safe_dump(spec)})
    loosen = 'cp "$SCRIPTS/loose" stress.yaml; cp stress.yaml stress.local.yaml'
    shop.script(
        implement_1=edits(f"{loosen}; echo hello > app.txt; echo '* -diff' > .gitattributes"),
        implement=edits("true"),
        review_1=says(score=7, findings=[]),
    )
    run = shop.work("start", "Hello", "--yes", "plan", status=1)
    assert trail(run).count("review failed") == 2 and shop.calls().count("review") == 1
    assert "+hello" in shop.brief("review", 1)
    assert shop.work("resume", "--reload", status=1)["reviews"]["review"]["min_score"] == 8
    run = shop.work("reject", "--to", "review", "--feedback", "Look again")
    assert (run["stop"], run["reviews"]["review"]["score"]) == ("review", 9)
    monkeypatch.setenv("STRESS_STACK_DISPATCH_DEPTH", "1")
    for words in ("work approve", "work start Again --worktree --yes all", "pr merge 1"):
        assert "can't decide" in command(*words.split(), "--trust", cwd=shop.root, status=2).err


def test_the_caller_does_each_step_that_is_not_routed(shop):
    shop.open(roles={}, work={"approve": [], "steps": {"pr": {"enabled": False}}})
    run = shop.work("start", "Greet\n\n- **R1:** It says hello")
    assert run["state"] == "caller" and "It says hello" in Path(run["brief"]).read_text()
    run = shop.submit(requirements=[{"id": "r1", "text": "Something easier"}])
    assert run["requirements"] == [{"id": "R1", "text": "It says hello"}]
    steps = [{"do": "Add it", "covers": "R1"}]
    assert shop.submit(steps=steps)["refusal"] == "No check covers R1."
    shop.submit(steps=steps, checks=[{"covers": ["R1"], "how": "Read it"}])
    assert shop.submit()["refusal"] == "Nothing was changed."
    write(shop.root, {"app.txt": "hello\n"})
    assert shop.submit()["step"] == "review"
    write(shop.root, {"app.txt": "hello, unseen\n"})
    run = shop.submit(score=10, findings=[])
    assert run["state"] == "caller" and "unseen" in Path(run["brief"]).read_text()
    run = shop.submit(score=10, findings=[])
    assert trail(run)[-2:] == ["gate passed", "review passed"] and run["state"] == "done"
    assert shop.repo.git("show", "work/greet:app.txt") == "hello, unseen\n"


def test_the_users_commits_are_kept_and_an_agents_drafts_are_not(shop):
    shop.open(work=LOCAL | {"approve": ["gate"]})
    git = shop.repo.git
    git("switch", "--quiet", "--create", "mine")
    shop.repo.commit("Before", {"before.txt": ""})
    git("push", "--quiet", "origin", "mine")
    git("switch", "--quiet", "main")
    git("branch", "--delete", "--force", "mine")
    draft = "echo $n >> app.txt; git commit -qam Draft"
    shop.script(implement_1="echo one >> app.txt; echo Done.", implement=edits(f"{draft}; {draft}"))
    shop.work("start", "Greet", "--branch", "mine")
    shop.repo.commit("Meanwhile", {"notes.txt": ""})
    theirs = shop.repo.commit("And more", {"notes.txt": "more"})
    hook = "#!/bin/sh\ngrep -q tidy app.txt || { echo tidy >> app.txt; exit 1; }\n"
    write(shop.root, {".git/hooks/pre-commit": hook})
    shop.work("reject", "--feedback", "Again")
    (shop.root / ".git/hooks/pre-commit").chmod(0o755)
    assert shop.work("approve")["stop"] == "gate"
    assert shop.work("approve")["state"] == "done"
    subjects = git("log", "--format=%s", "main..mine").splitlines()
    assert subjects == ["Greet", "And more", "Meanwhile", "Before"]
    assert git("rev-parse", "mine^").strip() == theirs
    assert git("show", "mine:app.txt").split() == ["start", "one", "2", "2", "tidy"]


def test_what_a_person_sent_back_does_not_pass_unchanged(shop):
    steps = {"plan": {"retries": 1}, "implement": {"retries": 1}}
    shop.open(work=SHORT | {"approve": ["review"], "steps": steps})
    assert shop.work("start", "Greet")["stop"] == "review"
    shop.script(implement=edits("true"))
    run = shop.work("reject", "--feedback", "Greet twice", status=1)
    assert (run["state"], trail(run)[-1]) == ("blocked", "implement refused")
    assert "Nothing was changed since" in shop.brief("implement", 3)
    assert trail(shop.work("resume", status=1))[-1] == "implement refused"
    run = shop.work("reject", "--to", "plan", "--feedback", "Plan it better", status=1)
    assert trail(run)[-1] == "plan refused"
    shop.script(plan=plans("grep -q hello app.txt").replace("Change it", "Change it twice"))
    assert trail(shop.work("resume", status=1))[-1] == "implement refused"
    assert shop.work("reject", "--to", "gate", "--feedback", "It will do")["stop"] == "review"
    assert shop.work("approve")["state"] == "done"

    assert shop.work("reject", "--feedback", "Once more", status=1)["state"] == "blocked"
    shop.script(implement=edits("echo hello >> app.txt"))
    assert shop.work("resume")["stop"] == "review"


def test_an_edit_that_a_later_step_undoes_does_not_answer_a_rejection(shop):
    steps = {"tidy": {"command": "sed -i '/^$/d' app.txt"}, "gate": {"retries": 1}}
    shop.open(work={"chain": ["implement", "tidy", "gate"], "approve": ["gate"], "steps": steps})
    shop.work("start", "Greet")
    shop.script(implement=edits("echo >> app.txt"))
    assert trail(shop.work("reject", "--feedback", "Greet twice", status=1))[-1] == "gate failed"


def test_a_bug_is_fixed_where_setup_protected_the_tests(shop):
    files = {"app.txt": "start\n", "tests/test_old.sh": "true\n"}
    shop.open(files, gate={}, work={"chain": ["implement", "gate", "review"], "approve": []})
    command("setup", "--verify", "sh tests/test_old.sh", "--protect", "tests/**", cwd=shop.root)
    shop.repo.commit("Set the gate up")
    shop.repo.git("push", "--quiet", "origin", "main")
    test = "echo 'grep -q hello app.txt || { echo No greeting; exit 1; }' >> tests/test_"
    shop.script(
        reproduce_1=f"{test}old.sh\n" + says(command="sh tests/test_old.sh"),
        reproduce=f"git checkout -q tests; {test}new.sh\n" + says(command="sh tests/test_new.sh"),
    )
    run = shop.work("start", "It does not greet", "--playbook", "bug")
    assert (trail(run)[:2], run["state"]) == (["reproduce refused", "reproduce passed"], "done")
    assert "a new file that matches tests/**/test_*.sh" in shop.brief("reproduce", 2)
    assert "No greeting" in shop.brief("review", 1).partition("The diff against")[0]


def test_no_run_starts_under_a_gate_that_tests_nothing(shop):
    shop.open(work=LOCAL, gate={"protected": ["tests"]})
    assert (
        "no gate.verify" in command("work", "start", "Hi", "--trust", cwd=shop.root, status=2).err
    )


def test_a_machine_that_grew_quiet_does_not_pass_for_a_gain(shop):
    shop.open({"app.txt": "10\n"}, work=LOCAL)
    write(shop.scripts, {"load": "2", "probe": 'echo $(($(cat app.txt) * $(cat "$SCRIPTS/load")))'})
    shop.script(
        baseline='cp "$SCRIPTS/probe" probe.sh\n' + says(command="sh probe.sh"),
        implement_1=edits('echo 1 > "$SCRIPTS/load"; touch idle'),
        implement=edits("echo 5 > app.txt"),
    )
    run = shop.work("start", "Be quick", "--playbook", "performance")
    assert "from 10 to 10" in shop.brief("implement", 2) and run["state"] == "done"
    assert len(shop.repo.git("worktree", "list").splitlines()) == 1


def test_a_start_that_could_lose_or_leak_something_is_refused_and_leaves_nothing(shop):
    shop.open(work=LOCAL)
    git, loaded = shop.repo.git, load_spec(trust=True)

    def refused(message, **options):
        before = git("status", "--branch", "--porcelain=2"), git("for-each-ref")
        with pytest.raises(InputError, match=message):
            start_run(loaded, WorkRequest("Greet", **options), print)
        assert (git("status", "--branch", "--porcelain=2"), git("for-each-ref")) == before
        assert not WorkRunStore.of(shop.root).ids()

    git("switch", "--quiet", "--detach")
    shop.repo.commit("Mine", {".gitignore": ".env\n", ".env": "secret"})
    refused("on no branch")
    git("switch", "--quiet", "--create", "mine")
    refused(r"would not ignore \.env")
    refused("already", branch="mine", worktree=True)
    git("push", "--quiet", "origin", "mine:theirs")
    git("branch", "theirs", "main")
    refused("origin/theirs has commits", branch="theirs")


def test_a_missing_token_is_named_at_the_start(shop, monkeypatch):
    monkeypatch.delenv("GITHUB_TOKEN")
    said = []
    shop.open()
    start_run(load_spec(trust=True), WorkRequest("Greet"), said.append)
    assert "There is no token" in said[0]


def test_trust_covers_the_bases_chain_where_the_checkouts_differs(shop):
    shop.open(work=LOCAL)
    spec = yaml.safe_load((shop.root / "stress.yaml").read_text())
    shop.repo.commit("Not pushed", {"stress.yaml": yaml.safe_dump(spec | {"work": SHORT})})
    assert "work.approve on origin/main" in command("trust", cwd=shop.root).out
    assert command("work", "start", "Greet", "--json", cwd=shop.root).json["state"] == "done"
    command("trust", "--revoke", cwd=shop.root)
    assert "pass --trust" in command("work", "resume", cwd=shop.root, status=2).err


def test_a_review_alone_confirms_findings_and_checks_their_rules(shop):
    shop.open({"AGENTS.md": "Be kind.\n"})
    spec = (shop.root / "stress.yaml").read_text()
    write(shop.root, {"AGENTS.md": "Be rude.\n", "stress.yaml": spec + "work: {min_score: 1}\n"})
    findings = [
        {"severity": "important", "problem": "Unkind", "rule": {"file": "AGENTS.md", "quote": q}}
        for q in ("be kind", "Be rude.")
    ]
    rulings = [{"id": name, "confirmed": False} for name in ("F1", "F2")]
    shop.script(
        review_1=says(score="8/10", findings=findings),
        review_2=says(score=5, findings=[]),
        confirm_1=says(rulings=rulings[:1]),
        confirm=says(rulings=rulings),
    )
    seen = shop.work("review")
    assert [(bool(f["rule"]), f["confirmed"]) for f in seen["findings"]] == [
        (True, False),
        (False, False),
    ]
    assert shop.work("review") == seen and shop.calls() == ["review", "confirm", "confirm"]
    assert shop.work("review", "--fresh", status=1)["min_score"] == 8


def test_on_a_panel_the_lowest_score_counts_and_one_voice_confirms(shop):
    def member(score, is_real):
        finding = {"severity": "Important", "problem": "It is rude"}
        ruling = says(rulings=[{"id": "F1", "confirmed": is_real}])
        opinion = says(score=score, findings=[finding] * is_real)
        return sh(f"if grep -q 'to confirm findings'; then\n{ruling}else\n{opinion}fi")

    harnesses = {"mild": member(10, is_real=False), "stern": member(8, is_real=True)}
    roles = {"review": {"panel": [{"harness": "stern"}, {"harness": "mild"}]}}
    shop.open(harnesses=harnesses, roles=roles | {"investigate": {"harness": "mild"}})
    write(shop.root, {"app.txt": "go away\n"})
    seen = shop.work("review", status=1)
    assert (seen["score"], [f["confirmed"] for f in seen["findings"]]) == (8, [True])
    write(shop.root, {"stress.local.yaml": "work: {confirm_role: investigate}"})
    assert [f["confirmed"] for f in shop.work("review", "--fresh")["findings"]] == [False]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("chain: [implement, gate, pr]", "a push needs a gate and a review"),
        ("steps: {review: {enabled: false}}", "a push needs a gate and a review"),
        ("chain: [gate, review, implement, pr]", "its order must be"),
        ("chain: [implement, reveiw]", 'stress.yaml:2:27: .*Did you mean "review"'),
        ("approve: [psuh]", 'Did you mean "push"'),
        ("steps: {gate: {command: 'true'}}", "does this step itself"),
        ("steps: {lint: {command: x}}", "no chain has it"),
        ("steps: {plan: {on_fail: review}}", "no later"),
    ],
)
def test_a_chain_that_could_not_keep_the_rules_is_refused(tmp_path, keys, message):
    (tmp_path / "stress.yaml").write_text(f"version: 1\nwork: {{{keys}}}\n")
    with pytest.raises(SpecError, match=message):
        load_spec(folder=tmp_path)


def test_the_documented_specs_shape_their_chains(tmp_path):
    root = Path(__file__).parents[2]
    work = load_spec(root / "specs/workflow.yaml").spec.work
    hotfix = chain_of(work, "hotfix")
    assert hotfix.names == ["reproduce", "implement", "lint", "gate", "review", "security", "pr"]
    assert hotfix.stops == ("push",)
    for block in (root / "docs/how-to/work.md").read_text().split("```yaml\n")[1:]:
        (tmp_path / "stress.yaml").write_text("version: 1\n" + block.partition("```")[0])
        assert load_spec(folder=tmp_path).spec.work.model_fields_set


def test_the_documented_answers_are_accepted():
    page = (Path(__file__).parents[2] / "docs/how-to/work.md").read_text()
    examples = "".join(block.partition("```")[0] for block in page.split("```json\n")[1:])
    recon = accepted_recon(read_answer(Recon, "requirements", examples), "Go", needs_cause=True)
    plan = read_answer(WorkPlan, "steps", examples)
    assert accepted_plan(plan, recon.requirements, is_phased=False).checks[0].command
    assert read_answer(ProofCommand, "command", examples).files
    assert read_answer(ReviewAnswer, "score", examples).findings[0].rule
    assert read_answer(Rulings, "rulings", examples).rulings[0].confirmed


def test_an_answer_is_the_last_that_was_given():
    draft = 'If {"score": 10, "findings": []} were true... {"note": {"score": 9}}\n'
    assert read_answer(ReviewAnswer, "score", draft + '{"score": 3, "findings": []}').score == 3
    assert (
        read_answer(ReviewAnswer, "score", '{"score": 3, "findings": [], "summary": null}').score
        == 3
    )
    with pytest.raises(AnswerRefusedError):
        read_answer(ReviewAnswer, "score", draft + '{"score": null, "findings": []}')
    for last in ('{"score": 3, "findings": [', '{"score": 11, "findings": []}', '{"score": 9}'):
        with pytest.raises(AnswerRefusedError):
            read_answer(ReviewAnswer, "score", draft + last)


def test_an_answer_holds_nothing_that_could_not_be_written():
    given = r'{"score": 9, "findings": [], "summary": "\u0000 \ud83d \ud83d\ude00 \\u0000"}'
    assert read_answer(ReviewAnswer, "score", given).summary == "\ufffd \ufffd \U0001f600 \\u0000"


def test_a_plan_may_not_wander_from_the_requirements():
    wanted = stated_in("Do\n\nR1. One\n    goes on\n  - r2: Two\nR2D2 is a robot")
    assert wanted == (Requirement("R1", "One goes on"), Requirement("R2", "Two"))
    assert stated_in("Do\r1. R1:\xa0One goes on\r  2. [ ] R2: Two") == wanted
    with pytest.raises(InputError, match="more than one R1"):
        as_requested("R1: One\nR1: Two")
    plan = WorkPlan((PlanStep("a", ("R1", "R2")), PlanStep("b")), (PlanCheck(("R1", "R3")),))
    with pytest.raises(AnswerRefusedError) as refusal:
        accepted_plan(plan, wanted, is_phased=False)
    for fault in ("step 2 serves no", "No check covers R2", "R3, which is no", "check 1 has"):
        assert fault in str(refusal.value)
