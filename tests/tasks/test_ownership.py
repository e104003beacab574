"""Whose a file is: the solver's, the verifier's, or a generator's."""

import pytest

from stress_stack.backends.language import language
from stress_stack.domain.files import Role
from stress_stack.environment.detection import LayoutChoices
from stress_stack.tasks.expected_output import Ownership

PROJECTS = {
    "python": {
        "pyproject.toml": '[project]\nname = "shop"\n',
        "shop/__init__.py": "",
        "shop/fees.py": "def fee(n):\n    return n\n",
        "shop/tax.py": "def tax(n):\n    return n\n",
        "tests/test_fees.py": "from shop.fees import fee\ndef test_fee():\n    assert fee(1)\n",
    },
    "go": {
        "go.mod": "module example.com/shop\n",
        "fees.go": "package shop\nfunc Fee(n int) int { return n }\n",
        "fees_test.go": 'package shop\nimport "testing"\nfunc TestFee(t *testing.T) { Fee(1) }\n',
    },
    "rust": {
        "Cargo.toml": '[package]\nname = "shop"\n',
        "src/lib.rs": "pub mod fees;\npub mod testing;\n",
        "src/fees.rs": "pub fn fee(n: u8) -> u8 { n }\n",
        "tests/fees.rs": "use shop::fees::fee;\n#[test]\nfn one() { fee(1); }\n",
    },
    "javascript": {
        "package.json": '{"scripts": {"test": "node --test"}}',
        "src/fees.js": "exports.fee = (n) => n;\n",
        "test/fees.test.js": "const { fee } = require('../src/fees');\n",
    },
    "cpp": {
        "CMakeLists.txt": "project(shop)\n",
        "src/fees.c": "int fee(int n) { return n; }\n",
        "src/fees.h": "int fee(int n);\n",
        "tests/fees.c": '#include "fees.h"\nint main(void) { return fee(0); }\n',
    },
}
TEST = {name: list(files)[-1] for name, files in PROJECTS.items()}


def survey(name, files, in_test=""):
    merged = PROJECTS[name] | {TEST[name]: PROJECTS[name][TEST[name]] + in_test} | files
    tree = {path: text.encode() for path, text in merged.items()}
    return tree, LayoutChoices().layout(language(name).build_tool, tree)


ASSERTS = "def assert_same(a, b):\n    assert a == b\n"
HELPERS = [
    ("python", "checks.py", ASSERTS, "from checks import assert_same"),
    ("python", "shop/testing.py", ASSERTS, "from shop import testing"),
    ("python", "shop/_util.py", ASSERTS, "import shop._util"),
    ("python", "support/eq.py", "def same(a, b):\n    return a == b\n", "import support.eq"),
    ("python", "shop/checks.py", "def check_fee(n):\n    assert n\n", "import shop.checks"),
    ("python", "scripts/judge.py", "def good(n):\n    return n\n", "from scripts import judge"),
    (
        "go",
        "want/want.go",
        'package want\nimport "testing"\nfunc Is(t *testing.T) { t.Fatal() }\n',
        'import "example.com/shop/want"\n',
    ),
    (
        "go",
        "helpers.go",
        'package shop\nimport "testing"\nfunc assertFee(t *testing.T) { t.Fatal() }\n',
        "func TestMore(t *testing.T) { assertFee(t) }\n",
    ),
    ("rust", "src/testing.rs", "pub fn same(a: u8) { assert!(a > 0) }\n", "use shop::testing;"),
    (
        "javascript",
        "support/same.js",
        "const assert = require('node:assert');\nexports.same = (a, b) => assert.equal(a, b);\n",
        "const { same } = require('../support/same.js');\n",
    ),
    ("cpp", "support/check.h", "#define CHECK(x) if (!(x)) abort()\n", '#include "check.h"\n'),
    ("cpp", "support/mu.h", "#define mu_check(x) if (!(x)) return 1\n", '#include "mu.h"\n'),
]


@pytest.mark.parametrize(("name", "path", "text", "use"), HELPERS, ids=[h[1] for h in HELPERS])
def test_an_assertion_helper_outside_the_test_folders_is_the_verifiers(name, path, text, use):
    tree, layout = survey(name, {path: text}, use)
    assert layout.role(path) is Role.TEST and layout.restore().covers(path)
    assert all(layout.role(p) is Role.SOURCE for p in tree if "fees." in p and "test" not in p)


