"""Hunts whose generator is at fault. Evolution by a role is in tests/long/test_hunts.py."""

from support import hunts
from support.hunts import COUNTING, hunt, repro, role, specify
from support.repos import write

sandboxed, bare = hunts.sandboxed, hunts.bare


def test_a_generators_fault_stops_the_hunt_until_a_role_mends_it(bare):
    bare.commit("Spoil", {"gen.sh": f'[ "$1" = 3 ] && exit 9\n{COUNTING}'})
    keys = {"generator": "sh gen.sh {seed} {out}", "run": "sh check.sh {file}", "seeds": 3}
    specify(bare, "g", rounds=2, **keys)
    found = hunt(bare, status=2)
    assert (found["inputs"], found["bugs"]) == (3, [])
    assert [fault["seed"] for fault in found["generator_faults"]] == [3]

    specify(bare, "g", role("sed -i 1d gen.sh"), **keys)
    assert hunt(bare, "--trust", "--seeds", "1", status=0)["generator_faults"] == []
    assert (bare.root / ".stress_stack/hunts/g/generator/gen.sh").read_text() == COUNTING
    assert "exit 9" in (bare.root / "gen.sh").read_text()

    folder = bare.root / ".stress_stack/hunts/g"
    write(folder, {"generator/gen.sh": f"# Mine.\n{COUNTING}"})
    hunt(bare, "--trust", "--rounds", "0", status=0)
    write(bare.root, {"gen.sh": f"# Changed.\n{COUNTING}"})
    hunt(bare, "--trust", "--rounds", "0", status=0)
    kept = [path.read_text() for path in sorted(folder.glob("generator-*/gen.sh"))]
    assert kept == [f"# Mine.\n{COUNTING}", COUNTING]


def test_input_that_a_rule_blames_on_the_generator_is_regenerated_once_it_is_mended(bare):
    rules = [{"match": "bad digit", "fault": "generator"}]
    keys = {"generator": "sh gen.sh {seed} {out}", "run": "sh check.sh {file}", "rules": rules}
    specify(bare, "g", seed=6, seeds=2, **keys)
    assert [repro(fault) for fault in hunt(bare, status=2)["generator_faults"]] == ["a7 b"]
    write(bare.root, {"gen.sh": 'echo "$1" | tr 7 8 > "$2"'})
    assert hunt(bare, status=0)["generator_faults"] == []
