"""Hunts under atheris. Those under the other engines are in test_native_fuzzing.py."""

import hashlib
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from stress_stack.domain.errors import BuildError, InputError, SpecError
from stress_stack.hunt.fuzzing.corpus import read_corpus, update_corpus
from stress_stack.report.paths import ResultPaths
from stress_stack.report.report_file import write_report
from support import hunts
from support.fuzzing import HEADER, PYTHON, assert_is_planted, records, specify, until_found
from support.hunts import hunt, repro, role, run, state, ticket
from support.product import shared_folder
from support.repos import write

sandboxed = hunts.sandboxed

MORE = {
    "records/more.py": """
        def size(data):
            return {1: 1}[len(data) if data.startswith(b"\\x89SUM") else 1]


        def depth(text: str) -> int:
            if text[:1] + text[-1:] != "[]":
                return 0
            return 1 + depth(text[1:-1])


        def spins(text: str) -> None:
            while "halt" in text:
                pass


        def pair(text, other):
            return text + other


        def sized(name):
            return _read(name)


        def _read(name):
            with open(name, "rb") as file:
                return size(file.read())


        def plain(text: str) -> None:
            if "a" in text:
                raise ValueError("no a")
    """,
    "tests/test_more.py": """
        from records import more

        def test_size():
            data = bytes([1])
            assert more.size(data) == 1

        def test_sized(tmp_path):
            (tmp_path / "in").write_bytes(b"1")
            assert more.sized(tmp_path / "in") == 1
    """,
    "fuzz/fuzz_keys.py": """
        import sys

        import atheris

        with atheris.instrument_imports():
            import records


        def test_one(data):
            try:
                records.loads(data.decode(errors="ignore"))
            except records.RecordError:
                pass


        atheris.Setup(sys.argv, test_one)
        atheris.Fuzz()
    """,
    "fuzz/fuzz_keys_corpus/one": f"{HEADER}\na=b",
    "letters.lark": "start: /[a-c]{1,3}/\n",
}


@pytest.fixture(scope="module")
def module_repo(tmp_path_factory):
    return records(tmp_path_factory.mktemp("python"), PYTHON | MORE)


@pytest.fixture
def repo(module_repo, tmp_path):
    yield module_repo
    if (folder := module_repo.root / ".stress_stack/hunts").exists():
        folder.rename(tmp_path / "hunts")


def test_a_bug_behind_a_magic_value_is_found_with_call_alone_and_becomes_a_task(tmp_path):
    repo = records(tmp_path, PYTHON)
    fix = """
        sed -i 's/found\\["alias"\\]/found.get("alias", value)/' records/reader.py
        cat >> tests/test_reader.py <<'END'


        def test_with_no_alias():
            assert loads(f"{HEADER}\\nquetzal-77=a") == {"quetzal-77": "a"}
            assert loads(f"{HEADER}\\nb=c\\nquetzal-77=d") == {"b": "c", "quetzal-77": "d"}
            assert loads(f"{HEADER}\\nalias=e\\nquetzal-77=f")["quetzal-77"] == "e"
        END
    """
    stages = {"mine": {"sources": ["hunt"]}, "validate": {"repeats": 2, "mutants": 2}}
    more = role(fix) | {"stages": stages, "quotas": {"total": 1}}
    more["gate"] = {"verify": [f"{sys.executable} -Bc 'import records'"]}
    specify(repo, more, call="records:loads")
    repo.commit("Hunt")

    (bug,) = until_found(repo, "--trust")

    assert_is_planted(bug)
    assert (bug["status"], bug["profile"]) == ("fixed", "atheris"), ticket(bug)
    assert run(repo, "emit", status=0)["tasks"] == 1
    task = json.loads((repo.root / f"output/tasks/hunt-{bug['fingerprint']}/task.json").read_text())
    assert "tests/test_reader.py::test_with_no_alias" in task["fail_to_pass"]


def test_with_no_hunts_it_proposes_some_and_their_spec_runs(repo):
    write(repo.root, {"stress.yaml": "version: 1\n"})

    proposed = hunt(repo, status=0)

    calls = [target["call"] for target in proposed["targets"]]
    assert calls[:2] == ["fuzz/fuzz_keys.py:test_one", "records:loads"]
    assert calls[2:] == [f"records.more:{name}" for name in ("depth", "spins", "plain")]
    assert proposed["targets"][1]["expected"] == ["records.reader.RecordError"]
    assert proposed["targets"][1]["round_trip"] == "records:dumps"
    pasted = proposed["spec"].replace("    call:", "    fuzz_time: 1\n    rounds: 1\n    call:")
    write(repo.root, {"stress.yaml": f"version: 1\nsandbox: {{backend: bubblewrap}}\n{pasted}"})
    assert_is_planted(until_found(repo, "fuzz_keys")[0])
    lost = until_found(repo, "loads", kind="difference")[0]
    assert "after a round trip" in lost["title"]


