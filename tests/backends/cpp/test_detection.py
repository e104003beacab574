"""Layout, detection and the choice of a toolchain, which run nothing of the project's."""

import pytest

from stress_stack.backends.cpp import LANGUAGE as CPP
from stress_stack.domain.errors import InputError, SetupError, SpecError
from stress_stack.domain.files import Role

BUILD_TOOL = CPP.build_tool
MAIN = b"int main(void) { return 0; }\n"


def detected(script, **more):
    files = {"CMakeLists.txt": script if isinstance(script, bytes) else script.encode(), **more}
    return BUILD_TOOL.detect(files, BUILD_TOOL.layout(files))


def test_each_file_has_its_role():
    roles = {
        Role.SOURCE: (
            *("src/latest.c", "src/contest.cpp", "src/test_point.c", "src/attest.h"),
            *("include/lib/testing/matchers.h", "src/testing/hooks.h", "src/core.c"),
        ),
        Role.TEST: (
            *("test.c", "src/core_test.cc", "src/ParserTest.cpp", "tests/data/a.json"),
            *("src/net/unit_tests/a.c", "tests/common.h"),
        ),
        Role.RUNNER: (
            *("CMakeLists.txt", "tests/CMakeLists.txt", "cmake/flags.cmake", "CMakePresets.json"),
            *("third_party/googletest-1.16.0/include/gtest/gtest.h", "extern/doctest.h"),
            *("tests/unity/src/unity.c", "tests/unity/README.md"),
        ),
        Role.OTHER: ("third_party/zlib/inflate.c", "examples/demo.c", "cmake/probe.c"),
    }
    files = {path: b"" for paths in roles.values() for path in paths}
    files |= {"test.c": MAIN, "src/latest.c": MAIN, "src/core.c": b'#include "testing/hooks.h"\n'}
    files |= dict.fromkeys(("src/core_test.cc", "src/ParserTest.cpp"), b"TEST_F(A, B) {}\n")
    layout = BUILD_TOOL.layout(files)
    assert {p: layout.role(p) for p in files} == {p: r for r, ps in roles.items() for p in ps}


def test_a_project_below_the_top_is_found_and_the_rest_is_aside():
    files = dict.fromkeys(("cpp/CMakeLists.txt", "cpp/src/a.cc", "cpp/test/a.cc", "py/ext.c"), b"")
    layout = BUILD_TOOL.layout(files)
    assert (layout.root, layout.test_folders, layout.aside) == ("cpp", ("cpp/test",), ("py",))


def test_a_small_part_with_a_cmake_file_is_not_the_project_of_another_build():
    paths = ("meson.build", "src/a.c", "test/a.c", "ports/esp/CMakeLists.txt", "ports/esp/port.c")
    layout = BUILD_TOOL.layout(dict.fromkeys(paths, b""))
    assert (layout.root, layout.test_folders) == ("", ("test",))


def test_the_options_that_turn_tests_on_are_set_and_no_others():
    project = detected("""
        project(demo)
        option(${PROJECT_NAME}_BUILD_TESTS "Tests (all of them)" OFF)
        cmake_dependent_option(DEMO_UNIT_TESTS "" OFF "A;B" OFF)
        set(JSON_BuildTests OFF CACHE BOOL "")
        option(DEMO_NO_TESTS "" ON)
        option(DEMO_BENCHMARKS "" ON)
        option(DEMO_CUDA_TESTS "" OFF)
        option(DEMO_LATEST "" OFF)
        option(DEMO_UTILS "")
        option(DEMO_TLS "" OFF)
        option(DEMO_SMALL "" OFF)
        # option(OLD_TESTS "" OFF)
        #[[ option(OLDER_TESTS "" OFF)
        ]]
        if(DEMO_UTILS AND NOT DEMO_SMALL)
          add_test(utils utils)
        elseif(DEMO_TLS)
          find_package(OpenSSL)
          add_test(tls tls)
        endif()
    """)
    on = ("demo_BUILD_TESTS", "DEMO_UNIT_TESTS", "JSON_BuildTests", "DEMO_UTILS")
    wanted = {"-DDEMO_NO_TESTS=OFF", "-DDEMO_BENCHMARKS=OFF", *(f"-D{name}=ON" for name in on)}
    assert set(project.values("test_option")) == wanted


def test_a_file_as_an_editor_on_windows_saves_it_reads_like_a_clean_one():
    clean = 'project(demo C)\noption(WITH_TESTS "caf" OFF)\nfind_package(ZLIB REQUIRED)\n'
    odd = b'\xef\xbb\xbfPROJECT (demo C)\r\nOPTION( WITH_TESTS\t"caf\xe9" off )\r\n'
    assert detected(odd + b"Find_Package(ZLIB REQUIRED)") == detected(clean)
    assert detected(clean).values("system_package") == ["zlib1g-dev"]


def test_neither_vendored_options_nor_the_projects_own_package_count():
    more = {
        "third_party/x/CMakeLists.txt": b"option(X_TESTS '' OFF)",
        "third_party/x/x.c": b"",
        "test/installed/CMakeLists.txt": b"find_package(yaml-cpp)",
    }
    project = detected("project(YAML_CPP)", **more)
    assert [fact.name for fact in project.facts] == ["name"]


@pytest.mark.parametrize(
    ("file", "reason"),
    [
        ("meson.build", "Meson"),
        ("MODULE.bazel", "Bazel"),
        ("configure.ac", "Autotools"),
        ("Makefile", "Make alone"),
        ("build.sh", "no CMakeLists.txt"),
    ],
)
def test_another_build_system_is_refused_by_name(file, reason):
    files = {file: b"", "a.c": b"", "tests/googletest/CMakeLists.txt": b""}
    layout = BUILD_TOOL.layout(files)
    assert (layout.root, layout.role("a.c")) == ("", Role.SOURCE)
    with pytest.raises(InputError, match=reason) as refusal:
        BUILD_TOOL.detect(files, layout)
    assert "target.project" in refusal.value.cure


def test_the_image_follows_what_the_project_needs():
    def image(script, version=None):
        return BUILD_TOOL.toolchain(detected(script), version).image

    assert image("cmake_minimum_required(VERSION 3.15...4.0)") == "gcc:12"
    assert image("cmake_minimum_required(VERSION 3.28)") == "gcc:14"
    assert image("set(CMAKE_CXX_STANDARD 23)") == "gcc:14"
    assert image("", "13.2") == "gcc:13.2"
    with pytest.raises(SpecError, match="GCC 9 or later"):
        image("", "clang")
    with pytest.raises(SetupError, match=r"can't provide gxx\S*=99"):
        BUILD_TOOL.toolchain(None, "99").find_on_host()


def test_a_widely_included_header_costs_more_than_a_source():
    files = {
        "include/lib/all.h": b'#include "lib/deep.h"\n',
        "include/lib/deep.h": b"",
        "src/a.cpp": b'#include "own.h"\n',
        "src/own.h": b"",
        **{f"test/{n}.cpp": b"#include <lib/all.h>\n" for n in range(5)},
    }
    costs = BUILD_TOOL.rebuild_costs(files, BUILD_TOOL.layout(files))
    assert costs["src/a.cpp"] == costs["src/own.h"] < costs["include/lib/deep.h"] / 10
