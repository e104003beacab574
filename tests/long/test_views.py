"""The report as a file, and the two commands. tests/dashboard/ has the rest."""

import json
import re
import shutil
import subprocess
import sys
from html.parser import HTMLParser

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from stress_stack.cli.main import app
from stress_stack.domain.errors import InputError
from stress_stack.engine.events import RunRecord, StepRecord, StepStatus
from stress_stack.report import markup, page
from stress_stack.report.charts import tiles, timeline_of
from stress_stack.report.markup import file_diffs
from stress_stack.report.paths import ResultPaths
from stress_stack.report.report_file import refresh_report, write_report
from stress_stack.report.results import ModuleCoverage
from stress_stack.store.values import readable
from support.repos import write
from support.showcase import multiply, recorded_output, run_everything

TASK = "tasks/excision-money-divide"


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(str(html))
        self.close()

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """Cut down to two tasks, as each test renders it anew."""
    output = recorded_output(tmp_path_factory.mktemp("recorded"))
    index = json.loads((output / "tasks.json").read_text())
    kept = [task for task in index["tasks"] if re.search("money-divide|30be74c4", task["id"])]
    for task in index["tasks"]:
        if task not in kept:
            shutil.rmtree(output / "tasks" / task["id"])
    (output / "tasks.json").write_text(json.dumps(index | {"tasks": kept}))
    return output


@pytest.fixture(scope="module")
def hunted(tmp_path_factory):
    """The hunts of a real run."""
    return run_everything(tmp_path_factory.mktemp("run"), "a crash").root / ".stress_stack/hunts"


@pytest.fixture
def output(recorded, tmp_path):
    return shutil.copytree(recorded, tmp_path / "checkout" / "output")


def step(name, status=StepStatus.RAN, started=0.0, seconds=1.0, summary=""):
    return StepRecord(name, name.partition(":")[0], "", status, "", summary, started, seconds)


def record_run(output, summary):
    run = RunRecord("c0ffee" * 6, "bubblewrap", 1, (step("mine", summary=summary),))
    write(output.parent, {".stress_stack/pipeline_run.json": readable(run)})
    return output.parent / ".stress_stack"


def text_of(output, workspace=None):
    return Parsed(write_report(ResultPaths(output, workspace)).read_text()).text


def test_an_output_folder_alone_gives_each_tasks_story(output):
    ran = CliRunner().invoke(app, ["report", str(output), "--json"])
    assert json.loads(ran.stdout)["report"] == str(output / "report.html")
    text = Parsed((output / "report.html").read_text()).text
    record = json.loads(next(output.glob("tasks/history-*/task.json")).read_text())
    assert "its fix overlaps that of a validated task" in text
    assert "has no implementation" in text
    assert "raise NotImplementedError" in text
    assert record["sample"]["survivors"][0].replace("`", "") in text
    assert all(gate["detail"] in text for gate in record["gates"].values())
    for log in ("fail_before", "pass_after"):
        assert (output / TASK / f"evidence/{log}.log").read_text() in text


def test_ui_prints_its_address_and_stops_when_told(output):
    command = [sys.executable, "-m", "stress_stack", "ui", output, "--json"]
    with subprocess.Popen(command, cwd=output.parent, stdout=subprocess.PIPE) as server:
        try:
            url = json.loads(server.stdout.readline())["url"]
            answer = httpx.get(url, timeout=120, trust_env=False)
        finally:
            server.terminate()
    assert "From candidates to tasks" in answer.text
    assert server.returncode == 0


def test_it_is_written_again_only_when_something_changed(output, hunted):
    report, workspace = output / "report.html", record_run(output, "the first run")
    assert refresh_report(output, workspace, changed=True) == ()
    written = report.stat().st_ino, report.stat().st_mtime_ns
    record_run(output, "a run with nothing to do")
    refresh_report(output, workspace, changed=False)
    assert (report.stat().st_ino, report.stat().st_mtime_ns) == written

    shutil.copytree(hunted, workspace / "hunts")
    refresh_report(output, workspace, changed=False)
    shutil.rmtree(workspace)
    moved = output.rename(output.with_name("moved"))
    for text in ((moved / "report.html").read_text(), text_of(moved)):
        assert all(part in text for part in ("the first run", "IndexError: list index"))


def test_a_hunt_is_reported_without_tasks(tmp_path, hunted):
    places = ResultPaths(tmp_path / "output", tmp_path / ".stress_stack")
    with pytest.raises(InputError, match="nothing to report"):
        write_report(places)
    assert not places.output.exists()
    shutil.copytree(hunted, places.workspace / "hunts")
    assert "IndexError: list index" in write_report(places).read_text()


def test_someone_elses_file_is_kept(output):
    (output / "report.html").write_text("mine")
    assert "is not a report" in refresh_report(output, None, changed=True)[0]
    with pytest.raises(InputError, match="is not a report"):
        write_report(ResultPaths(output), output / "tasks.json")
    assert (output / "report.html").read_text() == "mine"


