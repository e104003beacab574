"""`eval` through the command line, with contenders that are small scripts."""

import json
import sys
import threading
from functools import partialmethod

import pytest

from stress_stack.agents.models.proxy import Proxy
from stress_stack.report.paths import ResultPaths
from stress_stack.report.results import ResultReader
from stress_stack.spec.loader import load_spec
from support.evals import SOLVE, enter, evaluate, latest, lines, rates, shell, stored
from support.model_server import COST, KEY, Raw, Says, by_turn, calls, fails, model_server, says
from support.parcels import ANSWER, LABELS, PRICES, SHIPPING, Parcels
from support.product import shared_folder
from support.repos import write
from support.shipped import edit_record

BARE = {"bare": {"model": "made/up"}}
# Like some real harnesses, it exits with 0 whatever its model says.
ASKER = """
    import json, os, sys, urllib.request
    url, token, wait_seconds = sys.argv[1:]
    body = json.dumps({"messages": [{"role": "user", "content": "Help."}]}).encode()
    request = urllib.request.Request(f"{url}/chat/completions", body)
    request.add_header("Authorization", f"Bearer {token}")
    try:
        reply = json.load(urllib.request.urlopen(request, timeout=float(wait_seconds)))
        os.system(reply["choices"][0]["message"]["content"] or "true")
    except OSError as error:
        print(error)
"""
# What it looks for is spelt backwards, or it would find itself.
SEARCHER = """
    import json, os, socket, sys
    from pathlib import Path

    port, toolchain, *needles = sys.argv[1:]
    needles = [needle[::-1].encode() for needle in needles]
    paths = [p for name in ("environ", "cmdline") for p in Path("/proc").glob(f"[0-9]*/{name}")]
    for parent, folders, names in os.walk("/"):
        skipped = ("/proc", "/sys", "/dev", "/usr", toolchain)
        folders[:] = [f for f in folders if os.path.join(parent, f) not in skipped]
        paths += [Path(parent, name) for name in names]
    found = set()
    for path in filter(lambda path: os.access(path, os.R_OK) and path.is_file(), paths):
        content = path.read_bytes()
        found |= {needle.decode() for needle in needles if needle in content}
    reached = socket.socket().connect_ex(("127.0.0.1", int(port))) == 0
    print(json.dumps({"found": sorted(found), "reached": reached}))
"""


def shown(results):
    scores = results.evaluation.scores
    return {s.contender: (s.overall.solve_rate.value, s.overall.solve_rate.tasks) for s in scores}


def test_each_kind_of_ending_is_told_apart_and_a_second_run_adds_nothing(parcels):
    litter = "python -c 'import parcels.prices'; echo x > run.log; git status --short"
    litter += "; mkdir -p env web/node_modules/a; touch env/pyvenv.cfg web/node_modules/a/b.js"
    harnesses = {
        "right": shell(f"{SOLVE}{litter}; mkdir .own; touch .own/db") | {"litter": ".own/"},
        "wrong": shell("echo '# tried' >> parcels/prices.py"),
        "broken": shell("echo no licence >&2; exit 3"),
    }
    enter(parcels, harnesses, controls=True)

    summary = evaluate(parcels, status=1).json

    by_name = latest(parcels)
    assert {name: line["outcome"] for name, line in by_name.items()} == {
        "oracle": "resolved",
        "noop": "unresolved",
        "right": "resolved",
        "wrong": "unresolved",
        "broken": "harness_failed",
    }
    assert {name: line["score"] for name, line in by_name.items()} == {
        **dict.fromkeys(("oracle", "right"), 1),
        **dict.fromkeys(("noop", "wrong", "broken"), 0),
    }
    assert "target tests did not pass" in by_name["noop"]["reason"]
    assert "no licence" in by_name["broken"]["reason"]
    assert "discarded: .own, run.log" in by_name["right"]["reason"]
    patch = (parcels.output / by_name["right"]["patch"]).read_bytes()
    with_tests = (parcels.output / "tasks" / PRICES / "solution.diff").read_bytes()
    assert patch == with_tests.partition(b"diff --git a/tests/")[0]
    assert "M parcels/prices.py" in (parcels.output / by_name["right"]["transcript"]).read_text()
    scores = {score["contender"]: score["overall"] for score in summary["scores"]}
    assert scores["broken"]["solve_rate"]["value"] == 0
    assert scores["wrong"]["solve_rate"]["value"] == 0
    assert "can't tell" in summary["proposal"]["reason"]

    with (parcels.output / "results.jsonl").open("a") as results:
        results.write('{"format_version":1,"conten')
    again = evaluate(parcels, status=1).json
    assert again["attempts"] == {"made": 0, "earlier": 5, "missing": 0}
    assert again["scores"] == summary["scores"]
    assert len(lines(parcels)) == 5

    enter(parcels, {**harnesses, "broken": shell("true")}, controls=True)
    assert evaluate(parcels).json["attempts"] == {"made": 1, "earlier": 4, "missing": 0}


