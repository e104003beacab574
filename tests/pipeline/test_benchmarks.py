"""The speed benchmarks reach into the engine, so a change to it could break them unnoticed."""

import json
import subprocess
import sys
from pathlib import Path

from support.product import cli
from support.repos import Repo

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
PROJECT = {
    "words.py": '''
        def initials(name):
            """The first letter of each word, in capitals."""
            letters = []
            for word in name.split():
                if word[0].isalpha():
                    letters.append(word[0].upper())
            return "".join(letters)
    ''',
    "tests/test_words.py": """
        from words import initials

        def test_initials():
            assert initials("big red bus") == "BRB"

        def test_digits_are_left_out():
            assert initials("bus 9") == "B"
    """,
}
SETTINGS = {"quotas.total": "1", "stages.mine.where": "lines >= 3"}


def benchmark(name, *arguments, cwd):
    command = [sys.executable, BENCHMARKS / name, *arguments, "--skip", "testgen"]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done


def test_a_run_is_traced_and_can_be_replayed(tmp_path):
    Repo(tmp_path / "repositories/words").commit("Add initials", PROJECT)
    for key, value in SETTINGS.items():
        cli("spec", "set", "--layer", "user", key, value, cwd=tmp_path)
    options = (
        "--rows",
        "naive,commit",
        "--sample",
        "1",
        "--backend",
        "bubblewrap",
        "--keep",
        "kept",
    )
    printed = benchmark("speed.py", "repositories", *options, cwd=tmp_path).stdout
    cold, naive, commit = map(json.loads, printed.splitlines())
    assert cold["tasks"] == 1
    assert {"deps", "validate: fail_before", "validate: strong"} <= set(cold["runs_and_seconds"])
    assert naive["runs"] > naive["timed"] == 1
    assert commit["history_verdicts"] == 0

    replayed = benchmark("replay.py", "--json", cwd=tmp_path / "kept/words")
    assert json.loads(replayed.stdout)["task_ids"] == ["excision-words-initials"]
    assert json.loads(replayed.stderr.splitlines()[-1])["peak_mib"] > 0
