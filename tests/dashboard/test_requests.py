"""The dashboard's answers, with no browser between."""

import html
import json
import re
import shutil
import socket
from urllib.parse import parse_qsl, urlsplit

import pytest

from stress_stack.agents.lessons import LessonProposal
from stress_stack.dashboard.server import create_app, listening
from stress_stack.dashboard.state import DashboardState
from stress_stack.domain.errors import SetupError
from stress_stack.pipeline.result_folders import places_in
from stress_stack.spec.loader import config_folder, load_spec
from stress_stack.workflow.lessons.store import LessonStore
from support.repos import Repo, write
from support.showcase import multiply, recorded_output

SCRIPT = "<script>alert(1)</script>"
SPEC = "version: 1\nquotas:\n  total: 3\n\n# apart\n\noutput: output\n"
DIVIDE = "src/tallybook/money.py::divide"


class Visitor:
    def __init__(self):
        self.app = create_app(DashboardState(None, None), "secret")
        self.client = self.app.test_client()

    def ask(self, path, status=200, form=None, **query):
        method = "POST" if form else "GET"
        query = {"token": "secret", **query}
        answer = self.client.open(path, method=method, query_string=query, data=form)
        assert answer.status_code == status, answer.text
        return answer.text

    def submit(self, page, text, status=200, save=False, layer="project"):
        """As a browser does: with the page's own fields, and CRLF."""
        form = dict(re.findall(r'name="(base|save)" value="(\w+)"', page))
        form = {"base": form["base"], "text": text.replace("\n", "\r\n")} | (form if save else {})
        return self.ask("/spec", status, form, layer=layer)


def editor_of(page):
    return html.unescape(re.search(r"<textarea[^>]*>\n(.*)</textarea>", page, re.DOTALL)[1])


def query_of(page, label):
    """Of the first link whose text starts so, without the token."""
    address = html.unescape(re.search(rf'href="([^"]+)"[^>]*>{label}', page)[1])
    return {key: value for key, value in parse_qsl(urlsplit(address).query) if key != "token"}


@pytest.fixture
def root(tmp_path, monkeypatch):
    """It has no commit, so no time goes on plans."""
    root = Repo(tmp_path / "checkout").root
    write(root, {"stress.yaml": SPEC})
    monkeypatch.chdir(root)
    return root


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    return recorded_output(tmp_path_factory.mktemp("recorded"))


def pages(app):
    """Every route that takes no argument."""
    return sorted({rule.rule for rule in app.url_map.iter_rules() if not rule.arguments})


def test_every_route_needs_the_token_our_host_and_our_origin(root):
    visitor = Visitor()
    wrong = [
        ({}, {}),
        ({"token": "sécret"}, {}),
        ({"token": "secret"}, {"Host": "localhost.example:80"}),
        ({"token": "secret"}, {"Origin": "http://localhost:81"}),
        ({"token": "secret"}, {"Origin": "null"}),
    ]
    for rule in visitor.app.url_map.iter_rules():
        for method in rule.methods:
            for query, headers in wrong:
                path = re.sub("<.*>", "style.css", rule.rule)
                answer = visitor.client.open(
                    path, method=method, query_string=query, headers=headers
                )
                assert answer.status_code == 403
                assert "secret" not in answer.text
    policy = visitor.client.get("/?token=secret").headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy
    visitor.ask("/static/..", 404)
    visitor.ask("/dispatches/..", 404)


def test_a_port_that_is_taken_is_named(root):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(SetupError, match=f"{port}: Address"), listening(None, None, port):
            pass


def test_every_view_follows_the_files_and_keeps_text_as_text(root, recorded, monkeypatch):
    visitor = Visitor()
    views = [path for path in pages(visitor.app) if path != "/attempt"]
    empty = {path: visitor.ask(path) for path in views}
    assert "No tasks yet" in empty["/"]
    assert "No agent environment is detected" in empty["/agents"]

    (root / "output").symlink_to(recorded)
    monkeypatch.setenv("T3CODE_THREAD_ID", "1")
    full = {path: visitor.ask(path, q=SCRIPT) for path in views}
    full["attempt"] = visitor.ask("/attempt", 404, id=SCRIPT)
    full["none"] = visitor.ask("/graph", 404, id=SCRIPT)
    full["chosen"] = visitor.ask("/tasks", source=SCRIPT)
    assert full["/stamp"] != empty["/stamp"]
    assert "Inside t3code" in full["/agents"]
    assert not any(SCRIPT in page for page in full.values())
    for path in ("/tasks", "none", "chosen"):
        assert html.escape(SCRIPT) in full[path]

    write(root, {".stress_stack/pipeline_run.json": json.dumps({"format_version": 2})})
    assert "Upgrade stress-stack" in visitor.ask("/timeline", 409)


def test_the_graph_is_searched_and_walked(root, recorded):
    (root / "output").symlink_to(recorded)
    visitor = Visitor()
    found = re.findall(r'<td class="mono"><a [^>]*>(\w+)', visitor.ask("/graph", q="MONEY Divide"))
    assert found[0] == "divide"
    assert "test_divide_rounds_to_the_nearest" in found[1:]
    users, _, rest = visitor.ask("/graph", id=DIVIDE).partition("box own")
    assert "late_fee" in users
    assert "excision-money-divide" in rest
    assert re.search(r"Used by <small>at least \d", users)
    assert "stress-stack index" in rest

    place = re.search(r"<small>(src/tallybook/money.py:\d+)", visitor.ask("/graph", q=DIVIDE))[1]
    listed = visitor.ask("/graph", q=place)
    assert query_of(listed, "divide") == {"q": place, "id": DIVIDE}
    assert query_of(visitor.ask("/graph", q=place, id=DIVIDE), "← Search") == {"q": place}