def test_so_is_what_only_the_helper_imports_and_whatever_could_be_imported_in_its_place():
    files = {"checks.py": f"import rounding\n{ASSERTS}", "rounding.py": "def near(a): return a\n"}
    restore = survey("python", files, "import checks")[1].restore()
    assert restore.covers("rounding.py") and restore.covers("checks/__init__.py")


def test_a_tested_tool_for_other_peoples_tests_stays_source_unless_it_judges():
    own = {"tests/test_testing.py": "import shop.testing"}
    tool = "def invoke(a):\n    assert a\ndef should_echo(a):\n    return a\n"
    for text, role in ((ASSERTS, Role.TEST), (tool, Role.SOURCE)):
        layout = survey("python", own | {"shop/testing.py": text}, "import shop.testing")[1]
        assert layout.role("shop/testing.py") is role


def test_a_package_may_offer_its_helper_to_its_users():
    files = {"shop/testing.py": ASSERTS, "shop/__init__.py": "from . import testing\n"}
    layout = survey("python", files, "import shop.testing")[1]
    assert (layout.role("shop/testing.py"), layout.role("shop/__init__.py")) == ("test", "source")


def test_tests_may_take_a_helper_from_the_package_that_offers_it():
    files = {"shop/eq.py": ASSERTS, "shop/__init__.py": "from shop.eq import assert_same\n"}
    layout = survey("python", files, "from shop import assert_same")[1]
    assert (layout.role("shop/eq.py"), layout.assertions) == ("test", ("assert_same",))
    files["shop/__init__.py"] += "def total(a):\n    assert_same(a, a)\n"
    assert survey("python", files, "from shop import assert_same")[1].role("shop/eq.py") == "source"


def test_a_go_package_with_tests_of_its_own_is_no_helper():
    files = {
        "price/price.go": "package price\nfunc Compare(a, b int) int { return a - b }\n",
        "price/order_test.go": 'package price_test\nimport "example.com/shop/price"\n',
    }
    assert survey("go", files)[1].role("price/price.go") is Role.SOURCE


def test_a_name_that_projects_use_too_makes_no_helper():
    files = {"shop/snapshot.py": "def take(stock):\n    return sorted(stock)\n"}
    assert survey("python", files, "import shop.snapshot")[1].role("shop/snapshot.py") == "source"


@pytest.mark.parametrize(
    ("use", "role"),
    [("read(`expected/${name}.js`)", Role.TEST), ("require('../expected/a')", Role.SOURCE)],
)
def test_code_that_tests_read_as_expected_output_is_the_verifiers(use, role):
    layout = survey("javascript", {"expected/a.js": "const a = 1;"}, use)[1]
    assert layout.role("expected/a.js") is role


@pytest.mark.parametrize(
    "files",
    [
        {"shop/subject.py": ASSERTS, "shop/tax.py": "from .subject import assert_same\n"},
        {"shop/subject.py": "def total(a):\n    assert a > 0\n    return a\n"},
        {
            "shop/subject.py": "def check(a):\n    assert a\n",
            "tests/test_subject.py": "import shop.subject",
        },
        {"shop/subject.py": "def check_card(a):\n    raise ValueError\n"},
        {"shop/subject.py": "def expect_payment(a):\n    raise ValueError\n"},
        {"shop/subject.py": "def matches(a, b):\n    return a == b\n"},
    ],
    ids=[
        "the project uses it",
        "it only asserts",
        "it is tested",
        "it validates",
        "it expects",
        "it compares",
    ],
)
def test_the_projects_own_code_stays_the_solvers(files):
    assert survey("python", files, "import shop.subject")[1].role("shop/subject.py") is Role.SOURCE


@pytest.mark.parametrize(
    ("name", "path", "head"),
    [
        ("python", "shop/api.py", "# Code generated by make-client. DO NOT EDIT.\n"),
        ("python", "shop/api.py", '\ufeff#!/bin/python\r\n"""Autogenerated from api.yaml."""\r\n'),
        ("python", "shop/api_pb2.py", ""),
        ("python", "shop/ui.py", "# Form generated from a.ui\n# All changes here will be lost!\n"),
        ("go", "api.go", "// This file was automatically generated by a script.\n"),
        ("rust", "src/api.rs", "/* automatically generated by rust-bindgen */\n"),
        ("javascript", "src/api.js", "'use strict';\n/**\n * Licence.\n * @generated\n */\n"),
        ("cpp", "src/api.c", "/* A Bison parser, made by GNU Bison 3.8. */\n"),
        ("cpp", "src/api.c", "// A generated table.\n// Do not edit it by hand.\n"),
    ],
)
def test_generated_code_is_no_source(name, path, head):
    if head:
        assert survey(name, {path: "x\n"})[1].role(path) is Role.SOURCE
    layout = survey(name, {path: f"{head}x\n"})[1]
    assert layout.role(path) is Role.OTHER and layout.is_own_code(path)


