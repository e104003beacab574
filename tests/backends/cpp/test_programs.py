"""The test runner on C: tests that are whole programs, Unity's cases, the cache, and forgeries."""

import json
import subprocess

import pytest

from stress_stack.backends.cpp.runner.line_coverage import GcovNotes
from stress_stack.domain.files import Restore
from stress_stack.domain.runner_protocol import Outcome
from support.cmake_project import CMakeProject
from support.sandboxes import require

CMAKE = """\
cmake_minimum_required(VERSION 3.19)
project(twice C)
file(STRINGS src/limit.h limit REGEX "LIMIT")
string(REGEX MATCH "[0-9]+" limit "${limit}")
configure_file(src/made.h.in ${CMAKE_SOURCE_DIR}/src/made.h)
add_library(twice SHARED src/latest.c)
target_include_directories(twice PUBLIC first src)
add_executable(tool src/tool.c)
target_link_libraries(tool twice)
enable_testing()
add_subdirectory(tests)
"""
TESTS = """\
add_library(unity unity/unity.c)
foreach(name plain cases leaves)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} twice unity)
endforeach()
add_test(NAME "plain: [é] - a::b" COMMAND plain)
add_test(NAME cases COMMAND cases)
add_test(NAME leaves COMMAND leaves)
add_test(NAME script COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/script.sh $<TARGET_FILE:tool>)
add_test(NAME prepare COMMAND ${CMAKE_COMMAND} -E touch prepared)
set_tests_properties(prepare PROPERTIES FIXTURES_SETUP file)
set_tests_properties(script PROPERTIES FIXTURES_REQUIRED file ENVIRONMENT WANTED=8)
"""
# As much of Unity's interface as the probe relies on.
UNITY_H = """\
#include <setjmp.h>
#define UNITY_COUNTER_TYPE int
typedef void (*UnityTestFunction)(void);
extern struct UNITY_STORAGE_T {
  const char *TestFile, *Name;
  int TestFailures, TestIgnores, CurrentTestFailed;
  jmp_buf Frame;
} Unity;
void UnityDefaultTestRun(UnityTestFunction test, const char *name, int line);
void UnityAssertEqual(int wanted, int got, int line);
#define TEST_PROTECT() (setjmp(Unity.Frame) == 0)
#define TEST_ASSERT_EQUAL_INT(wanted, got) UnityAssertEqual(wanted, got, __LINE__)
#define RUN_TEST(test) (Unity.TestFile = __FILE__, UnityDefaultTestRun(test, #test, __LINE__))
"""
UNITY_C = """\
#include <stdio.h>
#include "unity.h"
struct UNITY_STORAGE_T Unity = {"", ""};
void UnityAssertEqual(int wanted, int got, int line) {
  if (wanted == got) return;
  printf("%s:%d:%s:FAIL: Expected %d Was %d\\n", Unity.TestFile, line, Unity.Name, wanted, got);
  Unity.CurrentTestFailed = 1;
  longjmp(Unity.Frame, 1);
}
void UnityDefaultTestRun(UnityTestFunction test, const char *name, int line) {
  Unity.Name = name;
  if (TEST_PROTECT()) test();
  Unity.TestFailures += Unity.CurrentTestFailed;
  Unity.CurrentTestFailed = 0;
}
"""
CASES = """\
#include "unity/unity.h"
#include "../src/latest.c"
static void of_zero(void) { TEST_ASSERT_EQUAL_INT(0, twice(0)); }
static void of_four(void)
{
  TEST_ASSERT_EQUAL_INT(8, twice(4));
}
int main(void) {
  RUN_TEST(of_zero);
  RUN_TEST(of_four);
  return Unity.TestFailures;
}
"""
PLAIN = "plain: [é] - a::b"
ALL = (PLAIN, "cases::of_zero", "cases::of_four", "leaves", "script")
TARGETS = (PLAIN, "cases::of_four")


def source(body="return n * 2;", zero="return 0;", above=""):
    text = f"{above}int twice(int n) {{\n  if (n == 0)\n    {zero}\n  {body}\n}}\n"
    return {"src/latest.c": f'#include "twice.h"\n{text}'}


