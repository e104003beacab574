import ast
import json
import time
from functools import cache
from pathlib import Path

import pytest
import typer
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from stress_stack.cli.commands.reduce import reduce as reduce_command
from stress_stack.domain.errors import InputError
from stress_stack.hunt.generation.generator import PROFILES, generate
from stress_stack.hunt.generation.grammar import load_grammar
from stress_stack.hunt.reduction.command import (
    ExpectedSymptom,
    OriginalInput,
    ReductionOptions,
    ReproCommand,
    reduce_to,
)
from stress_stack.hunt.reduction.reducer import reduce
from stress_stack.hunt.reduction.search import ReductionBudget
from support.repos import write

shipped = cache(load_grammar)
DOCUMENT = json.dumps({"rows": [{"id": n, "tags": ["é", [None] * (n == 7)]} for n in range(12)]})


def reduced(text, fails, name="input", **options):
    def oracle(files):
        try:
            return fails(files[name].decode())
        except (json.JSONDecodeError, SyntaxError):
            return False

    return reduce({name: text.encode()}, oracle, **options)


def has_listed_null(text):
    return "[None]" in repr(json.loads(text))


@pytest.mark.parametrize("grammar", [None, "json"])
def test_a_part_is_lifted_out_of_its_nest(grammar):
    result = reduced(DOCUMENT, has_listed_null, grammar=grammar and shipped(grammar))
    assert (result.files, result.finished) == ({"input": b"[null]"}, True)
    assert result.calls < 80


def test_a_derivation_tree_cuts_a_deep_input_quickly():
    sample = generate(shipped("sql"), 3, PROFILES["deep-nesting"])
    word = max((sample.text[a:b] for _, (a, b) in sample.tokens()), key=len)
    result = reduced(sample.text, lambda text: word in text, tree=sample.tree)
    assert result.files["input"].decode() == word


def test_only_valid_input_is_tried_if_asked():
    tried = []

    def fails(text):
        tried.append(text)
        return "nul" in text

    text = '{"a": [1, {"b": "nul"}]}'
    assert reduced(text, fails, grammar=shipped("json"), keep_valid=True).size == len('"nul"')
    assert [json.loads(text) for text in tried]


@pytest.mark.parametrize("name", ["input.py", "input"])
def test_indented_code_with_and_without_its_syntax(name):
    code = "import os\n\nclass Store:\n    def read(self, key):\n        size = len(key)\n"
    code += "        while size > 0:\n            print(key)\n            del self.rows[key]\n"

    def fails(text):
        loops = (node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.While))
        return any(isinstance(line, ast.Delete) for loop in loops for line in loop.body)

    assert reduced(code, fails, name).size <= len("while a:del a")


def test_failures_of_one_cause_end_as_one_text():
    def fails(text):
        return text.count("=") == 1 and all(side.strip().isalnum() for side in text.split("="))

    ends = {reduced(text, fails).files["input"] for text in ("Key = 42", "7=x", "zz=Q9")}
    assert ends == {b"a=a"}


def test_any_escape_will_do_for_a_long_one():
    result = reduced(r'"x\u00e9"', lambda text: "\\" in text and bool(json.loads(text)))
    assert result.files["input"] == rb'"\n"'


def test_a_column_goes_from_every_row_at_once():
    def fails(text):
        rows = json.loads(text)
        return (
            isinstance(rows, list)
            and len({str(row).count(",") for row in rows}) == 1
            and [None in row for row in rows if isinstance(row, list)] == [True] * 3
        )

    result = reduced("[[1,null,true],[2,null,5],[3,null,4]]", fails)
    assert result.files["input"] == b"[[null],[null],[null]]"


@given(st.binary(min_size=1, max_size=60), st.data())
def test_any_bytes_come_down_to_those_that_matter(data, draws):
    needed = draws.draw(st.sets(st.sampled_from(data), max_size=3))
    tried = []

    def oracle(files):
        tried.append(files["input"])
        return needed <= set(files["input"])

    result = reduce({"input": data}, oracle).files["input"]
    assert needed <= set(result) and len(result) <= sum(1 if b < 128 else 4 for b in needed)
    assert len({data, *tried}) == len(tried) + 1


@pytest.mark.parametrize("calls", [None, 9])
def test_the_result_does_not_depend_on_jobs(calls):
    def fails(text):
        time.sleep(len(text) % 3 / 1000)
        return sum(map(ord, text)) % 3 > 0 and "null" in text and len(text) > 20

    one, many = (
        reduced(DOCUMENT, fails, jobs=jobs, budget=ReductionBudget(calls)) for jobs in (1, 5)
    )
    assert one.files == many.files and one.size < len(DOCUMENT)
    assert one.finished == many.finished == (calls is None)
    assert calls in (None, one.calls)


