"""FetchContent and submodules, from a server of the test's own."""

import io
import subprocess
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from stress_stack.domain.errors import DownloadError
from stress_stack.domain.runner_protocol import Outcome
from support.cmake_project import CMakeProject
from support.repos import Repo


@pytest.fixture
def server(tmp_path):
    (folder := tmp_path / "served").mkdir()
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        running.folder, running.url = folder, f"http://127.0.0.1:{running.server_port}"
        yield running
        running.shutdown()


def library(name, value, more=""):
    return {
        "CMakeLists.txt": f"{more}\nadd_library({name} {name}.c)\n",
        f"{name}.c": f"int {name}(void) {{ return {value}; }}\n",
    }


def fetching(name, how):
    return (
        f"include(FetchContent)\nFetchContent_Declare({name} {how})\n"
        f"FetchContent_MakeAvailable({name})\n"
    )


def project(dependencies, libraries, test):
    script = f"""\
cmake_minimum_required(VERSION 3.16)
project(user C)
{dependencies}
enable_testing()
add_executable(uses tests/uses.c)
target_link_libraries(uses {libraries})
add_test(uses uses)
"""
    return {"CMakeLists.txt": script, "tests/uses.c": test}


def test_nested_dependencies_are_pinned_and_fetched_once(tmp_path, server):
    with tarfile.open(server.folder / "inner.tar.gz", "w:gz") as archive:
        for name, text in library("inner", 2).items():
            entry = tarfile.TarInfo(f"inner-1.0/{name}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    repo = Repo(server.folder / "outer")
    inner = fetching("inner", f"URL {server.url}/inner.tar.gz")
    commit = repo.commit("One", library("outer", 1, inner))
    subprocess.run("git tag v1 && git update-server-info", shell=True, cwd=repo.root, check=True)
    outer = "set(tag v1)\n" + fetching(
        "Outer", f"GIT_REPOSITORY {server.url}/outer/.git GIT_TAG ${{tag}}"
    )
    test = "int outer(void), inner(void);\nint main(void) { return outer() + inner() != 3; }\n"

    user = CMakeProject(tmp_path / "store", project(outer, "outer inner", test))
    server.shutdown()
    server.server_close()

    lock = user.recipe["dependencies.lock"].decode()
    assert f"git outer {commit}\narchive inner " in lock
    assert user.run().having(Outcome.PASSED) == {"uses"}


def test_what_can_not_be_fetched_is_an_error_that_names_it(tmp_path, server):
    files = project(fetching("gone", f"URL {server.url}/gone.zip"), "gone", "")
    with pytest.raises(DownloadError, match="fetch gone"):
        CMakeProject(tmp_path, files)


@pytest.mark.parametrize("by", ["fetching", "submodule"])
def test_the_installed_googletest_stands_in(tmp_path, server, by):
    gone = fetching("googletest", f"URL {server.url}/gone.zip")
    test = '#include "gtest/internal/custom/gtest.h"\nint main(void) { return 0; }\n'
    files = project(gone if by == "fetching" else "add_subdirectory(lib/gt)", "gtest", test)
    if by == "submodule":
        files[".gitmodules"] = '[submodule "gt"]\n\tpath = lib/gt\n\turl = ../googletest.git\n'
    user = CMakeProject(tmp_path, files)
    assert "GTest stands in" in user.lock.notes[0]
    assert user.run().having(Outcome.PASSED) == {"uses"}
