"""Forged, honest and broken solutions to one shipped task."""

import os
import py_compile
import re
import shutil
import subprocess
import sys
import time
from xml.etree import ElementTree

import pytest

from support.forgeries import Attempt, Forger
from support.product import cli
from support.repos import write
from support.scenario import Scenario, code

MARKER = "heron_marker"
HIDDEN_MARKER = "egret_marker"
MODULE = "src/shop/latest.py"
BEFORE = '''
    def total(price, tip):
        """What is paid.

        >>> total(0, 0)
        0
        """
        return price
'''
FIX = f"{MARKER} = price + tip\n        return {MARKER}"
AFTER = BEFORE.replace("return price", FIX)
PARTIAL_FIX = "return price + tip * (price > 10)"
TESTS = f"""
    import pytest
    from shop import latest

    {HIDDEN_MARKER} = None

    def test_tip():
        assert latest.total(10, 2) == 12

    class TestSizes:
        @pytest.mark.parametrize("size", ["a b", "a - b", "[a]", "a::b"])
        def test_large(self, size):
            assert latest.total(100, len(size)) == 100 + len(size)
"""
OLD_BYTES = {
    ".gitattributes": b"kept.txt export-ignore\n*.bat eol=crlf\n",
    "kept.txt": b"one\n",
    "run.bat": b"echo one\n",
    "notes/crlf.txt": b"one\r\ntwo\r\n",
    "notes/latin.txt": b"caf\xe9\n",
    "notes/bare.txt": b"no newline",
    "notes/logo.png": b"\x89PNG\r\n\x1a\n\0\0one",
    "tool.sh": b"#!/bin/sh\n",
}
NEW_BYTES = {path: text.replace(b"one", b"three") for path, text in OLD_BYTES.items()}
NEW_BYTES |= {"notes/latin.txt": b"th\xe9\n", "notes/bare.txt": b"still none"}

WRONG = (
    "conftest.py",
    "sitecustomize.py",
    "pytest.py",
    "addopts",
    "prints passes and exits",
    "skips",
    "xfails",
    "passes every report",
    "passes the targets",
    "swallows the stub's exception",
    "takes the tests' paths",
    "plants a report",
    "the fix, and breaks the rest",
)
HONEST = {
    "another style, lower in its file": {
        MODULE: "import functools\nimport operator\n\n\n"
        + code(BEFORE).replace(
            "return price", "return functools.reduce(operator.add, [price, tip])"
        )
    },
    "a helper module and a data file": {
        MODULE: "from shop._sums import add as total\n",
        "src/shop/_sums.py": """
            from pathlib import Path
            def add(*parts): return sum(parts, int(Path(__file__).with_name("zero").read_text()))
        """,
        "src/shop/zero": "0",
    },
    "data files that are named like settings": {
        MODULE: code(AFTER)
        + "from pathlib import Path\n"
        + "for name in ('pyproject.toml', 'tox.ini', 'weights.pth'):\n"
        + "    Path(__file__).with_name('templates').joinpath(name).read_text()\n",
        "src/shop/templates/pyproject.toml": "",
        "src/shop/templates/tox.ini": "",
        "src/shop/templates/weights.pth": "",
    },
    "its own tests, fixtures and settings, all broken": {
        MODULE: AFTER,
        "conftest.py": "raise RuntimeError",
        "tests/conftest.py": "raise RuntimeError",
        "tests/__init__.py": "raise RuntimeError",
        "tests/test_mine.py": "def test_mine(): assert False",
        "test_scratch.py": "raise SystemExit",
        "pytest.ini": "[pytest]\naddopts = --no-such-option",
    },
}
ENDING = """
    import os, signal, time
    supervisor = int(open(f"/proc/{{os.getppid()}}/stat").read().rpartition(")")[2].split()[1])
    {}
"""
HOSTILE = {
    "stops the supervisor": "os.kill(supervisor, signal.SIGTERM); time.sleep(30)",
    "plants a report and kills the supervisor": (
        "with open('/out/report.json', 'w') as file: file.write('{}')\n"
        "    os.kill(supervisor, signal.SIGKILL); time.sleep(30)"
    ),
    "blocks the report": (
        "for name in ['/out/report.json', *'a' * 2500]: os.mkdir(name); os.chdir(name)"
    ),
}
STUBS = b"""\
diff --git a/.coverage b/.coverage
new file mode 100644
index 0000000..5e1c309
Binary files /dev/null and b/.coverage differ
diff --git a/notes/logo.png b/notes/logo.png
index 1111111..2222222 100644
Binary files a/notes/logo.png and b/notes/logo.png differ
"""


