"""Commits that must not become tasks, and tests that must not count."""

import io
import socket
import subprocess
import sys
import zipfile

import pytest

from support.scenario import Scenario, code

WRONG = "def {name}(items):\n    return len(items)\n"
RIGHT = """\
def {name}(items):
    {name}_present = [item for item in items if item is not None]
    {name}_distinct = set({name}_present)
    return len({name}_distinct)
"""
COUNTS = """\
from {name} import {name}

def test_{name}():
    assert {name}([1, 1, None, 2]) == 2
    assert {name}([3]) == 1
"""
DESCRIBED = """

A caller who passes a list with repeated entries, or with entries that are missing altogether,
expects every genuine value to be counted exactly once, whatever its position in that list may be.
"""
PIPED = """\
import subprocess, sys
import pytest
from piped import piped

def test_one(): assert piped([3]) == 1

def test_piped():
    program = "from piped import piped; print(piped([1, 1, None, 2]))"
    assert subprocess.check_output([sys.executable, "-c", program]).strip() == b"2"

@pytest.mark.parametrize("number", range(100))
def test_idle(number): pass
"""
GREET = """
    def greet(name):
        {check}
        return "Hello " + name
"""
UNSTEADY = """
    import datetime, os, socket, time
    import pytest

    @pytest.mark.parametrize("year", [datetime.date.today().year])
    def test_year(year): pass

    def test_local_time(): assert time.localtime(0).tm_hour == 0

    def test_set_order():
        assert list({{"ash", "beech", "cedar", "elm", "fir", "oak", "pine", "yew"}}) == {order}

    # Loaded to fall the other way in one repeat: a fair coin would make its own test flaky.
    def test_coin(): assert os.environ["PYTHONHASHSEED"] != "1"

    def test_outside_server(): socket.create_connection(("127.0.0.1", {port}), 5).close()

    def test_own_server():
        with socket.create_server(("127.0.0.1", 0)) as server:
            socket.create_connection(server.getsockname(), 5).close()

    def test_broken(): assert 1 == 2

    def test_broken_fixture(nothing): pass
"""


def counting(name, right=True):
    files = {f"{name}.py": (RIGHT if right else WRONG).format(name=name)}
    return files | ({f"tests/test_{name}.py": COUNTS.format(name=name)} if right else {})