def test_with_no_time_the_original_is_the_result():
    result = reduced(DOCUMENT, has_listed_null, budget=ReductionBudget(seconds=0))
    assert (result.size, result.calls, result.finished) == (len(DOCUMENT), 0, False)


def test_a_bug_of_two_files_comes_down_to_those():
    files = {f"src/{n}.txt": b"use nothing\nvalue = %d\n" % n for n in range(30)}
    files["src/4.txt"] += b"use 21\n"

    def oracle(files):
        return b"use 21" in files.get("src/4.txt", b"") and b"=" in files.get("src/21.txt", b"")

    assert reduce(files, oracle).files == {"src/21.txt": b"=", "src/4.txt": b"use 21"}


@given(st.integers(1, 12), st.data())
def test_just_the_files_that_matter_are_left(count, draws):
    files = {f"{number}.txt": b"" for number in range(count)}
    needed = draws.draw(st.sets(st.sampled_from(list(files)), min_size=1))
    assert set(reduce(files, lambda files: needed <= set(files)).files) == needed


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path, {"bad.txt": "a\nX\n"})
    app = typer.Typer()
    app.command()(reduce_command)

    def run(options, script, *words, status=0):
        command = [*options.split(), "--json", "--", "sh", "-c", script, "sh", *words]
        ran = CliRunner().invoke(app, command, catch_exceptions=False)
        assert ran.exit_code == status and Path("bad.txt").read_text() == "a\nX\n"
        return json.loads(ran.stdout)

    return run


@pytest.mark.parametrize(
    ("options", "script", "words"),
    [
        ("", "grep -q X && exit 3; exit 4", ()),
        ("--predicate", 'grep -q X "$1"', ("{file}",)),
        ("--stderr ^X$ --exit-code 1", 'cat "$1" >&2; exit 1', ("./bad.txt",)),
        ("--signal term", "grep -q X && kill $$; exit 1", ()),
        ("--hang 1s --stderr X", "grep X >&2 && sleep 60", ()),
    ],
)
def test_each_oracle_of_the_command(run, options, script, words):
    result = run(f"bad.txt {options}", script, *words)
    assert Path(result["output"]).read_text() == "X" and result["output"] == "bad.reduced.txt"


def test_a_run_that_outlasts_the_time_limit_is_not_the_failure(run):
    with pytest.raises(InputError, match=r"(?s)timed out\..*\nRaise --timeout"):
        run("bad.txt --timeout 1s", "sleep 60")


def test_a_folder_keeps_its_programs_and_an_earlier_result(run):
    write(".", {"case/go": "#!/bin/sh\n", "case/deep/er/x": "x", "case.reduced/mine": "mine"})
    Path("case/go").chmod(0o755)
    result = run("case --predicate --max-runs 3", "test -x go")
    assert [path.name for path in Path(result["output"]).iterdir()] == ["go"]
    assert Path("case/deep/er/x").exists() and Path("case.reduced/mine").exists()


def test_a_result_that_only_overlapping_runs_gave_is_made_again(tmp_path):
    """The first run without an X stands for one that read what another wrote."""
    write(tmp_path, {"bad.txt": "a\nX\n"})
    script = f"grep -q X || mkdir {tmp_path}/misled"
    trial = ReproCommand(("sh", "-c", script), OriginalInput.read(tmp_path / "bad.txt"), 60)
    method = ReductionOptions(None, "auto", False, 2, ReductionBudget())
    outcome = reduce_to(tmp_path / "out.txt", trial, ExpectedSymptom(0), method, print)
    assert outcome.repeats and (tmp_path / "out.txt").read_text() == "X"


def test_a_flaky_failure_is_reported(run):
    result = run("bad.txt --predicate", "mkdir once", status=1)
    assert (result["repeats"], result["size"]) == (False, 4)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("bad.txt --exit-code 5", "does not show the failure: the command exited with 1"),
        ("absent.txt", "no such file"),
        ("bad.txt -o bad.txt", "never replaced"),
        ("bad.txt --stderr (", "not a regular expression"),
        ("bad.txt --signal SIGSEG", 'mean "SIGSEGV"'),
        ("bad.txt --hang 2s --exit-code 1", "only one way"),
        ("bad.txt --syntax klingon", 'no syntax "klingon"'),
        ("bad.txt --grammar json --keep-valid", "does not accept bad.txt"),
    ],
)
def test_bad_input_is_refused_with_its_cause(run, options, said):
    with pytest.raises(InputError, match=said):
        run(options, "exit 1")
    assert not Path("bad.reduced.txt").exists()
