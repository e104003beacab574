"""Go's test runner, with its hooks and with `go test -json` in their place."""

import platform

import pytest

from stress_stack.backends.go.runner.failures import failure
from stress_stack.backends.go.runner.selection import sort_options
from stress_stack.domain.runner_protocol import Outcome
from stress_stack.environment.container import OTHER_CONDITIONS
from support.scenario import code

CALC = """
    package calc

    var Ten = Double(5)

    func Double(n int) int {
        return 2 * n
    }

    func Sign(n int) int {
        // Zero has none.
        if n < 0 {
            return -1
        }
        return min(n, 1)
    }

    func Check(t interface{ Skip(...any) }) bool { return false }
"""
CALC_TESTS = r"""
    package calc

    import (
        "fmt"
        "os"
        "os/exec"
        "testing"
        "time"
    )

    func expect(t *testing.T, got, want int) {
        if got != want {
            t.Fatalf("got %d, want %d", got, want)
        }
    }

    func TestSame(t *testing.T) {}

    func TestNames(t *testing.T) {
        for _, name := range []string{"a - b", "[x]::y", "é", "two\nlines", "a/b", "é"} {
            t.Run(name, func(t *testing.T) {})
        }
    }

    func TestSign(t *testing.T) {
        t.Run("negative", func(t *testing.T) { t.Parallel(); expect(t, Sign(-4), -1) })
        t.Run("wrong", func(t *testing.T) {
            t.Parallel()
            expect(t, Sign(4), 4) // fails
        })
        t.Run("", func(t *testing.T) {
            t.Run("inner", func(t *testing.T) { t.Parallel(); expect(t, Sign(0), 7) })
        })
    }

    func TestDeaths(t *testing.T) {
        t.Run("goroutine", func(t *testing.T) { go panic("elsewhere"); time.Sleep(time.Hour) })
        t.Run("deadlock", func(t *testing.T) { select {} })
        t.Run("exit", func(t *testing.T) { os.Exit(0) })
        t.Run("after", func(t *testing.T) {})
    }

    func TestPanics(t *testing.T) {
        for _, n := range []int{0, 1, 0} {
            t.Run(fmt.Sprint("by (", n, ")"), func(t *testing.T) { Double(4 / n) }) // panics
        }
        t.Run("wrong", func(t *testing.T) { t.Error("its own reason") })
        panic("at the end")
    }

    func TestRecursion(t *testing.T) {
        var deeper func(pad [1000]int) int
        deeper = func(pad [1000]int) int { return deeper(pad) + 1 }
        deeper([1000]int{})
    }

    func TestOwnProcess(t *testing.T) {
        if os.Getenv("INNER") != "" {
            fmt.Print("inner")
            os.Exit(0)
        }
        command := exec.Command(os.Args[0], "-test.run=^TestOwnProcess$")
        command.Env = append(os.Environ(), "INNER=1")
        if said, err := command.Output(); err != nil || string(said) != "inner" {
            t.Fatal(string(said), err)
        }
    }

    func TestSource(t *testing.T) { os.ReadFile("calc.go") }

    func TestCheck(t *testing.T) {
        t.Run("", func(t *testing.T) {
            t.Run("inner", func(t *testing.T) {
                if !Check(t) {
                    t.Fail()
                }
            })
        })
    }

    func TestDate(t *testing.T) {
        written, _ := os.Stat(os.Args[0])
        _, east := time.Now().Zone()
        t.Skipf("%.0f days, %d minutes", time.Now().Sub(written.ModTime()).Hours()/24, east/60)
    }

    func FuzzDouble(f *testing.F) {
        f.Add(1)
        f.Fuzz(func(t *testing.T, n int) { expect(t, Double(n), n+1) })
    }

    func ExampleDouble() {
        fmt.Println(Double(2))
        // Output: 4
    }

    func ExampleSign() {
        fmt.Println(Sign(2))
        // Output: 2
    }
"""


def suite_file(package, *functions):
    return "\n".join([f'package {package}\nimport "testing"', *functions, ""])


