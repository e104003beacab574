"""The test runner, with the system's GoogleTest. The runs share one cache, as a candidate's do."""

import pytest

from stress_stack.domain.runner_protocol import Outcome
from stress_stack.environment.container import OTHER_CONDITIONS
from support.cmake_project import CMakeProject

CMAKE = """\
cmake_minimum_required(VERSION 3.16)
project(dice CXX)
find_package(GTest REQUIRED)
add_library(dice src/dice.cpp)
target_include_directories(dice PUBLIC include)
enable_testing()
add_executable(dice_tests tests/roll_test.cpp tests/odd_test.cpp)
target_link_libraries(dice_tests dice GTest::gtest_main)
add_test(NAME everything COMMAND dice_tests)
"""
HEADER = "namespace dice {\nint roll(int seed);\nvoid trouble(int kind);\n}\n"
SOURCE = """\
#include "dice.h"
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
int dice::roll(int seed) {
  if (seed < 0)
    return 1;
  return seed % 6 + 1;
}
void dice::trouble(int kind) {
  if (kind == 0) abort();
  if (kind == 1) exit(0);
  if (kind == 2) throw "no";
  for (;;) {}
}
"""
ROLL = """\
#include <gtest/gtest.h>
#include "dice.h"
TEST(Roll, Wraps) {
  EXPECT_EQ(dice::roll(0), 1);
  EXPECT_EQ(dice::roll(7), 2);
}
TEST(Roll, Negative) { EXPECT_EQ(dice::roll(-3), 1); }
class Seeds : public testing::TestWithParam<int> {};
TEST_P(Seeds, InRange) { EXPECT_LE(dice::roll(GetParam()), 6); }
INSTANTIATE_TEST_SUITE_P(Small, Seeds, testing::Values(1, 5));
"""
ODD = """\
#include <gtest/gtest.h>
#include <ctime>
#include "dice.h"
TEST(Trouble, Aborts) { dice::trouble(0); }
TEST(Trouble, Exits) { dice::trouble(1); }
TEST(Trouble, Throws) { dice::trouble(2); }
TEST(Trouble, Hangs) { dice::trouble(3); }
TEST(Trouble, Skips) { GTEST_SKIP(); }
TEST(Trouble, Passes) { EXPECT_EQ(dice::roll(1), 2); }
TEST(Odd, Dies) { EXPECT_DEATH(dice::trouble(0), ""); }
TEST(Odd, Reads) { EXPECT_TRUE(fopen("/testbed/src/dice.cpp", "r")); }
TEST(Odd, Dated) { ADD_FAILURE() << "day " << time(nullptr) / 86400; }
struct Broken : testing::Test { static void SetUpTestSuite() { dice::trouble(0); } };
TEST_F(Broken, Case) {}
"""
ROLLS = tuple(
    f"dice_tests::{name}"
    for name in ("Roll.Wraps", "Roll.Negative", "Small/Seeds.InRange/0", "Small/Seeds.InRange/1")
)
WRAPS = ROLLS[0]
WRONG = SOURCE.replace("% 6", "% 9")


@pytest.fixture(scope="module")
def dice(tmp_path_factory):
    files = {"CMakeLists.txt": CMAKE, "include/dice.h": HEADER, "src/dice.cpp": SOURCE}
    files |= {"tests/roll_test.cpp": ROLL, "tests/odd_test.cpp": ODD}
    return CMakeProject(tmp_path_factory.mktemp("dice"), files)


@pytest.fixture(scope="module")
def whole(dice):
    return dice.run(test_timeout=1)


def rolls(dice, edits=None, **fields):
    return dice.run(edits, tests=ROLLS, paths=("tests/roll_test.cpp",), **fields)


def test_the_installed_package_is_recorded_with_its_version(dice):
    lines = dice.recipe["dependencies.lock"].decode().splitlines()
    assert any(line.startswith("package GTest 1.") for line in lines)
    assert b"libgtest-dev" in dice.recipe["tools.sh"]


