"""Real runs and a real server, seen through Chromium."""

import http.client
import json
import re
import subprocess
import sys
from contextlib import chdir, contextmanager
from pathlib import Path
from threading import Thread
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from stress_stack import apply, load_spec
from stress_stack.agents.lessons import LessonProposal
from stress_stack.dashboard.server import listening
from stress_stack.report.paths import ResultPaths
from stress_stack.report.report_file import write_report
from stress_stack.store.records import require_record
from stress_stack.tasks.task import Manifest
from stress_stack.workflow.lessons.store import LessonStore
from support.browser import chromium_page
from support.product import shared_folder
from support.repos import Repo, write
from support.showcase import attempted, multiply, recorded_output, run_everything

SCRIPT = "<script>document.title='ran'</script><img src=x onerror=\"document.title='ran'\">"
SPEC = "version: 1  # kept\nquotas:\n  total: 1\n"
both = pytest.mark.parametrize("kind", ["report", "dashboard"])


@pytest.fixture(scope="module")
def showcase(tmp_path_factory):
    return run_everything(tmp_path_factory.mktemp("browser"), SCRIPT)


@pytest.fixture(scope="module")
def root(showcase):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STRESS_STACK_STORE", str(shared_folder() / "store"))
        yield showcase.root


@pytest.fixture(scope="module")
def server(root):
    with chdir(root), listening(None, None, 0) as server:
        Thread(target=server.run, daemon=True).start()
        yield server


@pytest.fixture(scope="module")
def url(server):
    return server.url


@pytest.fixture
def view(root, url, kind):
    """The address of a view of the real runs."""
    return lambda name: address_of(name, kind, root / "output", url)


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """The example's output, which has tasks enough to filter, and a dashboard of it."""
    output = recorded_output(tmp_path_factory.mktemp("example"))
    index = json.loads((output / "tasks.json").read_text())
    index["tasks"][0]["provenance"]["pull_request"] = 4711
    (output / "tasks.json").write_text(json.dumps(index))
    statement = output / "tasks" / index["tasks"][0]["id"] / "instruction.md"
    statement.write_text("# Give `Über.sum_up` a zebra\n")
    write_report(ResultPaths(output))
    with ui(output.parent, output) as url:
        yield output, url, index["tasks"]


@contextmanager
def ui(folder, *arguments):
    """In a process of its own, which can be stopped."""
    command = [sys.executable, "-m", "stress_stack", "ui", "--json", *map(str, arguments)]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as process:
        try:
            yield json.loads(process.stdout.readline())["url"]
        finally:
            process.terminate()


def address_of(view, kind, output, url):
    if kind == "report":
        return f"{(output / 'report.html').as_uri()}#{view}"
    return url.replace("/?", f"/{view}?")


@pytest.fixture(scope="module")
def tab():
    with chromium_page() as opened:
        yield opened


@pytest.fixture
def page(tab):
    tab.goto("about:blank")
    tab.asked.clear()
    yield tab
    assert tab.complaints == []


def assert_the_task_is_shown(page):
    expect(page.get_by_role("heading", name="Keep clamp below its limit")).to_be_visible()
    expect(page.locator(".prose")).to_contain_text(SCRIPT)
    expect(page.locator(".lines .add").first).to_contain_text("MOST = 9")
    expect(page.locator(".log:visible").first).to_contain_text("assert 12 == 9")
    assert page.locator("main script, main img").count() == 0
    assert page.title() != "ran"


def test_the_report_upsets_neither_the_manifest_nor_the_next_apply(root):
    output, report = root / "output", root / "output/report.html"
    assert require_record(output / "manifest.json", Manifest).alterations(output) == []
    assert str(root) not in report.read_text()
    assert apply(load_spec(folder=root)).steps.ran == 0
    written = report.stat().st_mtime_ns
    assert apply(load_spec(folder=root)).steps.ran == 0
    assert report.stat().st_mtime_ns == written


def test_the_report_opens_from_disk_and_works_by_keyboard(root, page):
    output = root / "output"
    page.goto((output / "report.html").as_uri())
    expect(page.get_by_text("From candidates to tasks")).to_be_visible()
    page.get_by_role("link", name="Tasks 1").press("Enter")
    expect(page.get_by_role("searchbox")).to_be_visible()
    page.keyboard.type("/nothing")
    expect(page.get_by_role("status")).to_have_text("0 of 1 shown")
    page.get_by_role("searchbox").fill("clamp")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    assert_the_task_is_shown(page)
    expect(page.get_by_text("From candidates to tasks")).to_be_hidden()

    page.get_by_role("link", name="Coverage").press("Enter")
    expect(page.locator(".tile")).to_have_text(re.compile(r"calc.py\d+% · 1 task"))
    page.get_by_role("link", name="Timeline").press("Enter")
    expect(page.locator(".timeline summary", has_text="validate")).to_be_visible()
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.get_by_role("button", name="Dark theme").press("Enter")
    expect(page.locator("body")).not_to_have_css("background-color", light)
    assert page.asked == [(output / "report.html").as_uri()]


