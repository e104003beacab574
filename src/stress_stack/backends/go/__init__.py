"""The Go back end: modules, and `go test`."""

from stress_stack.backends.language import Language, ModuleRules, Parts, TestRunner

LANGUAGE = Language(
    "go",
    suffixes=(".go",),
    manifests=("go.mod", "go.work"),
    runner=TestRunner(f"{__name__}.runner"),
    parts=Parts(
        build_tool=f"{__name__}.build:GoModules",
        syntax=f"{__name__}.syntax:syntax",
        linter=f"{__name__}.linter:linter",
        fuzzer=f"{__name__}.fuzzer:GoFuzzer",
    ),
    private_name=r"[a-z_]\w*",
    test_names=("*_test.go",),
    modules=ModuleRules(needs_import=False, folder_is_module=True, test_frameworks=("testing",)),
)
