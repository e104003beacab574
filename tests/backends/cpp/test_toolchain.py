"""A GCC that the spec names is provided, and so are CMake and Ninja."""

from stress_stack.backends.cpp import LANGUAGE as CPP
from stress_stack.backends.cpp import toolchain
from stress_stack.domain.runner_protocol import Outcome
from stress_stack.tasks.task import grading_settings
from support.cmake_project import CMakeProject

FILES = {
    "CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.28)
        project(sums CXX)
        enable_testing()
        find_package(GTest REQUIRED)
        add_library(sums sums.cc)
        add_executable(checks tests/checks.cc)
        target_link_libraries(checks sums GTest::gtest_main)
        add_test(checks checks)
    """,
    "sums.cc": "int compiler() {\n    return __GNUC__;\n}\n",
    "tests/checks.cc": """
        #include <gtest/gtest.h>
        int compiler();
        TEST(Compiler, IsFourteen) { EXPECT_EQ(compiler(), 14); }
    """,
}
TEST = "checks::Compiler.IsFourteen"


def test_a_machine_with_no_tools_gets_them_and_builds_with_its_own_packages(tmp_path, monkeypatch):
    monkeypatch.setattr(toolchain, "programs_on_path", lambda _: ())
    project = CMakeProject(tmp_path, FILES)
    report = project.run(cover=("sums.cc",))
    assert report.outcome(TEST) is Outcome.PASSED
    assert 2 in report.coverage[0].lines[TEST]
    assert b"'cmake~=3.28'" in project.recipe["tools.sh"]

    monkeypatch.undo()
    graded = grading_settings("", project.lock.toolchain_version, (), ()).toolchain
    found = CPP.build_tool.toolchain(None, graded).find_on_host()
    cmake = toolchain.output_of(dict(found.programs)["cmake"], "--version").split()[2]
    assert found.fingerprint.startswith("gcc-14.")
    assert tuple(map(int, cmake.split(".")[:2])) >= (3, 28)