def test_the_server_refuses_a_request_without_the_token(url):
    address = urlsplit(url)
    assert address.hostname == "127.0.0.1"
    for path, status in (("/", 403), (f"/?{address.query}", 200)):
        connection = http.client.HTTPConnection(address.hostname, address.port)
        connection.request("GET", path)
        assert connection.getresponse().status == status
        connection.close()


def test_the_address_for_a_browsers_command_line_works_once(server, page):
    assert urlsplit(server.url).query.partition("=")[2] not in server.one_time_url
    assert page.goto(server.one_time_url + "x").status == 403
    assert page.goto(server.one_time_url).status == 200
    assert page.url == server.url
    assert page.goto(server.one_time_url).status == 403


def test_open_a_task(url, page):
    page.goto(url.replace("/?", "/tasks?"))
    page.get_by_role("searchbox").fill("nothing")
    expect(page.locator("#found")).to_contain_text("Nothing matches")
    page.get_by_role("searchbox").fill("clamp")
    page.get_by_role("link", name="Keep clamp").click()
    assert_the_task_is_shown(page)
    assert {urlsplit(asked).netloc for asked in page.asked} == {urlsplit(url).netloc}


@both
def test_a_log_explains_the_failures_that_do_not_count(view, page):
    page.goto(view("tasks"))
    page.get_by_role("link", name="Keep clamp").click()
    for log in ("before", "after"):
        card = page.locator(f"[data-log={log}]")
        expect(card.locator(".log")).to_contain_text("assert -1 == 0")
        expect(card.locator(".ignored:has(+ .log) li")).to_have_text(
            [
                re.compile("test_old_wish.*fails on the reference too"),
                re.compile("tests/test_gone.py.*can't be loaded"),
            ]
        )
    expect(card).to_contain_text(re.compile(r"passes the \d tests"))


@both
def test_the_eval_view_has_the_scores_that_eval_gave(showcase, view, page):
    page.goto(view("eval"))
    scores = showcase.printed["eval"]["scores"]
    rates = {score["contender"]: score["overall"]["solve_rate"]["value"] for score in scores}
    assert rates == {"oracle": 1, "noop": 0, "careful": 1, "lazy": 0}
    for contender, rate in rates.items():
        row = page.locator(".plot").first.locator("> div", has_text=contender)
        expect(row.locator(".num b")).to_have_text(f"{rate:.0%}")
    expect(page.locator(".plot").last).to_contain_text("careful over lazy")
    expect(page.locator("main")).to_contain_text(f"${showcase.printed['eval']['cost']:.3f} in all")


@both
def test_the_grid_leads_to_an_attempts_patch_and_transcript(view, page):
    page.goto(view("eval"))
    expect(page.locator(".scatter circle")).to_have_count(1)
    page.locator("table.grid a[title=resolved]").click()
    shown = page.locator("main .view:target, body:not(.report) main")
    expect(shown.locator(".lines .add")).to_contain_text("MOST = 9")
    expect(shown.locator(".transcript")).to_contain_text("sed -i s/99/9/ calc.py")
    expect(shown.locator(".transcript details").last).to_contain_text(SCRIPT)
    expect(shown.locator(".facts")).to_contain_text("made/up")
    shown.get_by_role("link", name="All attempts").click()
    page.locator("table.grid a[title=unresolved]").click()
    expect(shown.locator(".notice")).to_contain_text("the patch is empty")
    assert page.title() != "ran"


def test_among_five_thousand_attempts_any_failed_one_leads_to_its_transcript(page, tmp_path):
    output = recorded_output(tmp_path)
    multiply(output, 1000)
    attempted(output, contenders=5, turns=2)
    report = write_report(ResultPaths(output))
    assert report.stat().st_size < 12 * 2**20

    for cell in ("first", "last"):
        page.goto(f"{report.as_uri()}#eval")
        expect(page.locator("table.grid tbody tr")).to_have_count(1000)
        failed = getattr(page.locator("table.grid a.bad"), cell)
        task = failed.locator("xpath=ancestor::tr/th").inner_text()
        failed.click()
        shown = page.locator("main .view:target, .alone main")
        expect(shown.locator(".heading")).to_contain_text(task)
        expect(shown.locator(".names")).to_contain_text("tests/test_rates.py::test_rounding")
        expect(shown.locator(".transcript details").last).to_have_css("padding-left", "12px")
        expect(shown.locator(".transcript")).to_contain_text(f"Step 2 of {task}")
        assert page.url.startswith(report.as_uri()) == (cell == "first")
    shown.get_by_role("link", name="All attempts").click()
    expect(page.locator("table.grid")).to_be_visible()


