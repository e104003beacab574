"""The C and C++ back end: CMake, and the tests that CTest lists."""

from stress_stack.backends.cpp.runner.source_files import SUFFIXES
from stress_stack.backends.language import Language, ModuleRules, Parts, TestRunner

LANGUAGE = Language(
    "cpp",
    suffixes=SUFFIXES,
    manifests=("CMakeLists.txt", "meson.build", "configure.ac"),
    runner=TestRunner(f"{__name__}.runner"),
    parts=Parts(
        build_tool=f"{__name__}.build:CMake",
        syntax=f"{__name__}.syntax:syntax",
        linter=f"{__name__}.linter:linter",
        fuzzer=f"{__name__}.fuzzer:ClangFuzzer",
    ),
    private_name=r"_\w+|\w+_",
    modules=ModuleRules(
        needs_import=False, test_frameworks=("gtest", "gmock", "catch2", "catch", "unity", "cmocka")
    ),
    is_slow_to_build=True,
    made_folders=("*/CMakeCache.txt",),
)
