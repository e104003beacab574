"""The test runner, with the system's doctest."""

import pytest

from stress_stack.domain.runner_protocol import Outcome
from support.cmake_project import CMakeProject

CMAKE = """\
cmake_minimum_required(VERSION 3.19)
project(half CXX)
find_package(doctest REQUIRED)
include(${doctest_DIR}/doctest.cmake)
enable_testing()
add_executable(checks tests/checks.cpp src/half.cpp)
"""
SOURCE = "#include <stdlib.h>\nint half(int n) { if (!n) exit(0); return n / 2; }\n"
TESTS = """\
#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include <doctest/doctest.h>
int half(int n);
TEST_CASE("exits") { half(0); }
TEST_CASE("even, [é] - a::b") { CHECK(half(4) == 2); }
TEST_CASE("odd") {
  CHECK(half(3) == 2);
}
"""


@pytest.fixture(scope="module")
def half(tmp_path_factory):
    files = {"tests/checks.cpp": TESTS, "src/half.cpp": SOURCE}
    return CMakeProject(tmp_path_factory.mktemp("half"), {"CMakeLists.txt": CMAKE, **files})


@pytest.mark.parametrize("how", ["add_test(everything checks)", "doctest_discover_tests(checks)"])
def test_each_case_has_its_own_result(half, how):
    script = CMAKE + how
    report = half.run({"CMakeLists.txt": script})
    assert {result.id: (result.outcome, result.line) for result in report.results} == {
        "checks::exits": (Outcome.CRASHED, 4),
        "checks::even, [é] - a::b": (Outcome.PASSED, 5),
        "checks::odd": (Outcome.FAILED, 6),
    }
    assert report.by_id["checks::odd"].failure_line == 7