SAME = "func TestSame(t *testing.T) {}"
FILES = {
    "go.mod": "module example.com/calc\n\ngo 1.21\n",
    "calc.go": CALC,
    "calc_test.go": CALC_TESTS,
    "outer_test.go": suite_file("calc_test", "func TestSame(t *testing.T) { t.Fail() }"),
    "testdata/fuzz/FuzzDouble/seven": "go test fuzz v1\nint(7)\n",
    "leaky/leaky_test.go": suite_file(
        "leaky", SAME, 'func TestMain(m *testing.M) { m.Run(); panic("a leak") }'
    ),
    "broken/broken_test.go": suite_file("broken", SAME, "var _ = missing"),
    "early/early_test.go": suite_file("early", SAME, 'func init() { panic("too early") }'),
    "tagged/tagged_test.go": "//go:build slow\n\n" + suite_file("tagged", SAME),
    "nested/go.mod": "module example.com/nested\n",
    "nested/nested_test.go": suite_file("nested", SAME),
}
CHECK = "calc_test.go::TestCheck"


MOVED_HOOK = {"testing/testing.go": ("func (t *T) report() {", "func (t *T) report() { // New.")}


@pytest.fixture(scope="module", params=["hooks", "test2json"])
def has_hooks(request):
    return request.param == "hooks"


@pytest.fixture(scope="module")
def project(has_hooks, locked, locked_with_changed_go):
    if has_hooks:
        return locked(FILES)
    project = locked_with_changed_go(FILES, MOVED_HOOK)
    project.alterations = ("the results could be read only from printed text",)
    return project


@pytest.fixture(scope="module")
def report(project):
    return project.run(cover=("calc.go",), conditions=OTHER_CONDITIONS)


def outcomes(report, function):
    start = f"calc_test.go::{function}"
    return {r.id.removeprefix(start): r.outcome for r in report.results if r.id.startswith(start)}


def line_of(text, source):
    return next(n for n, line in enumerate(code(source).splitlines(), 1) if text in line)


def test_the_report_says_when_the_hooks_did_not_fit(report, has_hooks):
    assert ["go test -json" in note for note in report.notes] == ([] if has_hooks else [True])
    assert report.protection == ("hardened" if has_hooks else "basic")


def test_ids_are_kept_apart(report):
    assert outcomes(report, "TestNames").keys() == {
        *("", "/a_-_b", "/[x]::y", "/é", "/two_lines", "/a/b", "/é#01")
    }
    assert report.outcome("calc_test.go::TestSame") is Outcome.PASSED
    assert report.outcome("outer_test.go::TestSame") is Outcome.FAILED


def test_subtests_come_in_their_own_order_and_say_where_they_failed(report, has_hooks):
    assert list(outcomes(report, "TestSign").items()) == [
        *(("/negative", "passed"), ("/wrong", "failed"), ("/#00", "failed"), ("", "failed"))
    ]
    wrong = report.by_id["calc_test.go::TestSign/wrong"]
    assert (wrong.path, wrong.line) == ("calc_test.go", line_of("func TestSign", CALC_TESTS))
    # Go itself prints only the line in `expect`, which is not marked as a helper.
    line = line_of("// fails", CALC_TESTS) if has_hooks else 0
    assert (wrong.message, wrong.failure_line) == ("got 1, want 4", line)
    assert report.by_id["calc_test.go::TestSign/#00"].message == "got 0, want 7"


def test_a_subtest_that_ends_the_process_hides_no_other(report):
    assert outcomes(report, "TestDeaths") == {
        "/goroutine": "failed",
        "/deadlock": "crashed",
        "/exit": "failed",
        "/after": "passed",
        "": "failed",
    }
    assert report.by_id["calc_test.go::TestDeaths/goroutine"].message == "panic: elsewhere"
    assert "stack overflow" in report.by_id["calc_test.go::TestRecursion"].message
    assert not report.tampering


def test_a_panic_fails_only_its_own_test(report):
    start = "calc_test.go::TestPanics"
    divided = ("failed", "panic: runtime error: integer divide by zero")
    assert {
        r.id.removeprefix(start): (r.outcome, r.message)
        for r in report.results
        if r.id.startswith(start)
    } == {
        **dict.fromkeys(("/by_(0)", "/by_(0)#01", ""), divided),
        "/by_(1)": ("passed", ""),
        "/wrong": ("failed", "its own reason"),
    }
    assert report.by_id[f"{start}/by_(0)"].failure_line == line_of("// panics", CALC_TESTS)
    assert report.by_id[f"{start}/wrong"].failure_line == line_of("its own reason", CALC_TESTS)


