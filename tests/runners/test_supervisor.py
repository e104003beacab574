"""The supervisor, with a test framework that is a few lines of Python."""

import json
import subprocess

import pytest

from stress_stack.backends.runner_files import runner_files
from stress_stack.domain.runner_protocol import RunReport
from stress_stack.store.values import typed

# The request's options are the suite: each is a line of Python. One that ends in `# file` is run
# as the loading of a file, and one that ends in `# tripwire` is bound to fail.
DRIVER = r'''
import json, sys
from .processes import Command
from .supervisor import Framework, Supervisor, run_timed

SCRIPT = """
import json, os, sys, time
key, events = sys.argv[1], int(os.environ["TEST_RUNNER_EVENTS"])
def send(*event): os.write(events, (key + json.dumps(event) + "\\n").encode())
for code in sys.argv[2:]:
    is_file = code.endswith("# file")
    send("entered", code) if is_file else send("started", code, "suite")
    try: exec(code); outcome = "passed"
    except AssertionError: outcome = "failed"
    send("left") if is_file else send("finished", code, outcome)
"""

class Lines(Framework):
    def command(self):
        supervisor, suite = self.supervisor, self.session.request.options
        supervisor.planned([code for code in suite if not code.endswith("# file")], True)
        supervisor.tripwires.update(code for code in suite if code.endswith("# tripwire"))
        left = [code for code in suite if code not in (*supervisor.done, *supervisor.broken_files)]
        python = self.session.variables.get("INTERPRETER", sys.executable)
        return Command([python, "-S", "-c", SCRIPT, supervisor.key, *left])

    def read_event(self, line):
        name, *fields = json.loads(line)
        getattr(self.supervisor, name)(*fields)

def drive(session):
    for code in session.request.targets:
        ended = run_timed(session, Command([sys.executable, "-c", code]))
        session.note(f"{ended.timed_out} {code}")
    supervisor = Supervisor(session)
    session.report(supervisor.run(Lines(supervisor)))
'''
WORKS = "import time\nwhile time.process_time() < 0.4: pass"
SPINS = "import time\nwhile time.process_time() < 20: pass"


@pytest.fixture
def run(tmp_path, monkeypatch):
    package = tmp_path / tmp_path.name
    package.mkdir()
    (package / "__init__.py").touch()
    (package / "driver.py").write_text(DRIVER)
    monkeypatch.syspath_prepend(tmp_path)
    verifier, tree, out = (tmp_path / name for name in ("verifier", "tree", "out"))
    for path, content in runner_files(package.name).items():
        (verifier / path).parent.mkdir(parents=True, exist_ok=True)
        (verifier / path).write_bytes(content)
    tree.mkdir()

    def run(*suite, **request):
        (verifier / "request.json").write_text(json.dumps({"options": suite, **request}))
        assert subprocess.run(["sh", verifier / "run.sh", tree, out]).returncode in (0, 1)
        return typed(RunReport, json.loads((out / "report.json").read_bytes()))

    return run


def outcomes(report):
    return {result.id: result.outcome for result in report.results}


def test_a_death_costs_only_the_test_or_the_file_that_was_running(run):
    report = run("pass", "os._exit(3)", "os.abort() # file", "assert 0")
    assert outcomes(report) == {"pass": "passed", "os._exit(3)": "crashed", "assert 0": "failed"}
    assert report.by_id["os._exit(3)"].message == "the test process ended with status 3"
    (error,) = report.load_errors
    assert (error.path, error.message) == (
        "os.abort() # file",
        "the test process ended by signal 6",
    )
    assert not report.overdue


def test_a_test_or_a_file_that_hangs_is_overdue(run):
    report = run(SPINS, f"{SPINS} # file", "pass", patience=1)
    assert outcomes(report) == {SPINS: "timed_out", "pass": "passed"}
    assert report.overdue == {SPINS, f"{SPINS} # file"}


def test_the_longest_wait_is_that_of_the_slowest_program_that_ended(run):
    report = run(targets=[WORKS, SPINS, "pass"], patience=1)
    assert [note.split()[0] for note in report.notes] == ["False", "True", "False"]
    assert 0.1 < report.longest_wait <= 1


def test_fail_fast_stops_at_a_required_test_that_fails_or_is_not_planned(run):
    suite = ("assert 0", "assert not 1", "pass")
    report = run(*suite, required=suite[1:], fail_fast=True)
    assert list(outcomes(report)) == ["assert 0", "assert not 1"]
    assert run(*suite, required=["missing"], fail_fast=True).results == ()


def test_a_tripwire_is_never_reported_and_must_not_pass(run):
    report = run("assert 0 # tripwire", "pass")
    assert (outcomes(report), report.tampering) == ({"pass": "passed"}, ())
    assert run("pass # tripwire").tampering == ("a test that is bound to fail passed",)


def test_an_event_without_the_key_is_tampering(run):
    report = run(r"os.write(events, b'[]\n')")
    assert report.tampering == ("an event came from something other than the test runner",)


def test_a_framework_that_gets_nowhere_is_started_once(run):
    (error,) = run("pass", variables=[["INTERPRETER", "no-such-program"]]).load_errors
    assert (error.path, error.message) == ("", "the test process ended with status 127")


def test_restarts_are_limited(run):
    report = run(*(f"os._exit({status})" for status in range(30)))
    assert len(report.results) == 25
    assert "gave up" in report.load_errors[0].message


def test_a_verifier_has_only_the_shared_modules_that_it_imports(run, tmp_path):
    shipped = {path.name for path in (tmp_path / "verifier/runner").iterdir()}
    assert {"main.py", "supervisor.py", "services.py"} <= shipped
    assert shipped.isdisjoint({"verdict.py", "BUILD"})