def test_many_tasks_come_a_page_at_a_time(root, recorded):
    multiply(shutil.copytree(recorded, root / "output"), 240)
    visitor = Visitor()
    last = visitor.ask("/tasks", source="history", page="9999")
    assert "101\u2013120 of 120" in last
    assert last.count("<td>history</td>") == 20
    assert query_of(last, "Previous") == {"page": "2", "source": "history"}
    task = re.search(r'href="(/tasks/copy-\d+)\?', last)[1]
    back = query_of(visitor.ask(task, source="history"), "← All tasks")
    assert back == {"page": "3", "source": "history"}
    assert "1\u20131 of 1<" in visitor.ask("/tasks", q="copy_231")


def test_each_target_has_its_own_views(root, recorded):
    spec = "version: 1\ntargets: [{name: one, repo: .}, {name: two, repo: .}]\n"
    write(root, {"stress.yaml": spec, "output/targets.json": "{}"})
    (root / "output/two").symlink_to(recorded)
    visitor = Visitor()
    assert "No tasks yet" in visitor.ask("/tasks")
    assert re.search(r"money-divide\?[^>]*target=two", visitor.ask("/tasks", target="two"))
    assert query_of(visitor.ask("/tasks", q="fee"), "two") == {"q": "fee", "target": "two"}
    assert list(places_in(root / "output")) == ["two"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_saving_keeps_the_encoding_and_the_line_ends(root, encoding):
    (root / "stress.yaml").write_text(SPEC, encoding, newline="\r\n")
    visitor, edited = Visitor(), SPEC.replace("3", "4  # é")
    opened = visitor.ask("/spec")
    assert editor_of(opened) == SPEC
    visitor.submit(visitor.submit(opened, edited), edited, 303, save=True)
    assert (root / "stress.yaml").read_bytes() == edited.replace("\n", "\r\n").encode(encoding)


def test_only_what_was_previewed_is_saved(root):
    visitor, edited = Visitor(), SPEC.replace("3", "4")
    previewed = visitor.submit(visitor.ask("/spec"), edited)
    assert "Here is the new one" in visitor.submit(previewed, SPEC.replace("3", "5"), save=True)
    assert editor_of(visitor.submit(previewed, "quotas: [", 422, save=True)) == "quotas: ["
    assert "at most 128 KiB" in visitor.submit(previewed, "#" * 200_000, 422, save=True)
    write(root, {"stress.local.yaml": "quotas: {total: 9}\n"})
    assert "No value in effect" in visitor.submit(previewed, edited, save=True)
    assert (root / "stress.yaml").read_text() == SPEC


def test_a_save_that_comes_twice_is_saved_both_times(root):
    visitor, edited = Visitor(), SPEC.replace("3", "4")
    previewed = visitor.submit(visitor.ask("/spec"), edited)
    for _ in range(2):
        assert "saved=1" in visitor.submit(previewed, edited, 303, save=True)
    assert (root / "stress.yaml").read_text() == edited


def test_an_editor_from_an_earlier_start_keeps_its_text_and_the_files(root):
    visitor, mine = Visitor(), SPEC.replace("3", "4")
    answer = visitor.ask("/spec", 409, {"base": "unknown", "text": mine})
    assert "total: 3" in editor_of(answer)
    assert "total: 4" in editor_of(answer)


def test_an_edit_made_meanwhile_is_never_lost(root):
    visitor, mine, theirs = Visitor(), SPEC.replace("3", "4"), SPEC.replace("t: output", "t: out")
    previewed = visitor.submit(visitor.ask("/spec"), mine)
    write(root, {"stress.yaml": theirs})
    merged = visitor.submit(previewed, mine, 409, save=True)
    assert (root / "stress.yaml").read_text() == theirs
    both = theirs.replace("3", "4")
    assert editor_of(merged) == both
    visitor.submit(visitor.submit(merged, both), both, 303, save=True)
    assert (root / "stress.yaml").read_text() == both

    clash = visitor.submit(previewed, SPEC.replace("3", "7"), 409)
    assert re.search(r"<<<< yours\n  total: 7\n=+\n  total: 4\n", editor_of(clash))
    visitor.submit(clash, editor_of(clash), 422)


def test_each_layer_has_its_file_and_a_broken_one_can_be_mended(root):
    visitor, text = Visitor(), "sandbox: {memory: 1GiB}\n"
    previewed = visitor.submit(visitor.ask("/spec", layer="user"), text, layer="user")
    assert "2GiB → 1GiB" in previewed
    visitor.submit(previewed, text, 303, save=True, layer="user")
    assert (config_folder() / "stress.yaml").read_text() == text

    write(root, {"stress.yaml": "version: 1\nquota: 1\n"})
    assert "last valid state" in visitor.ask("/tasks")
    visitor.submit(visitor.submit(visitor.ask("/spec"), SPEC), SPEC, 303, save=True)
    assert "last valid state" not in visitor.ask("/tasks")


def test_a_lesson_is_decided_only_as_it_was_read(root):
    notebook, visitor = LessonStore.of(load_spec()), Visitor()
    lesson = notebook.add(LessonProposal("Round once."))
    notebook.edit(lesson.id, "Never round.")
    visitor.ask(f"/lessons/{lesson.id}", 409, {"decision": "accept", "text": "Round once."})
    assert notebook.find(lesson.id).status == "pending"
    visitor.ask(f"/lessons/{lesson.id}", 303, {"decision": "reject", "text": "Never round."})
    assert notebook.find(lesson.id).status == "rejected"