def test_an_attempt_that_outlasts_its_time_keeps_its_patch(parcels):
    enter(parcels, {"slow": shell("rm parcels/labels.py; sleep 1000")}, timeout="2s")

    evaluate(parcels)

    (line,) = lines(parcels)
    assert (line["outcome"], line["resolved"]) == ("timed_out", False)
    assert "deleted file" in (parcels.output / line["patch"]).read_text()


@pytest.mark.parametrize("network", ["proxy", "open"])
def test_a_contender_that_searches_finds_neither_the_answer_nor_the_key(parcels, network):
    write(parcels.folder, {"search.py": SEARCHER})
    docstring = "also 17 and 2 a kg"
    with model_server() as server:
        needles = [text[::-1] for text in (ANSWER, KEY, docstring)]
        command = ["python3", "search.py", str(server.port), sys.base_prefix, *needles]
        harness = {"command": command, "variables": {"URL": "{base_url}", "TOKEN": "{api_key}"}}
        contenders = {"nosy": {"harness": "nosy", "model": "made/up"}}
        harness["program"] = sys._base_executable
        enter(parcels, {"nosy": harness}, contenders=contenders, network=network)

        summary = evaluate(parcels, env=server.variables).json

    (line,) = lines(parcels)
    report = (parcels.output / line["transcript"]).read_text().splitlines()[-1]
    seen = json.loads(json.loads(report)["text"])
    assert seen == {"found": [docstring], "reached": network == "open"}
    assert line["network"] == network
    assert any("network was open" in note for note in summary["notes"]) == (network == "open")


def test_a_model_is_held_to_the_budget_across_runs_and_its_key_is_written_nowhere(parcels):
    enter(parcels, {}, contenders={"bare": {"model": "made/up"}}, attempts=2, max_cost=2 * COST)
    with model_server() as server:
        server.always = by_turn(calls("bash", command=f"{SOLVE}env"), says(f"Done, with {KEY}."))
        first = evaluate(parcels, env=server.variables, status=1)
        stopped = evaluate(parcels, env=server.variables, status=1).json
        assert len(server.requests) == 2
        server.script = [fails(401, f"{KEY} is revoked")]
        refused = evaluate(parcels, "--max-cost", 1, env=server.variables, status=2)
        last = evaluate(parcels, "--max-cost", 1, env=server.variables).json

    assert first.json["attempts"] == {"made": 1, "earlier": 0, "missing": 1}
    assert "eval.max_cost" in stopped["notes"][0]
    assert "401" in refused.err
    assert [line["outcome"] for line in lines(parcels)] == ["resolved", "error", "resolved"]
    assert [line["score"] for line in lines(parcels)] == [1, None, 1]
    assert last["cost"] == pytest.approx(4 * COST)
    assert last["scores"][0]["pass_at"]["2"]["value"] == 1
    assert {request.body["model"] for request in server.requests} == {"made/up"}
    talk = (parcels.output / lines(parcels)[0]["transcript"]).read_text().splitlines()
    assert [json.loads(line)["kind"] for line in talk] == ["brief", "call", "call", "report"]
    written = [*parcels.folder.rglob("*"), *(shared_folder() / "store/results").rglob("*")]
    assert not [path for path in written if path.is_file() and KEY.encode() in path.read_bytes()]
    assert KEY not in first.out + first.err + refused.out + refused.err


def enter_asker(parcels, wait_seconds=60, **settings):
    write(parcels.folder, {"harness/ask.py": ASKER})
    command = ["python3", "harness/ask.py", "{base_url}", "{api_key}", str(wait_seconds)]
    harness = {"command": command, "program": sys._base_executable}
    contenders = {"asker": {"harness": "asker", "model": "made/up"}}
    enter(parcels, {"asker": harness}, contenders=contenders, **settings)


@pytest.fixture
def silence(monkeypatch):
    """A step of the model server that answers only when the test is over."""
    # The proxy would wait five seconds more for the answer, to learn its cost.
    monkeypatch.setattr(Proxy, "close", partialmethod(Proxy.close, grace=0.2))
    over = threading.Event()
    yield lambda request: over.wait() and Raw(None)
    over.set()