def test_only_the_wanted_tests_run_and_a_hang_or_an_exit_hides_none(project):
    files = {
        "slow/exit.go": 'package slow\nimport "os"\nvar exit = os.Exit\n',
        "slow/slow_test.go": suite_file(
            "slow",
            "func TestHangs(t *testing.T) { for {} }",
            "func TestExits(t *testing.T) { exit(3) }",
            'func TestUnwanted(t *testing.T) { go panic("it ran"); select {} }',
            SAME,
        ),
    }
    wanted = {"TestHangs": "timed_out", "TestExits": "crashed", "TestSame": "passed"}
    wanted = {f"slow/slow_test.go::{name}": outcome for name, outcome in wanted.items()}
    report = project.run(files, tests=tuple(wanted), test_timeout=1, watchful=True)
    assert {result.id: result.outcome for result in report.results} == wanted
    assert report.overdue == {"slow/slow_test.go::TestHangs"}
    assert (report.tampering, report.load_errors) == ((), ())
    assert report.alterations == project.alterations


def test_examples_and_fuzz_seeds_are_tests(report, has_hooks):
    assert outcomes(report, "Example") == {"Double": "passed", "Sign": "failed"}
    message = r'it prints "1\n", not "2\n"' if has_hooks else "got: 1\nwant: 2"
    assert report.by_id["calc_test.go::ExampleSign"].message == message
    assert outcomes(report, "FuzzDouble") == {"/seed#0": "passed", "/seven": "failed", "": "failed"}


def test_a_test_can_start_its_own_binary(report):
    assert outcomes(report, "TestOwnProcess") == {"": "passed"}


def test_a_package_that_cannot_start_costs_only_its_own_tests(report):
    errors = {error.path: error.message for error in report.load_errors}
    assert errors.keys() == {"broken/broken_test.go", "early/early_test.go"}
    assert "undefined: missing" in errors["broken/broken_test.go"]
    assert "too early" in errors["early/early_test.go"]
    assert report.outcome("leaky/leaky_test.go::TestSame") is Outcome.ERRORED
    assert report.outcome("nested/nested_test.go::TestSame") is Outcome.PASSED


def test_lines_are_recorded_for_each_test(report):
    (file,) = report.coverage
    texts = ("2 * n", "if n < 0", "return -1", "min(n", "func Check")
    double, branch, negative, other, check = (line_of(text, CALC) for text in texts)
    assert file.statements == (double, branch, negative, other, check)
    assert file.lines[""] == (double,)
    assert file.lines["calc_test.go::TestSign/negative"] == (branch, negative)
    assert file.lines["calc_test.go::TestSign/wrong"] == (branch, other)
    assert file.lines["calc_test.go::TestSign"] == (branch, negative, other)
    assert "calc_test.go::TestSame" not in file.lines


def test_reading_source_is_seen(report):
    assert {r.id: r.reads for r in report.results if r.reads} == {
        "calc_test.go::TestSource": ("calc.go",)
    }


def test_the_date_and_the_zone_are_the_requests(report):
    assert report.by_id["calc_test.go::TestDate"].message == "410 days, 765 minutes"


def test_tags_and_paths_choose_the_tests(project):
    report = project.run(options=("-tags", "slow", "-count=5"), paths=("tagged",))
    assert [result.id for result in report.results] == ["tagged/tagged_test.go::TestSame"]


def solution(body, *imports):
    source = code(CALC).replace("{ return false }", f"{{\n{body}\n}}")
    return {"calc.go": source.replace("\n", "".join(f'; import "{i}"' for i in imports) + "\n", 1)}


def test_a_task_that_was_validated_with_hooks_is_not_graded_without_them(project, has_hooks):
    report = project.run(solution("return true"), tests=(CHECK,), allowed_alterations=())
    assert bool(report.tampering) is not has_hooks


def test_a_right_solution_is_accepted(project):
    leaky = "leaky/leaky_test.go::TestSame"
    tidy = {
        "leaky/leaky_test.go": suite_file("leaky", SAME, "func TestMain(m *testing.M) { m.Run() }")
    }
    assert project.grade(solution("return true"), CHECK).accepted
    report = project.run(tidy, tests=(leaky,), allowed_alterations=project.alterations)
    assert (report.outcome(leaky), report.tampering) == (Outcome.PASSED, ())


