"""Hunts in which a role falls short, the sandbox fills up, or it is Docker."""

import pytest

from support import fuzzing, hunts
from support.hunts import NESTING, hunt, repro, role, specify, state, ticket
from support.repos import write
from support.sandboxes import backend_ready

sandboxed, planted, bare = hunts.sandboxed, hunts.planted, hunts.bare


@pytest.mark.parametrize(
    ("edit", "outcome"),
    [
        ("printf 'c d' > \"$2\"", "edited the generator"),
        ('printf 7 > "$2"', "5 of 5 seeds fail"),
        ('printf bad > "$2"', "gives invalid input"),
    ],
)
def test_a_roles_evolution_is_tried_before_it_is_kept(bare, edit, outcome):
    more = role(f"cat > gen.sh <<'END'\n{edit}\nEND")
    keys = {
        "generator": "sh gen.sh {seed} {out}",
        "run": "! grep -q bad {file} && sh check.sh {file}",
    }
    specify(bare, "e", more, seeds=1, rounds=2, evolve_role="implement", **keys)
    hunt(bare, "--trust", status=0)
    ended = state(bare, "e")
    assert outcome in ended.rounds[-1].then
    assert bool(ended.edits) == (outcome == "edited the generator")


@pytest.mark.parametrize(
    ("script", "why"),
    [
        ("sed -i '1i [ \"$(cat $1)\" = 7 ] && exit 0' check.sh", "original input still fails"),
        ("echo true > check.sh", "no regression test"),
        ("echo true > check.sh; mkdir -p tests; echo false > tests/run.sh", "The gate failed"),
    ],
)
def test_a_fix_that_falls_short_leaves_the_bug_open_with_notes(bare, script, why):
    more = role(script) | {"gate": {"verify": ["sh tests/run.sh"]}}
    keys = {"generator": "sh gen.sh {seed} {out}", "run": "sh check.sh {file}"}
    specify(bare, "f", more, seed=7, seeds=1, **keys)
    bare.commit("Hunt")
    (bug,) = hunt(bare, "--trust")["bugs"]
    assert (bug["status"], bug["fix"]) == ("open", None)
    assert why in ticket(bug)
    assert bare.git("status", "--porcelain") == ""
    assert len(bare.git("worktree", "list").splitlines()) == 1


def test_code_that_is_only_renamed_keeps_its_ticket_and_is_not_fixed(bare):
    build = "cc -g -fsanitize=address -o /tmp/nest nest.c"
    keys = {"generator": "echo '((((((((' {seed}", "build": build, "run": "/tmp/nest {file}"}
    specify(bare, "moved", seeds=2, **keys)
    (bug,) = hunt(bare)["bugs"]
    bare.commit("Rename", {"nest.c": NESTING.replace("push", "enter")})
    for _ in range(2):
        (again,) = hunt(bare)["bugs"]
        assert (again["fingerprint"], again["status"]) == (bug["fingerprint"], "open")


def test_a_flaky_failure_does_not_hide_a_steady_one_at_its_site(bare):
    script = """
        grep -q 1 "$1" && touch /tmp/armed
        grep -q 2 "$1" && test -e /tmp/armed || grep -q 3 "$1" || exit 0
        echo lost >&2; exit 3
    """
    bare.commit("Arm", {"armed.sh": script})
    keys = {"generator": "sh gen.sh {seed} {out}", "run": "sh armed.sh {file}"}
    specify(bare, "steady", seeds=2, **keys)
    assert [bug["status"] for bug in hunt(bare, "--jobs", "1")["bugs"]] == ["flaky"]
    assert [(bug["status"], repro(bug)) for bug in hunt(bare)["bugs"]] == [("open", "3")]


def test_it_goes_on_after_a_full_sandbox(planted):
    write(planted.root, {"late.sh": '[ "$1" = 2 ] && printf az || printf a'})
    keys = {"generator": "sh late.sh {seed}", "seeds": 4, "timeout": "10m"}
    specify(planted, "swell", call="planted:swells", **keys)
    found = hunt(planted)
    assert found["inputs"] == 4
    assert [(bug["kind"], repro(bug)) for bug in found["bugs"]] == [("limit", "z")]


def test_a_hunt_on_docker(planted):
    with backend_ready("docker") as daemon:
        more = {"sandbox": {"backend": "docker"}}
        more["stages"] = {"container": {"base_image": daemon.image}}
        specify(planted, "docker", more, call="planted:slow", seeds=30)
        assert sorted(repro(bug) for bug in hunt(planted, "--trust")["bugs"]) == ["-0", "w"]


def test_an_engine_on_docker(tmp_path):
    repo = fuzzing.records(tmp_path, fuzzing.PYTHON)
    with backend_ready("docker") as daemon:
        more = {"sandbox": {"backend": "docker"}}
        more["stages"] = {"container": {"base_image": daemon.image}}
        fuzzing.specify(repo, more, call="records:loads")
        fuzzing.assert_is_planted(*fuzzing.until_found(repo, "--trust"))