def test_it_holds_no_path_of_this_machine(output, tmp_path, monkeypatch):
    home, tools = tmp_path / "o'neil & co", tmp_path / "tools"
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("PATH", f"{tools}/bin:/usr/bin")
    log = f"../..{home}/lib/a.py -I{tools}/include /home/else/.pyenv/b.py /usr/bin/env </root>"
    write(output, {f"{TASK}/evidence/fail_before.log": log})
    text = text_of(output, record_run(output, f"{output}/tasks is missing"))
    assert str(tmp_path) not in text
    assert "../..…/lib/a.py -I…/include …/.pyenv/b.py /usr/bin/env </root>" in text
    assert "…/output/tasks is missing" in text


def test_a_damaged_task_is_named_and_a_link_out_is_not_followed(output, tmp_path):
    write(tmp_path, {"private": "a secret"})
    write(output, {f"{TASK}/task.json": "{", f"{TASK}/solution.diff": b"\xff\0"})
    (output / TASK / "instruction.md").unlink()
    (output / TASK / "instruction.md").symlink_to(tmp_path / "private")
    text = text_of(output)
    assert f"{TASK}/task.json is damaged" in text
    assert "a secret" not in text
    assert "Count business days backwards too" in text


def test_its_size_is_bounded(output, monkeypatch):
    monkeypatch.setattr(page, "MOST_TASK_PAGE_BYTES", 200_000)
    write(output, {f"{TASK}/evidence/fail_before.log": "a line\n" * 500_000 + "the verdict"})
    multiply(output, 6000)
    html = write_report(ResultPaths(output)).read_text()
    assert len(html) < 1_500_000
    assert "lists 5,000 of 6,000 tasks" in " ".join(html.split())
    assert "the verdict" in html
    targets = set(re.findall(r'href="#([^"]+)"', html))
    assert "task/copy-1" in targets
    assert targets <= set(re.findall(r' id="([^"]+)"', html))


HOSTILE = ["<script>", "<img src=x>", "[a](javascript:b)", "![a](b)", "<http://a>", "&lt;", '"']
SYNTAX = ["`", "\n```", "python", "html", "\n", "\n# ", "\n> ", "\n- ", "    ", " ", "__a__", "\t"]


@given(st.lists(st.sampled_from(HOSTILE + SYNTAX)).map("".join))
def test_text_stays_text(text):
    shown = Parsed(markup.prose(text))
    assert shown.tags <= set("p pre code span blockquote ul ol li h3 h4 h5 h6".split())  # noqa: SIM905
    assert shown.attributes <= {"class"}
    for path in ("a.py", "a.html", "a.cpp", "a"):
        assert Parsed(markup.code(text, path)).text == text


def test_what_could_disguise_text_is_spelt_out():
    assert markup.code("a\u202eb\x1b[8m", "a") == r"a\u202eb\x1b[8m"
    assert markup.uncoloured("\x1b[31mfailed\x1b[0m\r\n") == "failed\n"
    assert markup.phrase("__init__ and *args*") == "__init__ and *args*"


def test_a_diff_is_numbered_whatever_its_lines_and_names_look_like():
    odd, binary = file_diffs(
        'diff --git "a/\\303\\251 b/c" "b/\\303\\251 b/c"\n--- x\n+++ x\n@@ -7,2 +9 @@\n'
        "--- a comment\n diff --git\n\\ No newline at end of file\n"
        "diff --git a/a b.png b/a b.png\nGIT binary patch\nliteral 1\n"
    )
    assert (odd.path, binary.path, binary.lines) == ("é b/c", "a b.png", ())
    lines = [(line.kind, line.text, line.old, line.new) for line in odd.lines[1:]]
    assert lines == [("cut", "-- a comment", 7, None), ("same", "diff --git", 8, 9)]


@given(st.lists(st.integers(1, 10**5), min_size=1, max_size=40), st.sampled_from([1, 5]))
def test_tiles_fill_the_map_in_proportion(sizes, times):
    sizes = sorted(sizes * times, reverse=True)
    placed = tiles([ModuleCoverage("a", size, 0) for size in sizes])
    assert sum(tile.module.statements for tile in placed) == sum(sizes)
    for tile in placed:
        share = tile.module.statements / sum(sizes)
        assert tile.width * tile.height / 10**4 == pytest.approx(share, abs=1e-4)
        assert max(tile.x + tile.width, tile.y + tile.height) < 100.01


def test_steps_that_overlap_get_lanes_and_a_stopped_stage_still_shows():
    steps = (
        step("deps", StepStatus.CACHED, 0, 0),
        step("validate:a", started=1, seconds=4),
        step("validate:b", started=2, seconds=1),
        step("validate:c", StepStatus.CACHED, 3, 0),
    )
    cached, stopped = timeline_of(RunRecord("", "", 5, steps)).tracks
    assert (cached.span.status, stopped.span.status) == ("cached", "stopped")
    assert [[part.label for part in lane] for lane in stopped.lanes] == [["a"], ["b", "c"]]
    assert stopped.tally == {"ran": 2, "cached": 1}