def test_git_attributes_can_say_what_is_generated():
    rules = "\ufeffshop/t*.py linguist-generated=true\r\nshop/tip.py -linguist-generated\r\n"
    layout = survey("python", {".gitattributes": rules, "shop/tip.py": ""})[1]
    assert layout.generated == ("shop/tax.py",)


@pytest.mark.parametrize(
    "text",
    [
        '"""Writes the generated client, and marks it DO NOT EDIT."""\n',
        'import os\nHEADER = "# @generated"\n',
        "def f():\n    # Generated by the server.\n    pass\n",
        '"""Tokens that are generated by the lexer."""\n',
        '"""Prices for labels that are\ngenerated by the till."""\n',
    ],
)
def test_a_generator_is_not_itself_generated(text):
    assert survey("python", {"shop/make.py": text})[1].role("shop/make.py") is Role.SOURCE


@pytest.mark.parametrize(
    ("name", "data", "settings"),
    [
        ("python", "shop/templates/pyproject.toml", "tests/pytest.ini"),
        ("go", "templates/go.mod", "go.work"),
        ("rust", "src/templates/Cargo.toml", ".cargo/config.toml"),
        ("javascript", "src/templates/package.json", "vitest.config.js"),
        ("cpp", "src/templates/project.cmake", "src/CMakeLists.txt"),
    ],
)
def test_a_name_like_settings_counts_only_where_settings_are_read(name, data, settings):
    restore = survey(name, {})[1].restore()
    assert (restore.covers(data), restore.covers(settings)) == (False, True)


@pytest.mark.parametrize(
    ("path", "in_test", "in_code", "is_the_tests"),
    [
        ("expected/fee.txt", '"expected"', "", True),
        ("fee.out", "", "", True),
        ("cases/config.json", '"cases"', '"config.json"', True),
        ("shop/__snapshots__/fees.ambr", "", "", True),
        ("shop/fee.txt", '"fee.txt"', "", True),
        ("shop/tax.json", "", '"tax.json"', False),
        ("shop/tax.json", '"tax.json"', '"tax.json"', False),
        ("shop/rates/de.json", "", "", False),
        ("locales/de.json", '"de.json"', '"locales"', False),
        ("shop/templates/bill.txt", '"bill.txt"', "", False),
        ("templates/bill.txt", '"bill.txt"', "", False),
        ("rates.json", "", '"../rates"', False),
        ("golden/basic.js", '"golden"', "", True),
        ("shop/Button.vue", '"Button.vue"', "", False),
    ],
)
def test_a_file_that_is_read_belongs_to_the_side_that_names_it(
    path, in_test, in_code, is_the_tests
):
    tree, layout = survey("python", {path: "", "shop/tax.py": in_code}, in_test)
    assert Ownership(tree, layout).claimed({path}) == ({path} if is_the_tests else set())


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("rust", {"tests/more.rs": 'include_str!("../out/fee.txt");'}),
        ("rust", {"src/fees.rs": '#[cfg(test)]\nmod tests {\ninclude_str!("../out/fee.txt");\n}'}),
        ("go", {"more_test.go": "package shop\n//go:embed out/fee.txt\nvar want string\n"}),
        ("cpp", {"CMakeLists.txt": "include(${PROJECT_SOURCE_DIR}/out/fee.txt)"}),
        ("cpp", {"tests/CMakeLists.txt": "add_test(NAME a COMMAND diff ../out/fee.txt made)"}),
        ("cpp", {"tests/more.c": '#include "../out/fee.txt"\n'}),
    ],
)
def test_a_file_that_is_compiled_into_a_test_or_run_by_cmake_is_the_verifiers(name, files):
    tree, layout = survey(name, {"out/fee.txt": "", "out/unread.txt": "", **files})
    assert Ownership(tree, layout).claimed(()) == {"out/fee.txt"}