def test_whatever_the_model_causes_stays_in_its_rate(parcels):
    endings = {
        "overflow": fails(400, "This model's maximum context length is 8192 tokens"),
        "moderated": fails(403, "It requires moderation, and your input was flagged"),
        "refusal": says("No.", finish_reason="content_filter"),
        "empty": says(None),
        "cut": says(None, finish_reason="length"),
        "malformed": Raw(200, {"choices": [{"message": {"tool_calls": [{"id": "1"}]}}]}),
        "rejected": fails(400, "invalid arguments in a tool call"),
        "garbled": Says(None, (("bash", "{"),), "tool_calls"),
    }
    contenders = {name: {"model": name} for name in endings}
    enter(parcels, {}, contenders=contenders, attempts=2)
    asked = set()

    def model(request):
        name = request.body["model"]
        if request.turn == 0 and name not in asked:
            asked.add(name)
            return calls("bash", command=SOLVE)
        return says("") if request.turn and name == "garbled" else endings[name]

    with model_server() as server:
        server.always = model
        summary = evaluate(parcels, env=server.variables).json
        again = evaluate(parcels, env=server.variables).json

    assert rates(summary) == dict.fromkeys(endings, (0.5, 1))
    assert "maximum context length" in latest(parcels)["overflow"]["reason"]
    assert again["attempts"]["made"] == 0


@pytest.mark.parametrize(
    "fault",
    [
        fails(403, "Key limit exceeded (total limit)"),
        fails(400, "Your credit balance is too low"),
        Raw(200, {"choices": []}),
        Raw(None),
    ],
    ids=["spent key", "empty account", "no choices", "hang-up"],
)
def test_an_attempt_that_the_service_cut_short_is_made_again_even_if_solved(parcels, fault):
    settings = {"contenders": BARE, "controls": False, "where": 'symbol == "shipping"'}
    parcels.spec(eval=settings, models={"retries": 0})
    with model_server() as server:
        server.script += [calls("bash", command=SOLVE), fault]
        server.always = says("I can't.")
        first = evaluate(parcels, env=server.variables, status=2).json
        second = evaluate(parcels, env=server.variables).json

    assert (rates(first), first["attempts"]["missing"]) == ({"bare": None}, 1)
    assert rates(second) == {"bare": (0, 1)}


def test_a_harness_that_hides_its_failures_is_judged_by_their_cause(parcels):
    enter_asker(parcels)
    with model_server() as server:
        server.script += [fails(403, "Key limit exceeded"), fails(413, "too large")]
        evaluate(parcels, env=server.variables, status=2)
        summary = evaluate(parcels, env=server.variables).json

    assert [line["outcome"] for line in lines(parcels)] == ["error", "unresolved"]
    assert rates(summary) == {"asker": (0, 1)}


@pytest.mark.parametrize(("wait_seconds", "timeout"), [(60, "3s"), (2, "1m")])
def test_a_silent_service_is_no_verdict_and_is_not_free(parcels, silence, wait_seconds, timeout):
    enter_asker(parcels, wait_seconds, timeout=timeout)
    with model_server() as server:
        server.script += [silence]
        summary = evaluate(parcels, env=server.variables, status=2).json

    (line,) = lines(parcels)
    assert (line["outcome"], line["calls"]) == ("error", 1)
    assert line["cost"] == line["estimated_cost"] > 0
    assert summary["cost"] == pytest.approx(line["cost"], abs=1e-6)
    assert any("is an estimate" in note for note in summary["notes"])


def test_a_harness_with_its_own_login_is_judged_by_its_last_words(parcels):
    said = {"spent": "Credit balance is too low", "long": "API Error: 400 prompt is too long"}
    enter(parcels, {name: shell(f"echo {text} >&2; exit 1") for name, text in said.items()})

    summary = evaluate(parcels, "--network", "open", status=2).json

    assert rates(summary) == {"spent": None, "long": (0, 1)}
    again = evaluate(parcels, "--network", "open", "--contender", "long", "--retry", status=1)
    assert any("--retry gave long another chance" in note for note in again.json["notes"])


def test_scores_belong_to_the_service_that_gave_them(parcels):
    settings = {"contenders": BARE, "controls": False, "where": 'symbol == "shipping"'}
    with model_server() as able, model_server() as idle:
        able.always = by_turn(calls("bash", command=SOLVE), says("Done."))
        idle.always = says("No.")
        seen = []
        for server in (able, idle, able):
            parcels.spec(eval=settings, models={"base_url": server.base_url})
            summary = evaluate(parcels, env={"OPENROUTER_API_KEY": KEY}).json
            seen.append((rates(summary)["bare"][0], summary["attempts"]["made"]))
        parcels.spec(eval=settings)
        evaluate(parcels, "--contender", "noop", env=idle.variables)

    assert seen == [(1, 1), (0, 1), (1, 0)]
    assert rates(stored(parcels)) == {"noop": (0, 1), "bare": (0, 1)}


def test_an_edit_that_keeps_a_harness_the_same_size_makes_it_another(parcels):
    enter(parcels, {"own": shell("true")}, harness_files=["harness"])
    for text in ("terse", "tense"):
        write(parcels.folder, {"harness/prompt.txt": text})
        assert evaluate(parcels).json["attempts"]["made"] == 1


