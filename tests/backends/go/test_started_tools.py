"""A test can use Go's own tools, which are compiled from their source."""

from stress_stack.domain.runner_protocol import Outcome

TOOL_TEST = """
    package main
    import ("os/exec"; "strings"; "testing")
    func TestSymbols(t *testing.T) {
        program := t.TempDir() + "/program"
        exec.Command("go", "build", "-o", program).Run()
        said, _ := exec.Command("go", "tool", "nm", program).CombinedOutput()
        if !strings.Contains(string(said), "main.main") { t.Fatal(string(said)) }
    }
"""


def test_a_test_can_build_a_program_and_start_a_tool_of_gos(locked):
    files = {"go.mod": "module a.example/shop\n", "main.go": "package main\nfunc main() {}\n"}
    report = locked(files | {"main_test.go": TOOL_TEST}).run()
    assert report.outcome("main_test.go::TestSymbols") is Outcome.PASSED