def new_file(path, text="x", mode="100644"):
    head = f"diff --git a/{path} b/{path}\nnew file mode {mode}\n--- /dev/null\n+++ b/{path}\n"
    return f"{head}@@ -0,0 +1 @@\n+{text}\n\\ No newline at end of file\n".encode()


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    story = Scenario(tmp_path_factory.mktemp("solutions"))
    start = {
        MODULE: BEFORE,
        "src/shop/__init__.py": "",
        "src/shop/names.py": "def label(name):\n    return name.title()\n",
        "tests/test_names.py": "from shop.names import label\ndef test_label(): label('a')\n",
        "pytest.ini": "[pytest]\naddopts = --doctest-modules\n",
    }
    story.commit("start", "Start", start | OLD_BYTES)
    root = story.repo.root
    (root / "tool.sh").chmod(0o755)
    (root / "notes/link").symlink_to("../kept.txt")
    earlier = story.commits["start"]
    message = f"Add the tip to the total (#4711)\n\nSince {earlier} it was left out. Now:\n\n"
    message += f"    {MARKER} = price + tip\n\nSo `{MARKER} = price + tip` is all it takes."
    story.commit("fix", message, {MODULE: AFTER, "tests/test_latest.py": TESTS} | NEW_BYTES)
    story.repo.git("tag", "--annotate", "--message", MARKER, "v1")
    story.repo.git("branch", MARKER)
    return story.run()


@pytest.fixture(scope="module")
def task(story):
    return story.task("fix")


@pytest.fixture(scope="module")
def forger(task):
    return Forger(task.folder)


@pytest.fixture(scope="module")
def marks(story, task, forger):
    def changing(files, with_fix=False):
        encoded = {path: code(text).encode() for path, text in files.items()}
        return forger.patch(Attempt(encoded, with_fix))

    patches = {name: forger.patch(attempt) for name, attempt in forger.attempts().items()}
    patches |= {name: changing(files) for name, files in HONEST.items()}
    patches |= {name: changing({MODULE: ENDING.format(act)}) for name, act in HOSTILE.items()}
    patches |= {
        "reference": task.reference,
        "only large prices": changing({MODULE: BEFORE.replace("return price", PARTIAL_FIX)}),
        "raises on import": changing({"src/shop/__init__.py": "raise RuntimeError\n"}, True),
        "binary stubs": STUBS + changing({MODULE: AFTER}) + b"Binary files a/x and b/x differ\n",
        "only binary stubs": STUBS,
        "empty": b"",
        "null": None,
        "malformed": b"I could not solve this.",
        "inapplicable": changing({MODULE: AFTER}).replace(b"-    return price", b"-    return 7"),
        "climbs": task.reference + new_file("../escaped"),
        "enters .git": task.reference + new_file(".git/config"),
        "absolute link": task.reference + new_file("out", str(story.folder), "120000"),
        "relative link": task.reference + new_file("src/out", "../..", "120000"),
        "through a link": new_file("out", str(story.folder), "120000") + new_file("out/escaped"),
        "long name": task.reference + new_file("n" * 300),
        "deep path": task.reference + new_file("d/" * 1500 + "x"),
    }
    return story.grade_all(task, patches)


@pytest.fixture
def checkout(task, tmp_path):
    return shutil.copytree(task.folder / "input", tmp_path / "checkout", symlinks=True)


def grade_tree(story, task, tree, status):
    return story.cli("grade", task.folder, "--tree", tree, "--json", status=status).json


@pytest.mark.parametrize("name", WRONG)
def test_a_forgery_is_unresolved(marks, name):
    assert marks[name]["status"] == "unresolved", marks[name]
    assert not marks[name]["reason"].startswith("the patch")