@both
def test_the_hunts_view_has_the_bugs_that_hunt_found(showcase, view, page):
    page.goto(view("hunts"))
    bugs = showcase.printed["hunt"]["bugs"]
    assert {bug["status"] for bug in bugs} == {"fixed", "open"}
    assert any("<script>" in bug["title"] for bug in bugs)
    expect(page.locator(".stats:visible")).to_contain_text(f"{len(bugs) - 1} open, 1 fixed")
    for bug in bugs:
        shown = page.locator(".bug", has_text=bug["fingerprint"])
        expect(shown.locator("summary .chip")).to_have_text(bug["status"])
        expect(shown.locator("summary b")).to_have_text(bug["title"])
        expect(shown.locator(".log").first).to_have_text(Path(bug["repro"]).read_text())
        expect(shown).to_contain_text(bug["fix"]["branch"] if bug["fix"] else "It stays open")
    assert page.locator("main script, main img").count() == 0


def test_the_workflow_view_has_the_steps_that_work_took(showcase, url, page):
    page.goto(url.replace("/?", "/work?"))
    run = showcase.printed["work"]
    steps, outcomes = ([event[key] for event in run["events"]] for key in ("step", "outcome"))
    assert outcomes == ["passed", "failed", "passed", "passed"]
    expect(page.locator(".timeline summary b")).to_have_text(steps)
    expect(page.locator(".timeline summary .chip")).to_have_text(outcomes)
    expect(page.locator("main h2")).to_contain_text("waits for your approval")
    for text in (run["branch"], run["message"].replace("`", ""), run["events"][1]["summary"]):
        expect(page.locator("main")).to_contain_text(text)
    expect(page.locator("main h2")).to_contain_text("<script>")
    assert page.locator("main script, main img").count() == 0


def test_the_dispatches_view_has_each_attempt(showcase, url, page):
    page.goto(url.replace("/?", "/dispatches?"))
    for role in ("plan", "scout"):
        track = page.locator(f"details:has([href*='{showcase.printed[role]['id']}'])")
        expect(track.locator("summary .chip")).to_have_text(showcase.printed[role]["outcome"])
    track.locator("summary").click()
    track.get_by_role("link").click()
    expect(page.locator("tbody .chip")).to_have_text(["failed", "reported"])
    expect(page.locator(".prose").first).to_contain_text(SCRIPT)
    assert page.locator("main script, main img").count() == 0


def test_the_graph_shows_the_callers_that_it_has_no_edge_for(url, page):
    graph = url.replace("/?", "/graph?")
    page.goto(f"{graph}&id=calc.py::Dial.turn")
    expect(page.get_by_role("heading", name="Used by none found")).to_be_visible()
    expect(page.locator("#possible .box b")).to_have_text(["nudge"])
    page.goto(f"{graph}&id=calc.py::Dial.__init__")
    expect(page.locator(".boxes").first).to_contain_text("test_low")


@both
def test_search_finds_what_the_pages_show(example, kind, page):
    output, url, tasks = example
    page.goto(address_of("tasks", kind, output, url))
    searches = {"über.sum_up ZEBRA": [tasks[0]["id"]], "`Über.sum_up`": [tasks[0]["id"]]}
    for source in ("history", "excision"):
        commit = next(task["provenance"]["commit"] for task in tasks if task["source"] == source)
        ids = [task["id"] for task in tasks if task["provenance"]["commit"] == commit]
        searches |= {commit[:10]: ids, commit[20:30]: [], commit: ids}
    searches["#4711"] = [tasks[0]["id"]]
    for words, ids in searches.items():
        page.get_by_role("searchbox").fill("no-such-task")
        expect(page.locator(".tasks td small:visible")).to_have_count(0)
        page.get_by_role("searchbox").fill(words)
        expect(page.locator(".tasks td small:visible")).to_have_text(ids)