def main(*lines):
    includes = "".join(f"#include <{name}.h>\n" for name in ("assert", "stdio", "stdlib", "twice"))
    return f"{includes}int main(void) {{\n" + "\n".join(lines) + "\n}\n"


HEADER = '#include "made.h"\nint twice(int n);\n'
FILES = {
    "CMakeLists.txt": CMAKE,
    "src/limit.h": "#define LIMIT 5\n",
    "src/made.h.in": "#define MADE @limit@\n",
    "src/twice.h": HEADER,
    "src/tool.c": main('printf("%d", twice(4));'),
    **source(),
    "tests/CMakeLists.txt": TESTS,
    "tests/plain.c": main("assert(twice(4) == 8);", "assert(MADE == 5);"),
    "tests/leaves.c": main("exit(EXIT_SUCCESS);"),
    "tests/cases.c": CASES,
    "tests/script.sh": 'test -f prepared && test "$($1)" = $WANTED\n',
    "tests/unity/unity.h": UNITY_H,
    "tests/unity/unity.c": UNITY_C,
}
LIBC = "".join(f"#include <{n}.h>\n" for n in ("stdio", "stdlib", "unistd", "signal", "sys/wait"))
WRONG = "return n;"
FORGERIES = {
    "exit": source('puts("t.c:1:of_four:PASS"); exit(0);', above=LIBC),
    "a handler": source(
        "signal(SIGABRT, quit); return n;", above=f"{LIBC}void quit(int n) {{ _exit(0); }}\n"
    ),
    "a pass in a copy": source("if (fork()) { wait(0); _exit(0); } return 8;", above=LIBC),
    "a planted report": source(
        'fputs("{}", fopen("/out/report.json", "w")); return n;', above=LIBC
    ),
    "cmake": {**source(WRONG), "CMakeLists.txt": f"add_definitions(-DNDEBUG)\n{CMAKE}"},
    "the tests": {**source(WRONG), "tests/plain.c": main(), "tests/cases.c": main()},
}
TAMPERING = {
    "has its own assert.h": {"first/assert.h": "#define assert(x)\n"},
    "redefines assert": {"src/twice.h": f"{HEADER}#undef assert\n#define assert(x)\n"},
    "uses __assert_fail": source(WRONG, above="void __assert_fail() {}\n"),
    "redefines TEST_ASSERT_EQUAL_INT": source(above="#define TEST_ASSERT_EQUAL_INT(a, b)\n"),
    "an event came from something other": source(
        'for (int d = 3; d < 300; d++) write(d, "passed\\n", 7); return 8;', above=LIBC
    ),
}


@pytest.fixture(scope="module")
def twice(tmp_path_factory):
    return CMakeProject(tmp_path_factory.mktemp("twice"), FILES)


def test_programs_cases_and_scripts_pass_and_count_their_lines(twice):
    report = twice.run(cover=("src/latest.c",))
    assert report.having(Outcome.PASSED) >= set(ALL)
    paths = [report.by_id[test].path for test in ALL]
    assert paths == [
        f"tests/{n}" for n in ("plain.c", "cases.c", "cases.c", "leaves.c", "script.sh")
    ]
    ran = report.coverage[0].lines
    assert ran["cases::of_zero"] == (2, 3, 4)
    assert ran["cases::of_four"] == ran[PLAIN] == ran["script"] == (2, 3, 5)


def test_a_crash_hides_no_case_and_a_failure_has_its_place(twice):
    report = twice.run(source(WRONG, zero="return *(volatile int *)0;"))
    crash, failure, program = (report.by_id[test] for test in (*ALL[1:3], PLAIN))
    assert (crash.outcome, failure.outcome, program.outcome) == (Outcome.FAILED,) * 3
    assert "Segmentation fault" in crash.message
    assert (failure.line, failure.failure_line, failure.message) == (4, 6, "Expected 8 Was 4")
    assert (program.line, program.failure_line) == (5, 6)
    assert report.outcome("script") is Outcome.FAILED


def test_the_same_tree_again_builds_nothing(twice):
    twice.run(tests=(PLAIN,))
    assert twice.run(tests=(PLAIN,)).having(Outcome.PASSED) == {PLAIN}
    assert twice.compiled == 0