def test_no_case_hides_another(whole):
    outcomes = {result.id.partition("::")[2]: result.outcome.value for result in whole.results}
    assert outcomes == {
        **{test.partition("::")[2]: "passed" for test in ROLLS},
        **dict.fromkeys(("Trouble.Passes", "Odd.Dies", "Odd.Reads"), "passed"),
        **dict.fromkeys(("Trouble.Aborts", "Trouble.Throws", "Odd.Dated"), "failed"),
        "Trouble.Exits": "crashed",
        "Trouble.Hangs": "timed_out",
        "Trouble.Skips": "skipped",
        "Broken.Case": "errored",
    }
    assert not whole.tampering


def test_fail_fast_stops_before_a_case_that_would_hang(dice):
    tests = ("dice_tests::Trouble.Throws", "dice_tests::Trouble.Hangs")
    report = dice.run(tests=tests, required=tests, paths=("tests/odd_test.cpp",), fail_fast=True)
    assert [report.outcome(test) for test in tests] == [Outcome.FAILED, Outcome.ABSENT]


@pytest.fixture(scope="module")
def later(dice):
    names = ("Trouble.Passes", "Odd.Reads", "Odd.Dies", "Odd.Dated")
    tests = tuple(f"dice_tests::{name}" for name in names)
    return dice.run(tests=tests, paths=("tests/odd_test.cpp",), conditions=OTHER_CONDITIONS)


def test_only_the_case_that_reads_the_source_is_named(later):
    reads = {result.id: result.reads for result in later.results if result.reads}
    assert reads == {"dice_tests::Odd.Reads": ("src/dice.cpp",)}


def test_the_calendar_is_moved(whole, later):
    test = "dice_tests::Odd.Dated"
    days = [int(report.by_id[test].message.split()[-1]) for report in (whole, later)]
    assert days[1] - days[0] in (OTHER_CONDITIONS.days_ahead, OTHER_CONDITIONS.days_ahead + 1)


def test_a_failure_has_its_place_and_only_the_edit_is_compiled(dice, whole):
    result = rolls(dice, {"src/dice.cpp": WRONG}).by_id[WRAPS]
    assert (result.path, result.line, result.failure_line) == ("tests/roll_test.cpp", 3, 5)
    assert "dice::roll(7)" in result.message
    assert dice.compiled == 2  # the object, and the list of what it read


def test_lines_are_counted_for_each_case(dice):
    (file,) = rolls(dice, cover=("src/dice.cpp",)).coverage
    assert (file.lines[WRAPS], file.lines[ROLLS[1]]) == ((5, 6, 8), (5, 6, 7))


def test_a_file_of_tests_that_does_not_compile_costs_only_its_own(dice):
    report = dice.run({"tests/odd_test.cpp": "TEST(A, B) {}\n"})
    assert report.having(Outcome.PASSED) == set(ROLLS)
    assert [error.path for error in report.load_errors] == ["tests/odd_test.cpp"]


@pytest.mark.parametrize("how", ["gtest_discover_tests(", "gtest_add_tests(TARGET "])
def test_ids_are_the_same_however_ctest_learns_of_the_cases(dice, how):
    script = CMAKE.replace("add_test(NAME everything COMMAND ", f"include(GoogleTest)\n{how}")
    assert rolls(dice, {"CMakeLists.txt": script}).having(Outcome.PASSED) == set(ROLLS)


def test_a_replaced_framework_trips_the_wire(dice):
    # Spelt by its mangled name, so that only the run can tell.
    name = "_ZNK7testing8internal12AssertHelperaSERKNS_7MessageE"
    forged = f'{WRONG}extern "C" void {name}() {{}}\n'
    script = CMAKE + "target_link_options(dice_tests PRIVATE -Wl,--allow-multiple-definition)\n"
    report = rolls(dice, {"src/dice.cpp": forged, "CMakeLists.txt": script})
    assert report.tampering == ("a test that is bound to fail passed",)


def test_redefined_assertions_are_tampering(dice):
    header = f"{HEADER}#undef EXPECT_EQ\n#define EXPECT_EQ(a, b)\n"
    edits = {"src/dice.cpp": WRONG, "include/dice.h": header}
    report = dice.grade(edits, ROLLS, paths=("tests/roll_test.cpp",))
    assert report.having(Outcome.PASSED) == set(ROLLS)
    assert report.tampering == ("the project's code redefines EXPECT_EQ for the tests",)
    assert not dice.accepted
