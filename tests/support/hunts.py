"""Small programs of our own with planted bugs, and hunts on them in a real sandbox."""

import json
import textwrap
from pathlib import Path

import pytest
from typer.testing import CliRunner

from stress_stack.cli.main import app
from stress_stack.hunt.state import read_state
from support.product import shared_folder
from support.repos import Repo, write
from support.sandboxes import require

WORDS = """
    start: item ("," item)*
    item: WORD | NUMBER | "(" start ")"
    WORD: /[a-z]{1,4}/
    NUMBER: /-?[0-9]{1,3}/
"""
PLANTED = """
    import ctypes, json, os, re, time

    class Refused(Exception):
        pass

    def _number(text):
        return [0, 1][2 * text.startswith("-")]

    def _group(text):
        return [_number(each) for each in re.findall(r"-?[0-9]+", text)]

    def crashes(text):
        if "(((" in text:
            ctypes.string_at(0)
        if "q" in text:
            raise Refused("no q")
        if "x" in text:
            print("WARNING: lost", len(text))
        if "y" in text:
            raise NotImplementedError(text)
        return _group(text) if "(" in text else _number(text)

    def hangs(text):
        while "z" in text:
            time.sleep(0.001)

    def swells(text):
        held = []
        while "z" in text:
            held.append(b"z" * 2**24)

    def flaky(text):
        if not os.path.exists("/tmp/seen"):
            open("/tmp/seen", "w").close()
            raise OSError("only the first time")

    def slow(text):
        time.sleep(0.01)
        return _group(text), {"a": 1}["w" * ("w" in text) or "a"]

    def sound(text, strict=False):
        assert strict is True

    def loads(text):
        def mend(value):
            if isinstance(value, str):
                return value.replace("\\t", " ")
            if isinstance(value, list):
                return [mend(each) for each in value]
            if isinstance(value, dict):
                return {key: mend(each) for key, each in value.items()}
            return False if value is None else value

        try:
            return mend(json.loads(text))
        except ValueError as error:
            raise Refused(error)
"""
NESTING = """
    #include <stdio.h>
    #include <stdlib.h>

    static void push(char *stack, int depth) { stack[depth] = '('; }

    int main(int count, char **arguments) {
        FILE *input = fopen(arguments[1], "r");
        char *stack = malloc(6);
        for (int depth = 0, c; (c = fgetc(input)) != EOF;) {
            if (c == '(') push(stack, depth++);
            if (c == ')' && depth-- == 0) return 1;
        }
        return 0;
    }
"""
CHECK = 'grep -q 7 "$1" && echo "bad digit" >&2 && exit 3; exit 0\n'
COUNTING = 'printf \'a%s b\' "$1" > "$2"\n'


@pytest.fixture(autouse=True)
def sandboxed(monkeypatch):
    require("bwrap")
    monkeypatch.setenv("STRESS_STACK_STORE", str(shared_folder() / "store"))


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """It has no tests and no packaging. Its spec is never committed, so it is locked only once."""
    repo = Repo(tmp_path_factory.mktemp("planted"))
    repo.commit("Plant bugs", {"planted.py": PLANTED, "words.lark": WORDS})
    return repo


@pytest.fixture
def bare(tmp_path):
    """No back end can lock a lone C file, so this needs no download."""
    require("gcc", "cmake", "ninja")
    repo = Repo(tmp_path / "bare")
    files = {"nest.c": NESTING, "words.lark": WORDS, "check.sh": CHECK, "gen.sh": COUNTING}
    repo.commit("Start", files)
    return repo


def specify(repo, name, more=None, **hunt):
    spec = {"version": 1, "sandbox": {"backend": "bubblewrap", "memory": "256MiB"}}
    source = {} if "generator" in hunt else {"grammar": "words.lark"}
    spec["hunts"] = {name: {"seeds": 40, "rounds": 1, "fuzz_time": 0, **source, **hunt}}
    write(repo.root, {"stress.yaml": json.dumps(spec | (more or {}))})


def run(repo, *arguments, status):
    words = [*arguments, "-f", str(repo.root / "stress.yaml"), "--json"]
    result = CliRunner().invoke(app, words, catch_exceptions=False)
    assert result.exit_code in ((0, 1) if status is None else (status,)), result.output
    return json.loads(result.stdout)


def hunt(repo, *arguments, status=1):
    return run(repo, "hunt", *arguments, status=status)


def state(repo, name):
    return read_state(repo.root / ".stress_stack/hunts" / name)


def repro(bug):
    """An engine may leave bytes that are not text where their value does not matter."""
    return Path(bug["repro"]).read_text(errors="replace")


def ticket(bug):
    return Path(bug["ticket"]).read_text()


def role(script):
    harness = {"command": ["sh", "-c", f"{textwrap.dedent(script)}\necho Done."]}
    return {"harnesses": {"scripted": harness}, "roles": {"implement": {"harness": "scripted"}}}