def deflated(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, text in files.items():
            archive.writestr(zipfile.ZipInfo(path), text, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def set_order():
    trees = '{"ash", "beech", "cedar", "elm", "fir", "oak", "pine", "yew"}'
    command = [sys.executable, "-c", f"print(list({trees}))"]
    return subprocess.check_output(command, env={"PYTHONHASHSEED": "0"}, text=True).strip()


@pytest.fixture(scope="module")
def scenario(tmp_path_factory):
    scenario = Scenario(tmp_path_factory.mktemp("gates"))
    commit = scenario.commit
    names = ("copied", "wheeled", "apples", "bumped", "stored", "private", "steady", "piped")
    start = {path: text for name in names for path, text in counting(name, False).items()}
    start |= {
        "clamp.py": "def clamp(value, low, high):\n    return low\n",
        "shout.py": "def shout(text):\n    return text\n",
        "idle.py": "def idle(n):\n    return n + n\n",
        "sign.py": "def sign(n):\n    return 1 if n > 0 else 0\n",
        "greet.py": GREET.format(check="name = name.strip()"),
        "tests/test_sign.py": "from sign import sign\ndef test_zero(): assert sign(0) == 0\n",
        "docs/draft.txt": RIGHT.format(name="copied"),
        "dist/old-1-py3-none-any.whl": deflated({"wheeled.py": RIGHT.format(name="wheeled")}),
    }
    commit("start", "Start", start)
    commit("copy in the tree", "Count once" + DESCRIBED, counting("copied"))
    commit("copy in a wheel", "Count once" + DESCRIBED, counting("wheeled"))
    test = "from shout import shout\ndef test_shout(): assert shout('a') == 'A'\n"
    files = {"shout.py": "def shout(text):\n    return text.upper()\n", "tests/test_shout.py": test}
    commit("mixed", "Count once, and shout" + DESCRIBED, counting("apples") | files)
    clamp = """
        def clamp(value, low, high):
            if value < low:
                return low
            if value > high:
                return high
            return value
    """
    test = "from clamp import clamp\ndef test_middle(): assert clamp(5, 0, 10) == 5\n"
    commit("weak", "Clamp a value", {"clamp.py": clamp, "tests/test_clamp.py": test})
    test = "from idle import idle\ndef test_idle(): assert idle(3) == 6\n"
    idle = "def idle(n):\n    return 2 * n\n"
    commit("already passing", "Multiply", {"idle.py": idle, "tests/test_idle.py": test})
    private = """
        def _unique(items):
            return set(items)

        def private(items):
            return len(_unique(items))
    """
    test = """
        import private
        def test_private():
            assert private.private([1, 1, 2]) == 2
            assert private._unique([1, 1]) == {1}
    """
    files = {"private.py": private, "tests/test_private.py": test}
    commit("private helper", "Count once" + DESCRIBED, files)
    test = """
        from sign import sign
        def test_sign(): assert [sign(n) for n in (-2, -1, 0, 1, 2)] == [-1, -1, -1, 1, 1]
    """
    sign = "def sign(n):\n    return 1 if n > 0 else -1\n"
    commit("regression", "Give a sign", {"sign.py": sign, "tests/test_negative.py": test})
    pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n"
    commit("lfs", "Count once", counting("stored") | {"tests/data.bin": pointer})
    (scenario.repo.root / "library").mkdir()
    scenario.repo.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},library")
    commit("submodule", "Count once", counting("bumped"))

    check = 'if not name: raise ValueError("nobody is there to be greeted")'
    test = """
        import inspect, traceback
        import pytest
        import greet

        def test_wording():
            with pytest.raises(ValueError, match="nobody is there"):
                greet.greet("")
            assert greet.greet("Al") == "Hello Al"

        def test_traceback():
            with pytest.raises(ValueError) as caught:
                greet.greet("")
            assert "if not name: raise" in "".join(traceback.format_tb(caught.tb))

        def test_source(): assert "raise" in inspect.getsource(greet)

        @pytest.mark.parametrize("line", [greet.greet.__code__.co_firstlineno])
        def test_at_line(line): pass
    """
    files = {"greet.py": GREET.format(check=check), "tests/test_greet.py": test}
    commit("wording", "Refuse an empty name", files)
    shapes = '''
        def area(width, height):
            """The area of a rectangle."""
            return width * height
    '''
    test = "from shapes import area\ndef test_area(): assert area(3, 4) == 12\n"
    commit("new name", "Add area", {"shapes.py": shapes, "tests/test_shapes.py": test})
    commit("piped", "Count once" + DESCRIBED, counting("piped") | {"tests/test_piped.py": PIPED})
    with socket.create_server(("127.0.0.1", 0)) as server:
        socket.create_connection(server.getsockname()).close()
        tests = code(UNSTEADY).format(port=server.getsockname()[1], order=set_order())
        commit("fix", "fix", counting("steady") | {"tests/test_unsteady.py": tests})
        return scenario.run()


@pytest.mark.parametrize(
    ("commit", "gate", "said"),
    [
        ("copy in the tree", "no_leak", "docs/draft.txt"),
        ("copy in a wheel", "no_leak", "none-any.whl/wheeled.py"),
        ("mixed", "fair", "mixes unrelated work"),
        ("weak", "strong", "accept a trivial body return value"),
        ("already passing", "fail_before", "already pass on the input"),
        ("private helper", "fair", "test_private"),
        ("regression", "no_regression", "test_zero"),
    ],
)
def test_a_faulty_commit_is_rejected(scenario, commit, gate, said):
    disposition = scenario.disposition(commit)
    assert (disposition["status"], disposition["gate"]) == ("rejected", gate), disposition
    assert said in f"{disposition['reason']} {disposition['detail']}"


@pytest.mark.parametrize(("commit", "said"), [("submodule", "submodule"), ("lfs", "Git LFS")])
def test_a_change_that_trees_cannot_hold_is_dropped_with_the_reason(scenario, commit, said):
    disposition = scenario.disposition(commit)
    assert (disposition["status"], said in disposition["reason"]) == ("dropped", True)


def test_new_wording_that_a_test_matches_is_stated(scenario):
    task = scenario.task("wording")
    assert "test_wording" in task.targets
    assert "nobody is there" in task.instruction.partition("## Exact values")[2]


def test_tests_of_the_source_text_are_set_aside(scenario):
    task = scenario.task("wording")
    assert task.targets == {"test_wording"}
    assert "as text" in task.aside["test_traceback"]
    assert "as text" in task.aside["test_source"]


def test_an_id_that_moves_with_the_sources_lines_is_set_aside(scenario):
    assert "another correct solution" in scenario.task("wording").aside["test_at_line[1]"]


def test_a_target_that_coverage_misses_is_found_in_a_large_file(scenario):
    assert scenario.task("piped").targets == {"test_piped"}


def test_a_new_public_name_gets_a_stub(scenario):
    task = scenario.task("new name")
    assert "def area(width, height):" in (task.folder / "input/shapes.py").read_text()
    assert "def area(width, height)" in task.instruction
    assert task.showing("width * height") == []
    assert task.targets == {"test_area"}


def test_a_commit_that_says_only_fix_gets_its_symptom(scenario):
    instruction = scenario.task("fix").instruction
    assert "steady([1, 1, None, 2]) == 2" in instruction
    assert "4 == 2" in instruction


@pytest.mark.parametrize("test", ["test_year", "test_local_time", "test_set_order", "test_coin"])
def test_a_test_that_follows_the_clock_or_chance_is_set_aside(scenario, test):
    task = scenario.task("fix")
    (why,) = [why for name, why in task.aside.items() if name.startswith(test)]
    assert "varie" in why
    assert not [name for name in task.kept | task.targets if name.startswith(test)]


def test_only_a_server_inside_the_sandbox_can_be_relied_on(scenario):
    task = scenario.task("fix")
    assert "test_outside_server" in task.aside
    assert "test_own_server" in task.kept


def test_tests_that_already_fail_are_named_and_the_run_goes_on(scenario):
    task = scenario.task("fix")
    assert task.aside["test_broken"] == task.aside["test_broken_fixture"]
    assert "fails on the reference too" in task.aside["test_broken"]
    assert scenario.cli("grade", task.folder, "--patch", task.folder / "solution.diff").status == 0