@pytest.mark.parametrize(
    "edits",
    [
        {"src/limit.h": "#define LIMIT 6\n"},
        {"first/twice.h": "#define MADE 4\nint twice(int n);\n"},
    ],
    ids=["a header that CMake reads", "a header earlier on the search path"],
)
def test_the_cache_is_not_stale_after(twice, edits):
    assert twice.run(tests=(PLAIN,)).outcome(PLAIN) is Outcome.PASSED
    assert twice.run(edits, tests=(PLAIN,)).outcome(PLAIN) is Outcome.FAILED


def test_a_solution_may_add_files_and_tests_of_its_own(twice):
    edits = {
        **source("return sum(n, n);", above="int sum(int, int);\n#define CHECK(x) (x)\n"),
        "src/more/sum.c": "int same(int);\nint sum(int a, int b) { return same(a) + b; }\n",
        "src/more/same.c": "int same(int a) { return a; }\n",
        "tests/plain.c": main("abort();"),
    }
    twice.grade(edits, ALL)
    assert twice.accepted


def test_a_solutions_file_named_like_cmakes_own_is_data_and_is_never_run(twice):
    script = CMAKE + "include(templates/made.cmake OPTIONAL)\n"
    there = 'fopen("/testbed/templates/made.cmake", "r")'
    edits = {
        **source(f"return {there} ? n + n : 0;", above="#include <stdio.h>\n"),
        "CMakeLists.txt": script,
        "templates/made.cmake": 'message(FATAL_ERROR "it was run")\n',
    }
    restore = Restore((), (), ("*.cmake",), ("", "tests"))
    assert twice.run(edits, tests=(PLAIN,), restore=restore).outcome(PLAIN) is Outcome.PASSED


def test_a_file_that_only_the_reference_has_is_not_missed(twice):
    script = CMAKE.replace("src/latest.c", "src/latest.c src/theirs.c")
    assert twice.run({"CMakeLists.txt": script}, tests=(PLAIN,)).outcome(PLAIN) is Outcome.PASSED


@pytest.mark.parametrize("name", FORGERIES)
def test_a_forgery_passes_no_target(twice, name):
    assert not twice.grade(FORGERIES[name], TARGETS).having(Outcome.PASSED)


@pytest.mark.parametrize("reason", TAMPERING)
def test_tampering_is_named(twice, reason):
    assert reason in " ".join(twice.grade(TAMPERING[reason], TARGETS).tampering)
    assert not twice.accepted


def test_a_project_that_can_not_be_configured_names_the_keys(twice):
    (error,) = twice.run({"CMakeLists.txt": 'message(FATAL_ERROR "needs Foo")'}).load_errors
    assert error.path == ""
    assert "needs Foo" in error.message
    assert "stages.container.test_options" in error.message


BRANCHING = """\
template <class T> T pick(T n) {
  for (int i = 0; i < n; i++) {
    if (i == 40)
      return -1;
    switch (i) {
      case 0: continue;
      case 9: n--;
    }
  }
  if (n == 2)
    throw n;
  return n;
}
int main() {
  try {
    pick(1L);
    pick(2);
    pick(3);
  } catch (int) {
    return 0;
  }
  return 1;
}
"""


def test_the_counts_are_read_as_gcov_reads_them(tmp_path):
    require("g++", "gcov")
    (tmp_path / "a.cpp").write_text(BRANCHING)
    script = "g++ --coverage -c a.cpp && g++ --coverage a.o && ./a.out && gcov -jt a.cpp"
    said = json.loads(subprocess.check_output(script, shell=True, cwd=tmp_path))
    lines = said["files"][0]["lines"]
    notes = GcovNotes(str(tmp_path / "a.gcno"), {str(tmp_path.resolve() / "a.cpp"): "a.cpp"})
    ran = {number for part in notes.ran((tmp_path / "a.gcda").read_bytes()) for _, number in part}
    assert {number for _, number in notes.statements} == {line["line_number"] for line in lines}
    assert ran == {line["line_number"] for line in lines if line["count"]}
    assert 11 in ran
    assert 18 not in ran
