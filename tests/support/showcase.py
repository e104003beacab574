"""What the views show: a checkout in which each command has really run, and the example's output.

Only the agents are scripted. `text` goes wherever a model's or a program's words would.
"""

import json
import re
import runpy
import tarfile
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

from stress_stack.cli.main import app
from support.agent_checkout import sh
from support.model_server import by_turn, calls, model_server, says
from support.product import shared_folder
from support.repos import Repo, write
from support.sandboxes import require

attempted = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/made_up_attempts.py"))[
    "attempted"
]
_SHOWN = re.compile(r"output/(tasks/[^/]+/)?\w+\.\w+|.*/(fail_before|pass_after)\.(log|xml)")
_CODE = """\
MOST = 99


def clamp(number):
    return min(number, MOST)


class Dial:
    def __init__(self, start):
        self.start = start

    def turn(self):
        return clamp(self.start + 1)


def nudge(dial):
    return dial.turn()


def parse(text):
    if "!" in text:
        raise KeyError(TEXT)
    return [0, 1][int(text or 0)]
"""
_TESTS = """\
from calc import Dial, clamp, nudge


def test_old_wish():
    assert clamp(-1) == 0


def test_low():
    assert clamp(4) == nudge(Dial(3)) == 4
"""
_HIGH = "\n\ndef test_high():\n    assert clamp(12) == 9\n"
_SOLVE = "sed -i s/99/9/ calc.py"
# Its first edit for `work` fails the gate. Of the hunt's bugs, it mends only one.
_AGENT = """
brief=$(cat)
case "$1 $brief" in
small* | *"Give up."*) echo "$TEXT" >&2; exit 3;;
*IndexError*)
  sed -i 's/or 0)]/or 0) % 2]/' calc.py
  printf 'from calc import parse\\n\\n\\ndef test_odd():\\n    assert parse("7") == 1\\n' \\
    > tests/test_parse.py;;
*"Step: implement"*) if [ -e broken ]; then rm broken; else touch broken; fi; echo Hi >> notes.txt;;
esac
echo "$TEXT"
"""


@dataclass(frozen=True)
class Showcase:
    root: Path
    printed: dict[str, dict]
    """What each command gave for `--json`, for the views to be held against."""


def run_everything(folder, text):
    """`apply`, `eval`, `hunt`, `dispatch`, `work` and `lessons`, on a project with one task."""
    require("bwrap")
    repo, code = Repo(folder / "project"), _CODE.replace("TEXT", repr(text))
    files = {
        "stress.yaml": yaml.safe_dump(_spec(), sort_keys=False),
        "inputs.sh": 'printf %s "$(echo 0,7,8,! | cut -d, -f$(($1 % 4 + 1)))"',
        "tests/test_gone.py": "from calc import gone\n",
    }
    repo.commit("Add clamp", files | {"calc.py": code, "tests/test_calc.py": _TESTS})
    fix = {"calc.py": code.replace("99", "9"), "tests/test_calc.py": _TESTS + _HIGH}
    repo.commit(f"Keep clamp below its limit\n\nA large number went through: {text}", fix)
    write(folder, {"scout.md": text, "plan.md": "Give up."})
    printed = {}

    def run(name, *arguments, status=0):
        ran = CliRunner().invoke(app, [*arguments, "--json"], catch_exceptions=False)
        assert ran.exit_code == status, ran.output
        printed[name] = json.loads(ran.stdout)

    with pytest.MonkeyPatch.context() as patch, chdir(repo.root), model_server() as server:
        who = {"NAME": "stress-stack tests", "EMAIL": "tests@stress-stack.invalid"}
        variables = {f"GIT_{r}_{key}": who[key] for r in ("AUTHOR", "COMMITTER") for key in who}
        variables |= {"STRESS_STACK_STORE": str(shared_folder() / "store"), "TEXT": text}
        for name, value in variables.items():
            patch.setenv(name, value)
        run("apply", "apply")
        run("hunt", "hunt", "--trust", status=1)
        with pytest.MonkeyPatch.context() as keyed:
            for name, value in server.variables.items():
                keyed.setenv(name, value)
            server.always = by_turn(calls("bash", command=_SOLVE), says(text))
            run("eval", "eval", "--trust")
        for role, status in (("scout", 0), ("plan", 1)):
            run(role, "dispatch", role, "--brief", f"../{role}.md", "--trust", status=status)
        run("work", "work", "start", text, "--name", "greet", "--worktree", "--trust")
        run("lesson", "lessons", "add", text)
    return Showcase(repo.root, printed)


def _spec():
    return {
        "version": 1,
        "sandbox": {"backend": "bubblewrap"},
        "stages": {
            "hygiene": {"enabled": False},
            "testgen": {"enabled": False},
            "mine": {"sources": ["history"]},
            "validate": {"repeats": 2, "mutants": 1},
        },
        "quotas": {"total": 1},
        "harnesses": {"scripted": sh(_AGENT), "idle": sh("true")},
        "tiers": {name: {"harness": "scripted", "model": name} for name in ("small", "large")},
        "roles": {
            "scout": {"tier": "small"},
            "implement": {"tier": "large"},
            "plan": {"tier": "large"},
        },
        "gate": {"verify": ["test ! -e broken"]},
        "work": {"chain": ["implement", "gate"], "approve": ["gate"]},
        "eval": {"contenders": {"careful": {"model": "made/up"}, "lazy": {"harness": "idle"}}},
        "hunts": {
            "parser": {
                "call": "calc:parse",
                "generator": "sh inputs.sh {seed}",
                "fuzz_time": 1,
                "seeds": 4,
                "rounds": 1,
            }
        },
    }


def recorded_output(folder):
    """The example's output as it is kept in evidence/: only the files that the views read."""
    with tarfile.open(Path(__file__).parents[2] / "evidence/example/output.tar.xz") as packed:
        shown = (member for member in packed if _SHOWN.fullmatch(member.name))
        packed.extractall(folder, members=shown, filter="data")
    return folder / "output"


def multiply(output, count):
    """So many tasks, each a link to one of those that are there."""
    index = json.loads((output / "tasks.json").read_text())
    originals = index["tasks"]
    index["tasks"] = [{**originals[n % len(originals)], "id": f"copy-{n}"} for n in range(count)]
    for number, entry in enumerate(index["tasks"]):
        (output / "tasks" / entry["id"]).symlink_to(originals[number % len(originals)]["id"])
    (output / "tasks.json").write_text(json.dumps(index))
