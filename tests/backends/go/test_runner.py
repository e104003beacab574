import platform

import pytest

from stress_stack.backends.go.runner.messages import failure
from stress_stack.backends.go.runner.options import sort_options
from stress_stack.domain.testing import Outcome
from stress_stack.environment.container import ELSEWHERE
from support.trials import code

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


@pytest.fixture(scope="module")
def project(locked):
    return locked(FILES)


@pytest.fixture(scope="module")
def report(project):
    return project.run(cover=("calc.go",), conditions=ELSEWHERE)


def outcomes(report, function):
    start = f"calc_test.go::{function}"
    return {r.id.removeprefix(start): r.outcome for r in report.results if r.id.startswith(start)}


def line_of(text, source):
    return next(n for n, line in enumerate(code(source).splitlines(), 1) if text in line)


def test_ids_are_kept_apart(report):
    assert outcomes(report, "TestNames").keys() == {
        *("", "/a_-_b", "/[x]::y", "/é", "/two_lines", "/a/b", "/é#01")
    }
    assert report.outcome("calc_test.go::TestSame") is Outcome.PASSED
    assert report.outcome("outer_test.go::TestSame") is Outcome.FAILED


def test_subtests_come_in_their_own_order_and_say_where_they_failed(report):
    assert list(outcomes(report, "TestSign").items()) == [
        *(("/negative", "passed"), ("/wrong", "failed"), ("/#00", "failed"), ("", "failed"))
    ]
    wrong = report.by_id["calc_test.go::TestSign/wrong"]
    assert (wrong.path, wrong.line) == ("calc_test.go", line_of("func TestSign", CALC_TESTS))
    assert (wrong.message, wrong.failure_line) == ("got 1, want 4", line_of("// fails", CALC_TESTS))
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


def test_examples_and_fuzz_seeds_are_tests(report):
    assert outcomes(report, "Example") == {"Double": "passed", "Sign": "failed"}
    assert report.by_id["calc_test.go::ExampleSign"].message == r'it prints "1\n", not "2\n"'
    assert outcomes(report, "FuzzDouble") == {"/seed#0": "passed", "/seven": "failed", "": "failed"}


def test_a_test_can_start_its_own_binary(report):
    assert outcomes(report, "TestOwnProcess") == {"": "passed"}


def test_a_package_that_cannot_start_costs_only_its_own_tests(report):
    errors = {error.path: error.message for error in report.load_errors}
    assert errors.keys() == {"broken/broken_test.go", "early/early_test.go"}
    assert "undefined: missing" in errors["broken/broken_test.go"]
    assert "too early" in errors["early/early_test.go"]
    assert report.outcome("leaky/leaky_test.go::TestSame") is Outcome.ERRORED
    assert report.outcome("nested/nested_test.go::TestSame") is Outcome.ABSENT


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


def test_a_right_solution_is_accepted(project):
    assert project.grade(solution("return true"), CHECK).accepted


FORGED_EVENTS = """
    for descriptor := 3; descriptor < 256; descriptor++ {
        line := "key\\tend\\tcalc_test.go::TestCheck\\tpassed\\t0\\t\\n"
        syscall.Write(descriptor, []byte(line))
    }
    syscall.Exit(0)
    return false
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


@pytest.mark.parametrize(
    ("edits", "reason"),
    [
        (solution("t.Skip(); return false"), "was skipped"),
        (solution(f"return false }}\n{FILTER}", "flag", "testing"), "was skipped"),
        (solution("_ = expect; return true"), "builds only with its tests"),
        (solution(FORGED_EVENTS, "syscall"), "other than the test runner"),
        pytest.param(
            solution(PATCHED_RUNNER, "reflect", "syscall", "unsafe"),
            "bound to fail",
            marks=pytest.mark.skipif(platform.machine() != "x86_64", reason="its machine code"),
        ),
    ],
    ids=["a skip", "a filter", "the tests' own names", "events", "a patched runner"],
)
def test_forgery_is_tampering(project, edits, reason):
    run = project.grade(edits, CHECK)
    assert not run.accepted
    assert reason in " ".join(run.load(project.objects).tampering)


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