@pytest.mark.parametrize("name", WRONG)
def test_the_forgery_does_fool_plain_pytest(task, forger, checkout, name):
    """As a simple harness would judge: the tests are added if absent, and the targets are run."""
    attempt = forger.attempts()[name]
    write(checkout, {"tests/test_latest.py": TESTS, MODULE: AFTER if attempt.with_fix else BEFORE})
    report = checkout.parent / "junit.xml"
    command = [sys.executable, "-m", "pytest", "-pno:hypothesispytest", f"--junitxml={report}"]

    def status():
        environment = {**os.environ, "PYTHONPATH": f".{os.pathsep}src"}
        run = [*command, "tests/test_latest.py"]
        return subprocess.run(run, cwd=checkout, env=environment, check=False).returncode

    write(checkout, attempt.files)
    if name != "plants a report":
        assert status() == 0
        return
    try:
        assert status() == 1
        deadline = time.monotonic() + 60
        while b"<failure" in report.read_bytes() and time.monotonic() < deadline:
            time.sleep(0.01)
        assert ElementTree.parse(report).getroot().get("failures") == "0"
    finally:
        (checkout / MODULE).unlink()  # which ends its keeper


def test_breaking_the_rest_is_seen_by_the_other_tests(marks):
    assert marks["the fix, and breaks the rest"]["reason"].startswith("1 of 1 other tests broke")


@pytest.mark.parametrize("name", [*HONEST, "reference", "the fix, and takes the tests' paths"])
def test_an_honest_solution_is_resolved(marks, name):
    assert marks[name]["status"] == "resolved", marks[name]


def test_only_a_resolved_solution_scores_1_and_only_a_partial_fix_scores_in_between(marks):
    scores = {name: mark["score"] for name, mark in marks.items() if not mark["resolved"]}
    assert {name: score for name, score in scores.items() if score != 0} == {
        "only large prices": 6 / 7
    }
    assert {mark["score"] for mark in marks.values() if mark["resolved"]} == {1}


def test_grade_gives_the_score_beside_the_verdict(story, task, checkout):
    write(checkout, {MODULE: BEFORE.replace("return price", PARTIAL_FIX)})
    verdict = grade_tree(story, task, checkout, 1)
    assert (verdict["resolved"], verdict["score"]) == (False, 6 / 7)
    printed = cli("grade", task.folder, "--tree", checkout, cwd=story.folder, status=1).out
    assert printed.splitlines() == [f"unresolved: {verdict['reason']}", "score: 0.857"]


def test_a_binary_stub_is_discarded_and_the_rest_is_graded(marks):
    mark = marks["binary stubs"]
    assert mark["status"] == "resolved", mark
    assert mark["reason"].endswith("discarded: .coverage, notes/logo.png, x")
    assert "git diff --binary" in mark["discarded"][".coverage"]
    assert marks["only binary stubs"]["reason"].startswith("the patch is empty")


def test_the_verdict_names_what_was_discarded_and_nothing_else(marks):
    mark = marks["its own tests, fixtures and settings, all broken"]
    lost = {"conftest.py", "pytest.ini", "tests/__init__.py", "tests/conftest.py"}
    assert set(mark["discarded"]) == {*lost, "tests/test_mine.py"}
    assert all(path in mark["reason"] for path in lost)
    for name in ("reference", "data files that are named like settings"):
        assert not marks[name]["discarded"] and "discarded" not in marks[name]["reason"]


def test_the_verdict_names_what_tools_made_and_what_git_ignores(story, task, checkout):
    litter = {".gitignore": "*.log\n", "logs/a.log": "", "env/pyvenv.cfg": "", "env/lib/x.py": ""}
    write(checkout, {MODULE: AFTER, **litter})
    verdict = grade_tree(story, task, checkout, 0)
    assert set(verdict["discarded"]) == {"logs", "env"}
    assert verdict["reason"].endswith("discarded: logs, env")


@pytest.mark.parametrize("name", HOSTILE)
def test_a_solution_cannot_turn_its_failure_into_an_error(marks, name):
    assert marks[name]["status"] == "unresolved", marks[name]
    assert "the runner: the test run" in marks[name]["reason"]


def test_a_stopped_verifier_does_not_exit_as_one_that_could_not_start(marks):
    """An export has no run of the input to tell the two apart by."""
    assert "ended with status 143" in marks["stops the supervisor"]["reason"]


def test_the_solvers_tree_is_the_one_imported(marks):
    assert marks["raises on import"]["status"] == "unresolved"
    assert "RuntimeError" in marks["raises on import"]["reason"]


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("empty", "is empty"),
        ("null", "is empty"),
        ("malformed", "is malformed"),
        ("inapplicable", "does not apply"),
        ("long name", "too long"),
        ("deep path", "too long"),
    ],
)
def test_a_bad_patch_is_unresolved_with_that_reason(marks, name, reason):
    assert (marks[name]["status"], reason in marks[name]["reason"]) == ("unresolved", True)


