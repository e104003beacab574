"""`gate --new-tests` in each language."""

import pytest

from support.merge_gate import GatedRepo, spec
from support.product import shared_folder
from support.sandboxes import require

CMAKE = """cmake_minimum_required(VERSION 3.16)
project(sums C)
enable_testing()
add_library(sums src/sums.c)
file(GLOB tests tests/*.c)
foreach(path ${tests})
  get_filename_component(name ${path} NAME_WE)
  add_executable(${name} ${path})
  target_link_libraries(${name} sums)
  add_test(NAME ${name} COMMAND ${name})
endforeach()
"""
# The program, the other files, the code's file and text, and a test's.
PROJECTS = {
    "python": (
        "python3",
        {},
        ("sums.py", "def total(price, tip):\n    return BODY\n"),
        (
            "tests/test_NAME.py",
            "from sums import total\n\ndef test_NAME():\n    assert CALL == 3\n",
        ),
    ),
    "go": (
        "go",
        {"go.mod": "module example.com/sums\n\ngo 1.20\n"},
        ("sums.go", "package sums\n\nfunc total(price, tip int) int {\n\treturn BODY\n}\n"),
        (
            "NAME_test.go",
            'package sums\n\nimport "testing"\n\n'
            "func Test_NAME(t *testing.T) {\n\tif CALL != 3 {\n\t\tt.Fail()\n\t}\n}\n",
        ),
    ),
    "rust": (
        "cargo",
        {"Cargo.toml": '[package]\nname = "sums"\nversion = "0.1.0"\nedition = "2021"\n'},
        ("src/lib.rs", "pub fn total(price: i32, tip: i32) -> i32 {\n    BODY\n}\n"),
        ("tests/NAME.rs", "#[test]\nfn NAME() {\n    assert_eq!(sums::CALL, 3);\n}\n"),
    ),
    "javascript": (
        "node",
        {"package.json": '{"name": "sums", "scripts": {"test": "node --test"}}'},
        ("sums.js", "exports.total = function (price, tip) {\n  return BODY;\n};\n"),
        (
            "test/NAME.test.js",
            'const { total } = require("../sums.js");\nconst assert = require("node:assert");\n'
            'require("node:test")("NAME", () => assert.equal(CALL, 3));\n',
        ),
    ),
    "cpp": (
        "cmake",
        {"CMakeLists.txt": CMAKE},
        ("src/sums.c", "int total(int price, int tip) {\n  return BODY;\n}\n"),
        ("tests/NAME.c", "int total(int, int);\nint main(void) {\n  return CALL != 3;\n}\n"),
    ),
}


@pytest.mark.parametrize("language", PROJECTS)
def test_only_a_test_that_needs_the_change_counts(language, tmp_path, monkeypatch):
    program, files, (path, code), template = PROJECTS[language]
    require("bwrap", program)
    monkeypatch.setenv("STRESS_STACK_STORE", str(shared_folder() / "store"))

    def test(name, call):
        return dict([[part.replace("NAME", name).replace("CALL", call) for part in template]])

    rules = spec(verify=["true"]) + "sandbox: {backend: bubblewrap}\n"
    start = {"stress.yaml": rules, path: code.replace("BODY", "price")}
    sums = GatedRepo(tmp_path / "sums", files | start | test("old", "total(3, 0)"))
    sums.write({path: code.replace("BODY", "price + tip")} | test("idle", "total(3, 0)"))
    (why,) = sums.failures("--new-tests").values()
    assert "already pass on the base" in why
    sums.write(test("tip", "total(2, 1)"))
    shown = sums.passes("--new-tests", "--pr")["new_tests"]
    assert ["tip" in name for name in shown["failing"]] == [True]
    assert ["idle" in name for name in shown["passing"]] == [True]
