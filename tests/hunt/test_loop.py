"""Hunts on planted bugs. The costlier cases are in tests/long/test_hunts.py."""

import json
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

from stress_stack.domain.errors import BuildError, InputError, SpecError
from stress_stack.hunt.state import read_state
from support import hunts
from support.hunts import NESTING, hunt, repro, specify, state, ticket
from support.repos import write

sandboxed, planted, bare = hunts.sandboxed, hunts.planted, hunts.bare


def test_each_cause_gets_one_ticket_and_the_worker_outlives_a_segfault(planted):
    rules = [{"match": "NotImplemented", "fault": "none"}, {"match": "SIGSEGV", "category": "mem"}]
    keys = {"expected": ["Refused"], "patterns": [r"WARNING: \w+"], "rules": rules}
    specify(planted, "kinds", call="planted:crashes", seeds=120, **keys)
    found = hunt(planted)
    bugs = {bug["category"]: bug for bug in found["bugs"]}
    assert found["inputs"] == 120
    assert len(found["bugs"]) == 4
    repros = {category: repro(bug) for category, bug in bugs.items()}
    assert repros == {"exception": "-", "mem": "(((", "refused": "q", "pattern": "x"}
    assert bugs["exception"]["duplicates"] > 5
    assert "Duplicate: round 1" in ticket(bugs["exception"])

    with Path(bugs["mem"]["ticket"]).open("a") as page:
        page.write("Mine.\n")
    edited = ticket(bugs["exception"]).replace("## Input", "Seen in the shop.\n## Input")
    Path(bugs["exception"]["ticket"]).write_text(edited.replace("## Your notes", "Ask about it."))
    again = hunt(planted, "--seeds", "40")
    assert ticket(bugs["exception"]).endswith("Your notes\n\nSeen in the shop.\nAsk about it.\n")
    assert (planted.root / ".stress_stack/hunts/kinds/journal.md").read_text().endswith("notes\n")
    assert {b["fingerprint"] for b in again["bugs"]} == {b["fingerprint"] for b in found["bugs"]}
    assert ticket(bugs["mem"]).endswith("Mine.\n")
    assert hunt(planted, "--replay", bugs["mem"]["fingerprint"][:6])["failure"]["kind"] == "signal"
    assert planted.git("status", "--porcelain") == "?? stress.yaml\n"


def test_two_silent_differences_get_two_tickets(planted):
    keys = {"compare": "json:loads", "expected": ["planted.Refused"], "seeds": 150, "rounds": 2}
    specify(planted, "differ", grammar="json", call="planted:loads", **keys)
    bugs = hunt(planted)["bugs"]
    assert [bug["category"] for bug in bugs] == ["difference"] * 2
    assert {json.loads(repro(bug)) for bug in bugs} == {None, "\t"}
    assert all(bug["duplicates"] for bug in bugs)


def test_it_goes_on_after_a_hang(planted):
    write(planted.root, {"late.sh": '[ "$1" = 2 ] && printf az || printf a'})
    specify(
        planted, "hang", call="planted:hangs", generator="sh late.sh {seed}", seeds=4, timeout=2
    )
    found = hunt(planted)
    write(planted.root, {"late.sh": None})
    assert found["inputs"] == 4
    assert [(bug["kind"], repro(bug)) for bug in found["bugs"]] == [("hang", "z")]
    assert "looping in planted.py in hangs" in found["bugs"][0]["title"]


def test_a_failure_that_does_not_repeat_is_flaky(planted):
    specify(planted, "flaky", call="planted:flaky", seeds=5)
    assert [bug["status"] for bug in hunt(planted)["bugs"]] == ["flaky"]


def test_clean_rounds_double_the_seeds_and_then_evolve_a_profile(planted):
    keys = {"arguments": {"strict": True}, "seeds": 10, "max_seeds": 15, "rounds": 5}
    specify(planted, "clean", call="planted:sound", **keys)
    assert hunt(planted, status=0)["bugs"] == []
    ended = state(planted, "clean")
    assert [each.inputs for each in ended.rounds] == [10, 15, 10, 15, 10]
    assert [profile["name"] for profile in ended.profiles] == ["evolved-1", "evolved-2"]
    assert "evolved-2" in (planted.root / ".stress_stack/hunts/clean/journal.md").read_text()


def test_a_killed_hunt_resumes_without_loss(planted):
    def outcome(name):
        ended = state(planted, name)
        bugs = [(bug.fingerprint, bug.size, bug.duplicates) for bug in ended.bugs]
        return bugs, [(each.inputs, each.failures, each.new_bugs) for each in ended.rounds]

    keys = {"call": "planted:slow", "seeds": 30, "rounds": 3}
    specify(planted, "whole", **keys)
    whole = hunt(planted)
    specify(planted, "killed", **keys)
    command = [sys.executable, "-m", "stress_stack", "hunt"]
    with subprocess.Popen(command, cwd=planted.root, stderr=subprocess.DEVNULL) as process:
        while not state(planted, "killed").bugs:
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(signal.SIGKILL)
    assert state(planted, "killed").is_running
    assert hunt(planted)["inputs"] == whole["inputs"]
    assert outcome("killed") == outcome("whole")
    assert len(whole["bugs"]) == 2