def test_a_narrow_run_keeps_the_whole_comparison(parcels):
    write(parcels.folder, {"idle.sh": "#!/bin/sh\n"})
    (parcels.folder / "idle.sh").chmod(0o755)
    enter(parcels, {"right": shell(SOLVE), "idle": {"command": ["./idle.sh"]}}, where="lines > 0")
    whole = evaluate(parcels).json
    assert rates(whole) == {"right": (0.5, 2), "idle": (0, 2)}

    narrow = evaluate(parcels, "--contender", "right", "--task", PRICES).json
    assert rates(narrow) == {"right": (1, 1)}
    (parcels.folder / "idle.sh").unlink()
    evaluate(parcels, "--contender", "right", "--where", 'symbol == "label"')

    for key in ("tasks", "scores", "comparisons", "proposal"):
        assert stored(parcels)[key] == whole[key]
    assert "2 contenders on 2 tasks" in (parcels.output / "report.html").read_text()


def test_the_report_shows_scores_only_of_tasks_as_they_are_now(tmp_path):
    parcels = Parcels(tmp_path)
    parcels.run()
    enter(parcels, {"right": shell(SOLVE)}, where="lines > 0")
    evaluate(parcels)
    results = ResultReader(ResultPaths(parcels.output))
    assert shown(results) == {"right": (0.5, 2)}

    parcels.spec(quotas={"total": 1, "prefer": []})
    (kept,) = parcels.run()["task_ids"]
    assert shown(results) == {"right": (kept == PRICES, 1)}
    assert "1 contender on 1 task," in (parcels.output / "report.html").read_text()


def test_scores_under_other_limits_do_not_count(tmp_path):
    """The record is edited, since another `sandbox.memory` would lock and validate all anew."""
    parcels = Parcels(tmp_path)
    parcels.run()
    record = json.loads((parcels.output / "tasks" / PRICES / "task.json").read_text())
    assert record["environment"]["memory"] == load_spec(folder=tmp_path).spec.sandbox.memory
    edit_record(parcels.output, PRICES, lambda own: own["environment"].update(memory=1500 << 20))
    enter(parcels, {"right": shell(SOLVE)})
    evaluate(parcels)
    results = ResultReader(ResultPaths(parcels.output))
    assert shown(results) == {"right": (1, 1)}

    parcels.spec()
    assert sorted(parcels.run()["task_ids"]) == [LABELS, PRICES]
    assert shown(results) == {}
    assert "These tasks have no scores" in (parcels.output / "report.html").read_text()
    enter(parcels, {"right": shell(SOLVE)})
    assert evaluate(parcels).json["attempts"]["made"] == 1
    assert "no scores for 1 task" in (parcels.output / "report.html").read_text()


@pytest.mark.parametrize("name", ["results.jsonl", "attempts", "attempts/noop"])
def test_nothing_is_written_through_a_link_in_the_output(parcels, name):
    write(parcels.folder, {f"mine/{PRICES}/1/notes": "{mine"})
    notes = parcels.folder / "mine" / PRICES / "1/notes"
    before = notes.read_bytes()
    (parcels.output / name).parent.mkdir(exist_ok=True)
    (parcels.output / name).symlink_to(notes if name == "results.jsonl" else notes.parents[2])

    refused = evaluate(parcels, "--contender", "noop", "--task", PRICES, status=2)

    assert "is a link" in refused.err
    assert notes.read_bytes() == before


def test_a_harness_that_carries_the_project_is_not_run(parcels):
    write(parcels.folder, {"harness/site/parcels/prices.py": SHIPPING})
    enter(parcels, {"laden": shell("true")}, harness_files=["harness"])

    evaluate(parcels, status=1)

    (line,) = lines(parcels)
    assert (line["outcome"], line["resolved"]) == ("harness_failed", None)
    assert "holds a copy of the answer, site/parcels/prices.py" in line["reason"]


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({}, (), "is not trusted: harnesses.own"),
        ({"harness_files": ["."]}, ("--trust",), "own would be shown"),
        ({"harness_files": ["project/.git/objects"]}, ("--trust",), "own would be shown"),
        ({"contenders": {"a": {"model": "made/up"}}}, (), "no key"),
        ({"contenders": {"a": {"model": "made/up"}}, "network": "open"}, (), "eval.network"),
        ({}, ("--contender", "orcale"), 'Did you mean "oracle"?'),
    ],
)
def test_a_bad_set_up_is_refused_before_any_attempt(parcels, settings, arguments, message):
    enter(parcels, {"own": shell("true")}, **settings)

    assert message in parcels.cli("eval", *arguments, status=2).err
    assert not (parcels.output / "attempts").exists()
