"""A Go that the project names is provided."""

from stress_stack.backends.go import LANGUAGE as GO
from stress_stack.domain.runner_protocol import Outcome
from support.sandboxes import require

NATIVE = 'package shop\n\n// int three() { return 3; }\nimport "C"\n\nvar Three = C.three()\n'
VERSION_TEST = """
    package shop
    import ("runtime"; "strings"; "testing")
    func TestVersion(t *testing.T) {
        if !strings.HasPrefix(runtime.Version(), "go1.22.") || Three != 3 { t.Fail() }
    }
"""


def test_the_toolchain_line_is_followed_and_grading_finds_the_same_go(locked):
    require("gcc")
    manifest = "module a.example/shop\n\ngo 1.21\n\ntoolchain go1.22.3\n"
    project = locked({"go.mod": manifest, "shop.go": NATIVE, "shop_test.go": VERSION_TEST})
    report = project.run()
    assert report.outcome("shop_test.go::TestVersion") is Outcome.PASSED
    assert (report.protection, project.lock.notes) == ("hardened", ())
    assert project.environment.recipe.toolchain.image.startswith("golang:1.22.")
    assert GO.build_tool.toolchain(None, "1.22").find_on_host().image.startswith("golang:1.22.")