def test_a_memory_fault_shows_under_asan_and_a_persons_fix_is_verified(bare):
    asan = {"build": "cc -g -fsanitize=address -o /tmp/nest nest.c", "every": 2}
    keys = {"variants": {"asan": asan}, "only_profiles": ["deep-nesting"], "seeds": 2, "rounds": 2}
    keys["profiles"] = {"deep-nesting": {"max_depth": 12, "max_size": 40}}
    specify(bare, "c", build="cc -o /tmp/nest nest.c", run=["/tmp/nest", "{file}"], **keys)
    (bug,) = hunt(bare)["bugs"]
    assert (bug["category"], bug["variant"], repro(bug)) == ("sanitizer", "asan", "(" * 7)
    (stored,) = state(bare, "c").bugs
    assert (stored.origin.round, stored.failure.site) == (2, ("nest.c in push",))
    assert "heap-buffer-overflow" in bug["title"]

    mended = bare.commit("Mend", {"nest.c": NESTING.replace("malloc(6)", "malloc(9999)")})
    bare.commit("Describe", {"README": "Nests."})
    (bug,) = hunt(bare, "--rounds", "0", status=0)["bugs"]
    assert (bug["status"], bug["fix"]) == ("fixed", {"commit": mended, "branch": None})

    bare.commit("Break", {"nest.c": "\n\n" + textwrap.dedent(NESTING)})
    (back,) = hunt(bare, "--rounds", "0")["bugs"]
    assert (back["fingerprint"], back["status"]) == (bug["fingerprint"], "open")


def test_a_two_file_bug_is_reduced_to_those_two_files(bare):
    generator = """
        import pathlib, random, sys
        chance, out = random.Random(sys.argv[1]), pathlib.Path(sys.argv[2])
        for number in range(6):
            words = [chance.choice(["let", "use", "pad"]) + chance.choice("ABC") for _ in range(3)]
            (out / f"part{number}.txt").write_text("\\n".join(words) + "\\n")
    """
    link = """
        for one in $(grep -l letA "$1"/*); do for other in $(grep -l useA "$1"/*); do
            [ "$one" = "$other" ] || kill -SEGV $$
        done; done
    """
    bare.commit("Link", {"make.py": generator, "link.sh": link})
    specify(bare, "two", generator="python3 make.py {seed} {out}", run="sh link.sh {dir}", seeds=4)
    (bug,) = hunt(bare)["bugs"]
    assert bug["title"] == "it dies of SIGSEGV"
    assert len(list(Path(bug["original"]).iterdir())) == 6
    assert sorted(path.read_text() for path in Path(bug["repro"]).iterdir()) == ["letA", "useA"]


def test_a_generator_makes_a_batch_in_one_start(bare):
    many = 'for n in $(seq "$1" $(($1 + $2 - ${4:-1}))); do echo "$n" > "$3/$n"; done'
    bare.commit("Batch", {"many.sh": many})
    keys = {"run": "grep -qx 177 {file} && exit 3; exit 0", "seeds": 200, "seed": 100}
    specify(bare, "many", generator="sh many.sh {seed} {count} {out}", **keys)
    found = hunt(bare)
    assert found["inputs"] == 200
    assert [(bug["seed"], repro(bug)) for bug in found["bugs"]] == [(177, "177")]

    specify(bare, "few", generator="sh many.sh {seed} {count} {out} 2", **keys)
    (fault,) = hunt(bare, status=2)["generator_faults"]
    assert "99 of {count}" in fault["title"]


@pytest.mark.parametrize(
    ("keys", "kind", "words"),
    [
        ({"run": "true", "build": "cc missing.c"}, BuildError, "missing.c"),
        ({"run": "./absent {file}"}, InputError, "can't be started"),
        ({"run": "true", "generator": "date +%N{seed}"}, InputError, "two different inputs"),
        ({"run": "true", "grammar": "absent.lark"}, InputError, "no file absent.lark"),
        ({"run": "true", "only_profiles": ["mangeld"]}, InputError, '"mangled"'),
        ({"run": "true", "call": "a:b"}, SpecError, "either a function"),
        ({"run": "true", "patterns": ["("]}, SpecError, "regular expression"),
        ({"run": "true", "patterns": ["[[:digit:]]"]}, SpecError, "nested set"),
    ],
)
def test_a_bad_set_up_is_refused_before_any_round(bare, keys, kind, words):
    specify(bare, "bad", **keys)
    with pytest.raises(kind, match=words):
        hunt(bare)
    assert state(bare, "bad").rounds == ()


@pytest.mark.parametrize(
    ("keys", "words"),
    [({"call": "planted:absent"}, "absent"), ({"expected": ["Refsued"]}, "no exception Refsued")],
)
def test_a_name_that_is_not_there_is_refused(planted, keys, words):
    specify(planted, "bad", **{"call": "planted:sound", **keys})
    with pytest.raises(BuildError, match=words):
        hunt(planted)


@pytest.mark.parametrize(
    ("text", "words"), [('{"format_version": 2}', "format 2"), ("{", "damaged")]
)
def test_a_newer_or_damaged_state_is_refused(tmp_path, text, words):
    write(tmp_path, {"hunts/old/state.json": text})
    with pytest.raises(InputError, match=words):
        read_state(tmp_path / "hunts/old")