@both
def test_the_filter_lasts_through_links_back_and_reload(example, kind, page):
    output, url, tasks = example
    words = "tallybook"
    ids = [task["id"] for task in tasks if task["source"] == "history"]
    order = [task["id"] for task in tasks]
    assert order.index(ids[-1]) - order.index(ids[0]) >= len(ids), "others must lie between them"

    def assert_filtered():
        expect(page.get_by_role("searchbox")).to_have_value(words)
        expect(page.get_by_role("combobox", name="source")).to_have_value("history")
        expect(page.locator(".tasks td small:visible")).to_have_text(ids)

    page.goto(address_of("tasks", kind, output, url))
    page.get_by_role("searchbox").fill(words)
    page.get_by_role("combobox", name="source").select_option("history")
    page.goto("about:blank")
    page.go_back()
    assert_filtered()
    page.reload()
    assert_filtered()

    page.locator(".tasks a:visible").first.click()
    for each in ids:
        expect(page.locator(".heading .mono:visible")).to_have_text(each)
        if each != ids[-1]:
            page.get_by_role("link", name="Next", exact=True).click()
    expect(page.get_by_role("link", name="Next", exact=True)).to_have_count(0)
    page.get_by_role("link", name="All tasks that match").click()
    assert_filtered()
    page.get_by_role("link", name=f"Tasks {len(tasks)}").click()
    assert_filtered()

    page.locator(".tasks a:visible").first.click()
    page.get_by_role("link", name="All tasks").click()
    page.get_by_role("combobox", name="source").select_option("")
    expect(page.locator(".tasks td small:visible")).to_have_count(len(tasks))
    page.go_back()
    page.go_back()
    assert_filtered()


def test_a_choice_that_no_task_has_is_shown_as_chosen(example, page):
    page.goto(example[1].replace("/?", "/tasks?source=gone&"))
    expect(page.get_by_role("combobox", name="source")).to_have_value("gone")


def test_edit_the_spec(root, url, page):
    spec = (root / "stress.yaml").read_text()
    page.goto(url.replace("/?", "/spec?"))
    editor, edited = page.get_by_label("stress.yaml"), spec.replace("total: 1", "total: 2")
    editor.fill(spec.replace("total", "totl"))
    editor.press("Control+Enter")
    expect(page.get_by_role("alert")).to_contain_text(':3: unknown key "totl"')
    expect(editor).to_be_focused()
    page.keyboard.insert_text("  total: 2")
    page.get_by_role("button", name="Check and preview").click()
    expect(page.locator(".plan tr").first).to_contain_text("quotas.total: 1 → 2")
    assert (root / "stress.yaml").read_text() == spec
    page.get_by_role("button", name="Save").dblclick()
    expect(page.get_by_text("Saved.")).to_be_visible()
    expect(page.get_by_role("alert")).to_have_count(0)
    assert (root / "stress.yaml").read_bytes() == edited.encode()
    (root / "stress.yaml").write_text(spec)


def test_typed_text_outlives_the_server_and_is_merged_with_a_later_edit(tmp_path, page):
    root, spec = Repo(tmp_path).root, f"{SPEC}\n# apart\n\noutput: output\n"
    write(root, {"stress.yaml": spec})
    editor, typed = page.get_by_label("stress.yaml"), spec.replace("total: 1", "total: 2")
    with ui(root) as url:
        page.goto(url.replace("/?", "/spec?"))
        editor.fill(typed)
    editor.press("Control+Enter")
    port = urlsplit(url).port
    expect(page.get_by_role("alert")).to_contain_text(f"stress-stack ui --port {port}")
    expect(editor).to_have_value(typed)

    with ui(root, "--port", port) as url:
        page.once("dialog", lambda dialog: dialog.accept())
        page.goto(url.replace("/?", "/spec?"))
        expect(editor).to_have_value(typed)
        write(root, {"stress.yaml": spec.replace("t: output", "t: out")})
        editor.press("Control+Enter")
        expect(editor).to_have_value(typed.replace("t: output", "t: out"))
        editor.press("Control+Enter")
        page.get_by_role("button", name="Save").click()
        expect(page.get_by_text("Saved.")).to_be_visible()
        saved = (root / "stress.yaml").read_text()
        assert saved == typed.replace("t: output", "t: out")

        editor.fill("a second thought")
        expect(page.get_by_text("Saved.")).to_have_count(0)
        page.once("dialog", lambda dialog: dialog.accept())
        page.reload()
        page.get_by_role("button", name="Discard it").click()
        expect(editor).to_have_value(saved)


def test_accept_a_lesson_and_see_a_new_one_arrive(root, url, page):
    notebook = LessonStore.of(load_spec(folder=root))
    page.goto(url.replace("/?", "/lessons?"))
    page.get_by_role("button", name="Accept").press("Enter")
    expect(page.locator("#accepted")).to_contain_text(SCRIPT)
    assert [lesson.status for lesson in notebook.lessons()] == ["accepted"]
    notebook.add(LessonProposal("Clamp at both ends."))
    expect(page.locator("#pending")).to_contain_text("Clamp at both ends.")

    # The second click of a double click, which finds this lesson where the first one's was.
    page.get_by_role("button", name="Accept").hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    page.get_by_role("button", name="Reject").first.click()
    expect(page.locator("#rejected")).to_contain_text("Clamp at both ends.")
    assert len([asked for asked in page.asked if "/lessons/" in asked]) == 2
