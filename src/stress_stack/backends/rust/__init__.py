"""The Rust back end: Cargo, and the tests that libtest runs."""

from stress_stack.backends.language import Language, Parts, TestRunner

LANGUAGE = Language(
    "rust",
    suffixes=(".rs",),
    manifests=("Cargo.toml",),
    runner=TestRunner(f"{__name__}.runner"),
    parts=Parts(
        build_tool=f"{__name__}.build:Cargo",
        syntax=f"{__name__}.syntax:syntax",
        linter=f"{__name__}.linter:linter",
        fuzzer=f"{__name__}.fuzzer:CargoFuzzer",
        inline_tests=f"{__name__}.inline_tests:RustInlineTests",
    ),
    locks_each_commit=True,
    made_folders=("target/CACHEDIR.TAG",),
)
