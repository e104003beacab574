"""The Rust back end: Cargo, and its test harness."""

from stress_stack.backends.language import Language, Parts, TestRunner

LANGUAGE = Language(
    "rust",
    suffixes=(".rs",),
    manifests=("Cargo.toml",),
    runner=TestRunner(f"{__name__}.runner"),
    parts=Parts(
        build_tool=f"{__name__}.build:Cargo",
        syntax=f"{__name__}.syntax:syntax",
        linter=f"{__name__}.hygiene:linter",
        inline_tests=f"{__name__}.inline:RustInlineTests",
    ),
    locks_each_commit=True,
    made_folders=("target/CACHEDIR.TAG",),
)
