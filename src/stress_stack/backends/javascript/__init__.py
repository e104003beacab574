"""The JavaScript and TypeScript back end: Node's package managers and test frameworks."""

from stress_stack.backends.language import Language, ModuleRules, Parts, TestRunner

SUFFIXES = (".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx")

LANGUAGE = Language(
    "javascript",
    suffixes=SUFFIXES,
    manifests=("package.json",),
    runner=TestRunner(f"{__name__}.runner"),
    parts=Parts(
        build_tool=f"{__name__}.build:NodePackages",
        syntax=f"{__name__}.syntax:syntax",
        linter=f"{__name__}.linter:linter",
    ),
    private_name=r"[_#].*",
    made_folders=("node_modules/*",),
    modules=ModuleRules(
        test_frameworks=("chai", "vitest", "@jest", "expect", "node:test", "ava", "should")
    ),
)
