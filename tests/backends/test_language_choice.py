"""Which language a mixed repository's tasks are in, and what its graph covers."""

import json

import pytest

from stress_stack.backends.build_tool import TestCommand
from stress_stack.domain.errors import InputError
from stress_stack.domain.files import Role
from stress_stack.environment.detection import LayoutChoices
from stress_stack.environment.project_choice import choose_project
from stress_stack.store.store import Store
from stress_stack.store.trees import Tree
from support.product import cli
from support.repos import Repo, write

PYTHON = {
    "pyproject.toml": b'[project]\nname = "shop"\nversion = "1"\n',
    "shop.py": b"def total():\n    return 1\n",
    "tests/test_shop.py": b"def test_total():\n    assert True\n",
}
GO = {
    "server/go.mod": b"module example.invalid/server\n\ngo 1.21\n",
    "server/serve.go": b"package server\n\nfunc Serve() int { return 1 }\n",
    "server/serve_test.go": b'package server\n\nimport "testing"\n\nfunc TestA(t *testing.T) {}\n',
}


def many(pattern, count):
    return {pattern.format(number): b"" for number in range(count)}


@pytest.fixture
def choose(tmp_path):
    store = Store(tmp_path / "store")

    def chosen(files, folder=None, wanted=None, command=None):
        choices = LayoutChoices(folder, command=command and TestCommand(command, ("out.xml",)))
        return choose_project(store.results, Tree.of(store.objects, files), choices, wanted)

    return chosen


def test_a_manifest_and_tests_outweigh_a_heap_of_other_files(choose):
    chosen = choose(PYTHON | many("static/widget{}.js", 20) | many("vendor/lib{}.c", 500))
    assert chosen.language.name == "python"
    assert "Left out: the javascript code" in chosen.notes[0]


def test_a_project_that_can_be_tested_comes_before_a_larger_one_that_can_not(choose):
    back_end = {f"api/{path}": text for path, text in PYTHON.items()}
    chosen = choose(back_end | many("app/models/m{}.rb", 30) | {"Gemfile": b""})
    assert (chosen.language.name, chosen.detected.layout.root) == ("python", "api")
    assert "the ruby code (it has no back end)" in chosen.notes[0]


@pytest.mark.parametrize(("folder", "wanted"), [("server", None), (None, "Go"), (None, "golang")])
def test_the_spec_chooses_by_folder_or_by_name(choose, folder, wanted):
    assert choose(PYTHON | GO, folder, wanted).language.name == "go"


@pytest.mark.parametrize(
    ("files", "name"),
    [
        ({"sum.awk": b"", "run.sh": b"", "tests/a.sh": b"", "tests/b.sh": b""}, "awk"),
        ({"rules/tax.calc": b"", "README.md": b"", "run.sh": b""}, ".calc"),
        (PYTHON | {"run.sh": b""}, "python"),
    ],
)
def test_with_a_command_the_language_is_that_of_the_code_under_test(choose, files, name):
    chosen = choose(files, command="sh run.sh")
    assert chosen.language.shown_name == name
    assert chosen.detected.layout.role("run.sh") is Role.RUNNER


@pytest.mark.parametrize(
    ("files", "wanted", "said"),
    [
        (
            many("src/A{}.kt", 9) | {"release.py": b""},
            None,
            "mostly kotlin(.|\n)*container.command",
        ),
        ({"tax.calc": b""}, None, r"end in \.calc.*container.command"),
        (PYTHON, "rubby", "There are: cpp, go, "),
        (PYTHON, "rust", "the project has no such code"),
    ],
)
def test_what_is_unsupported_is_refused_with_the_reason(choose, files, wanted, said):
    with pytest.raises(InputError, match=said):
        choose(files, wanted=wanted)


def test_the_graph_covers_every_language(tmp_path):
    repo = Repo(tmp_path / "mixed")
    others = {
        "web/cart.ts": "export function add(n: number) { return n + 1; }",
        "native/sum.c": "int sum(int a) { return a; }",
        "core/src/lib.rs": "pub fn half(n: u32) -> u32 { n / 2 }",
    }
    repo.commit("Start", PYTHON | GO | others)
    cli("graph", cwd=repo.root)
    graph = json.loads((repo.root / ".stress_stack/knowledge/repo_graph.json").read_bytes())
    assert {symbol["id"] for symbol in graph["symbols"]} >= {
        *("shop.py::total", "server/serve.go::Serve", "web/cart.ts::add"),
        *("native/sum.c::sum", "core/src/lib.rs::half"),
    }
    write(repo.root, {"stress.yaml": "version: 1\ntarget:\n  language: go\n"})
    detected = cli("detect", "--json", cwd=repo.root).json
    assert (detected["language"], detected["layout"]["root"]) == ("go", "server")