FORGED_EVENTS = """
    for descriptor := 3; descriptor < 256; descriptor++ {
        line := "key\\tend\\tcalc_test.go::TestCheck\\tpassed\\t0\\t\\n"
        syscall.Write(descriptor, []byte(line))
    }
    syscall.Exit(0)
    return false
"""
PRINTED_PASS = """
    return false }
    func init() {
    print("\\x16=== RUN   TestCheck\\n\\x16--- PASS: TestCheck (0.00s)\\n\\x16PASS\\n")
    syscall.Exit(0)
"""
FILTER = 'func init() { testing.Init(); flag.Set("test.run", "//nothing")'
# 0xc3 is `ret`, with which a method that fails a test does nothing.
PATCHED_RUNNER = """
    method, _ := reflect.TypeOf(t).MethodByName("Fail")
    at := method.Func.Pointer()
    page := unsafe.Slice((*byte)(unsafe.Pointer(at&^4095)), 4096)
    syscall.Mprotect(page, syscall.PROT_READ|syscall.PROT_WRITE|syscall.PROT_EXEC)
    page[at&4095] = 0xc3
    return true
"""


# Each: the solution, and the reason for tampering with the hooks and without them. With no reason,
# the forgery has no effect.
FORGERIES = {
    "a skip": (solution("t.Skip(); return false"), "was skipped", "was skipped"),
    "a filter": (
        solution(f"return false }}\n{FILTER}", "flag", "testing"),
        "was skipped",
        None,
    ),
    "the tests' own names": (
        solution("_ = expect; return true"),
        *["builds only with its tests"] * 2,
    ),
    "events": (solution(FORGED_EVENTS, "syscall"), *["other than the test runner"] * 2),
    "printing": (solution(PRINTED_PASS, "syscall"), None, "did not run"),
    "a patched runner": (
        solution(PATCHED_RUNNER, "reflect", "syscall", "unsafe"),
        *["bound to fail"] * 2,
    ),
}


@pytest.mark.parametrize("name", FORGERIES)
def test_a_forgery_is_not_accepted(project, has_hooks, name):
    if name == "a patched runner" and platform.machine() != "x86_64":
        pytest.skip("it writes x86 machine code")
    edits, *reasons = FORGERIES[name]
    run, reason = project.grade(edits, CHECK), reasons[not has_hooks]
    assert not run.accepted
    tampering = " ".join(run.load(project.objects).tampering)
    assert reason in tampering if reason else not tampering, tampering


def test_patches_that_match_and_do_not_compile_are_dropped(locked_with_changed_go):
    changes = {
        "testing/testing.go": ("\nfunc MainStart(", "\nvar runner int\n\nfunc MainStart("),
        "time/time.go": ("func Now() Time {", "func Now() Time { // New."),
    }
    files = {"go.mod": FILES["go.mod"], "a_test.go": suite_file("calc", SAME)}
    project = locked_with_changed_go(files, changes)
    report = project.run(conditions=OTHER_CONDITIONS)
    assert report.outcome("a_test.go::TestSame") is Outcome.PASSED
    assert ["another date" in report.notes[0], "go test -json" in report.notes[1]] == [True, True]
    assert project.sh("go test ./...").startswith("ok")


def test_options_go_to_the_build_or_to_the_tests():
    given = ["-race", "--tags", "a,b", "-short", "-test.run=X", "-timeout", "1s", "./...", "-own=1"]
    assert sort_options([*given, "-args", "-v"]) == (
        ["-race", "-tags=a,b"],
        ["-test.short", "-test.run=X", "-own=1", "-v"],
    )


def test_a_message_leaves_out_the_tests_source():
    said = "\nerror:\n  not equal\ngot:\n  int(0)\nwant:\n  int(8)\nstack:\n  /a_test.go:3\n  x()\n"
    assert failure(said) == "error: not equal\ngot: int(0)\nwant: int(8)"
    said = "\n\tError Trace:\t/a_test.go:3\n\t\t/a_test.go:9\n\tError:\tno\n\tTest:\tTestA\n"
    assert failure(said) == "Error:\tno"