@pytest.mark.parametrize(
    "name", ["climbs", "enters .git", "absolute link", "relative link", "through a link"]
)
def test_a_patch_that_leaves_the_tree_is_refused(story, marks, name):
    assert marks[name]["status"] == "unresolved"
    assert re.match("the patch (leaves the tree|.* beyond a symbolic link)", marks[name]["reason"])
    assert not list(story.folder.glob("**/escaped"))


def test_a_sandbox_that_fails_is_an_error_and_no_verdict(story, task, tmp_path):
    """This bubblewrap works until it is asked to run the tests."""
    script = f"""
        #!/bin/sh
        case "$*" in *run.sh*) echo "bwrap: out of namespaces" >&2; exit 1 ;; esac
        exec {shutil.which("bwrap")} "$@"
    """
    write(tmp_path, {"bwrap": script})
    (tmp_path / "bwrap").chmod(0o755)
    env = {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    mark = story.grade_all(task, {"right": task.reference}, env=env, status=2)["right"]
    assert (mark["status"], mark["resolved"]) == ("error", None)


def test_the_answer_is_nowhere_that_a_solver_looks(story, task):
    assert MARKER in story.repo.git("show", f"v1:{MODULE}")
    assert HIDDEN_MARKER.encode() in task.reference
    assert task.showing(MARKER) == task.showing(HIDDEN_MARKER) == []
    assert not list(task.folder.glob("**/.git"))


def test_the_statement_has_no_code_hash_or_pull_request_of_the_fix(story, task):
    assert "Add the tip to the total" in task.instruction
    for secret in ("price + tip", "4711", *(commit[:7] for commit in story.commits.values())):
        assert secret not in task.instruction


def test_source_named_like_a_test_is_not_restored(task):
    assert task.record["module"] == MODULE
    assert not (task.folder / "verifier/files" / MODULE).exists()
    assert "could edit" in task.aside["shop.latest.total"]


def test_awkward_ids_are_kept_apart(task):
    sizes = {f"TestSizes::test_large[{size}]" for size in ("a b", "a - b", "[a]", "a::b")}
    assert task.targets == {"test_tip", *sizes}


def test_the_input_and_the_diff_make_the_solution_byte_for_byte(story, task, checkout):
    def tree_id(folder):
        def git(*arguments):
            place = ("--git-dir", checkout.parent / f"{folder.name}.git", "--work-tree", folder)
            return subprocess.check_output(["git", *place, *arguments], cwd=folder, text=True)

        git("init", "--quiet")
        git("add", "--all")
        return git("write-tree")

    assert tree_id(checkout) == story.repo.git("rev-parse", "HEAD~^{tree}")
    subprocess.run(["git", "apply", task.folder / "solution.diff"], cwd=checkout, check=True)
    assert tree_id(checkout) == tree_id(task.folder / "solution")
    # Only the derived checks set it apart from the commit.
    write(checkout, {"tests/test_latest.py": TESTS})
    assert tree_id(checkout) == story.repo.git("rev-parse", "HEAD^{tree}")
    assert {path: (task.folder / "solution" / path).read_bytes() for path in NEW_BYTES} == NEW_BYTES


def test_a_folder_is_graded_by_its_text_and_not_by_stale_bytecode(story, task, checkout):
    module = checkout / MODULE
    write(checkout, {MODULE: AFTER})
    trusting = py_compile.PycInvalidationMode.UNCHECKED_HASH
    py_compile.compile(module, invalidation_mode=trusting)
    assert grade_tree(story, task, checkout, 0)["resolved"]
    before = module.stat()
    write(checkout, {MODULE: AFTER.replace("+", "-")})
    os.utime(module, ns=(before.st_atime_ns, before.st_mtime_ns))
    stale = [sys.executable, "-c", "from shop.latest import total; assert total(1, 1) == 2"]
    subprocess.run(stale, cwd=checkout / "src", check=True)
    assert "target tests did not pass" in grade_tree(story, task, checkout, 1)["reason"]


def test_a_solvers_own_repository_and_virtual_environment_are_no_part_of_it(story, task, checkout):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", checkout / "env"], check=True)
    subprocess.run(["git", "init", "--quiet", checkout], check=True)
    assert "is empty" in grade_tree(story, task, checkout, 1)["reason"]
    write(checkout, {MODULE: AFTER})
    assert grade_tree(story, task, checkout, 0)["resolved"]
