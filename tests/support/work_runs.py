"""A checkout with a bare remote, a loopback GitHub, and agents that follow a script."""

import json
import os
import sys

import yaml
from typer.testing import CliRunner

from stress_stack.cli.main import app
from support.agent_checkout import sh
from support.github import SLUG
from support.repos import Repo, write

# The nth brief of a step runs the script `step.n`, or else `step`.
_AGENT = """
cat > "$SCRIPTS/brief"
step=$(sed -n 's/^Step: \\([a-z]*\\).*/\\1/p' "$SCRIPTS/brief" | head -1)
grep -q '^Step: .*to confirm' "$SCRIPTS/brief" && step=confirm
echo "$step" >> "$SCRIPTS/calls"
n=$(grep -cx "$step" "$SCRIPTS/calls")
mv "$SCRIPTS/brief" "$SCRIPTS/brief.$step.$n"
if [ -f "$SCRIPTS/$step.$n" ]; then . "$SCRIPTS/$step.$n"; else . "$SCRIPTS/$step"; fi
"""
ROLES = ("scout", "investigate", "plan", "implement", "review")
LOCAL = {"chain": ["implement", "gate"], "approve": []}
SHORT = {"chain": ["plan", "implement", "gate", "review", "pr"]}


def says(**answer):
    return f"cat <<'END'\nHere it is.\n```json\n{json.dumps(answer)}\n```\nEND\n"


def requirements(*texts, **more):
    return says(requirements=[{"id": f"R{n}", "text": t} for n, t in enumerate(texts, 1)], **more)


def plans(command, covers=("R1",)):
    steps = [{"do": "Change it", "covers": covers}]
    return says(steps=steps, checks=[{"covers": covers, "command": command}])


def edits(command):
    return f"{command}\necho Done.\n"


class ScriptedProject:
    def __init__(self, folder, patch, github):
        self.github, self.scripts, self.remote = github, folder / "scripts", folder / "remote.git"
        self.root = folder / "checkout"
        self._patch = patch
        github.remote = self.remote
        who = {"NAME": "stress-stack tests", "EMAIL": "tests@stress-stack.invalid"}
        variables = {f"GIT_{r}_{key}": who[key] for r in ("AUTHOR", "COMMITTER") for key in who}
        variables |= {"SCRIPTS": str(self.scripts), "PYTHON": sys.executable}
        for name in [name for name in os.environ if name.startswith(("GH_", "GITHUB_"))]:
            patch.delenv(name)
        for name, value in (variables | github.variables | {"GITHUB_REPOSITORY": SLUG}).items():
            patch.setenv(name, value)
        # Loading the machine's certificates would be the slowest part of each request.
        patch.delenv("SSL_CERT_FILE", raising=False)
        patch.setenv("SSL_CERT_DIR", str(folder))
        self.script(
            recon=requirements("It says hello", title="Say hello"),
            plan=plans("grep -q hello app.txt"),
            implement=edits("echo hello >> app.txt"),
            review=says(score=9, findings=[]),
        )

    def open(self, files=None, **keys):
        """Commits a spec with these keys, and gives the repository its remote."""
        self.repo = Repo(self.root)
        self.repo.git("config", "maintenance.auto", "false")  # It costs a process for each commit.
        spec = {
            "version": 1,
            "harnesses": {"scripted": sh(_AGENT)},
            "roles": {role: {"harness": "scripted"} for role in ROLES},
            "gate": {"verify": ["test ! -e broken"]},
        }
        start = {".gitignore": "stress.local.yaml\n", "app.txt": "start\n"}
        files = (start if files is None else files) | {"stress.yaml": yaml.safe_dump(spec | keys)}
        self.repo.commit("Set up", files)
        self.repo.git("init", "--quiet", "--bare", "--initial-branch=main", self.remote)
        self.repo.git("remote", "add", "origin", self.remote)
        self.repo.git("push", "--quiet", "origin", "main")
        self.remote_git("config", "core.logAllRefUpdates", "always")
        self._patch.chdir(self.root)
        return self

    def script(self, **scripts):
        """`review_2` is for the second review."""
        write(self.scripts, {k.replace("_", "."): text.encode() for k, text in scripts.items()})

    def work(self, *arguments, status=0):
        words = ["work", *map(str, arguments), "--trust", "--json"]
        result = CliRunner().invoke(app, words, catch_exceptions=False)
        assert result.exit_code == status, result.stderr
        return json.loads(result.stdout)

    def submit(self, status=0, **answer):
        (self.scripts / "report").write_text(json.dumps(answer))
        return self.work("submit", "--report", self.scripts / "report", status=status)

    def brief(self, step, number):
        return (self.scripts / f"brief.{step}.{number}").read_text()

    def calls(self):
        return (self.scripts / "calls").read_text().split()

    def remote_git(self, *arguments):
        return self.repo.git("--git-dir", self.remote, *arguments).strip()

    def pushes(self, branch):
        log = self.remote / "logs/refs/heads" / branch
        return len(log.read_text().splitlines()) if log.exists() else 0


def trail(run):
    return [f"{event['step']} {event['outcome']}" for event in run["events"]]