def test_the_corpus_is_kept_and_a_plateau_lengthens_and_then_changes_the_rounds(repo):
    specify(repo, call="records.more:plain", expected=["ValueError"], fuzz_time=1, rounds=3)
    corpus = repo.root / ".stress_stack/hunts/records/corpus"
    write(corpus, {"mine": "of no use"})

    found = hunt(repo, "--jobs", "1", status=0)

    rounds = state(repo, "records").rounds
    assert [each.coverage for each in rounds] == [found["coverage"]["records"]] * 3
    assert [each.then for each in rounds] == [
        *("", "the engine gets 2 s", "the engine turns to nearer comparisons")
    ]
    assert found["inputs"] > 100 and (corpus / "mine").exists()
    assert len(list(corpus.glob("hunt-*"))) == rounds[-1].corpus > 0
    report = write_report(ResultPaths(repo.root / "output", repo.root / ".stress_stack"))
    assert f"to {rounds[-1].coverage} in" in report.read_text()


def test_only_the_engines_own_files_leave_the_corpus(tmp_path):
    update_corpus(tmp_path, [], [b"old", b"kept", b"edited"])
    next(path for path in tmp_path.iterdir() if path.read_bytes() == b"edited").write_bytes(b"mine")
    (tmp_path / "link").symlink_to(Path(__file__))
    (tmp_path / hashlib.sha1(b"copied").hexdigest()).write_bytes(b"copied")

    update_corpus(tmp_path, [*read_corpus(tmp_path), b"edited"], [b"kept", b"new"])

    assert sorted(read_corpus(tmp_path)) == [b"copied", b"kept", b"mine", b"new"]


def test_an_interrupt_ends_the_engine_in_the_middle_of_its_round(repo):
    specify(repo, call="binascii:unhexlify", expected=["ValueError"], fuzz_time=3600, rounds=2)
    command = [sys.executable, "-m", "stress_stack", "hunt", "--jobs", "1"]
    store = {"STRESS_STACK_STORE": str(shared_folder() / "store")}
    with subprocess.Popen(
        command, cwd=repo.root, env=os.environ | store, stderr=subprocess.PIPE, text=True
    ) as child:
        try:
            # A function in C gives no coverage, and its first round must end all the same.
            assert any("round 1: " in line for line in child.stderr)
            time.sleep(2)
            child.terminate()
            assert child.wait(60) == 130
        finally:
            child.kill()
    assert len(state(repo, "records").rounds) == 1


@pytest.mark.parametrize(
    ("keys", "title", "start"),
    [
        ({"call": "records.more:size"}, "KeyError", "\ufffdSUM"),
        ({"call": "records.more:sized"}, "KeyError", "\ufffdSUM"),
        ({"call": "records.more:depth", "reduce_timeout": 1}, "RecursionError", "[[[["),
        ({"call": "records.more:spins", "timeout": 1, "reduce_timeout": 2}, "it does not end", ""),
    ],
    ids=["bytes", "path", "nesting", "hang"],
)
def test_it_finds(repo, keys, title, start):
    specify(repo, fuzz_time=1, **keys)
    (bug,) = until_found(repo)
    assert bug["title"].startswith(title)
    assert Path(bug["repro"]).read_text(errors="replace").startswith(start)


def test_a_grammar_feeds_the_engine_and_one_key_excuses_refusals(repo):
    keys = {"grammar": "letters.lark", "expected": ["ValueError"], "fuzz_time": 1, "seeds": 20}
    specify(repo, call="records.more:plain", crashes_only=True, **keys)
    assert hunt(repo, status=0)["inputs"] > 20
    specify(repo, call="records.more:plain", **keys)
    assert [(bug["kind"], repro(bug)) for bug in hunt(repo)["bugs"]] == [("refused", "a")]

    # No test calls it, so only the grammar knows the header.
    repo.commit("Wrap", {"wrap.py": "import records\ndef read(s): return records.loads(s[::-1])"})
    write(repo.root, {"header.lark": f'start: "b=a\\n{HEADER[::-1]}"\n'})
    keys |= {"grammar": "header.lark", "expected": ["records.RecordError"]}
    specify(repo, call="wrap:read", crashes_only=True, **keys)
    hunt(repo, status=None)
    corpus = read_corpus(repo.root / ".stress_stack/hunts/records/corpus")
    assert any(data.endswith(HEADER[::-1].encode()) for data in corpus)


def test_samples_need_not_be_committed(repo):
    write(repo.root, {"mine/a.txt": "[" * 1100 + "]" * 1100})
    specify(repo, call="records.more:depth", samples=["mine/*.txt"], fuzz_time=1, reduce_timeout=1)
    (bug,) = hunt(repo)["bugs"]
    assert bug["profile"] == "atheris"


@pytest.mark.parametrize(
    ("keys", "kind", "words"),
    [
        ({"call": "records:loads", "samples": ["none/*"]}, InputError, "matches no file"),
        ({"call": "records.more:pair"}, BuildError, "can't be called with the input alone"),
        ({"call": "records:laods"}, BuildError, "Did you mean loads"),
        ({"call": "loads"}, InputError, "neither module:function nor file:function"),
        ({"call": "records:loads", "fuzz_time": 0}, SpecError, "needs either a `grammar`"),
        ({"run": "true"}, SpecError, "`run` in place of `call`"),
        ({"run": "true", "grammar": "json", "samples": "a"}, SpecError, "are for the engine"),
        ({"run": "true", "generator": "g {seed} {count}"}, SpecError, "it needs {out}"),
    ],
)
def test_a_bad_set_up_is_refused(repo, keys, kind, words):
    specify(repo, **keys)
    with pytest.raises(kind, match=words):
        hunt(repo)
