"""Which language a mixed repository's tasks are in, and what its graph covers."""

import json

import pytest

from stress_stack.backends.language_choice import choose_language
from stress_stack.domain.errors import InputError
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


def test_a_manifest_and_tests_outweigh_a_heap_of_other_files():
    files = PYTHON | many("static/widget{}.js", 20) | many("vendor/lib{}.c", 500)
    chosen = choose_language(files, None, None)
    assert chosen.language.name == "python"
    assert "the graph also covers javascript" in chosen.notes[0]


@pytest.mark.parametrize(("folder", "wanted"), [("server", None), (None, "Go"), (None, "golang")])
def test_the_spec_chooses_by_folder_or_by_name(folder, wanted):
    assert choose_language(PYTHON | GO, folder, wanted).language.name == "go"


@pytest.mark.parametrize(
    ("files", "wanted", "said"),
    [
        (many("src/A{}.java", 9) | {"release.py": b""}, None, "mostly Java, for which there is no"),
        (PYTHON, "ruby", "There are: cpp, go, javascript, python, rust"),
        (PYTHON, "rust", "the project has no such code"),
    ],
)
def test_what_is_unsupported_is_refused_with_the_reason(files, wanted, said):
    with pytest.raises(InputError, match=said):
        choose_language(files, None, wanted)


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
