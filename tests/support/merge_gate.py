"""A repository whose main branch has a gate, and the command line run in this process."""

import io
import signal
from contextlib import chdir, redirect_stderr, redirect_stdout
from functools import cache
from unittest.mock import patch

import pytest
import typer.main
import yaml

from stress_stack.cli.main import main
from stress_stack.spec.loader import load_spec
from stress_stack.spec.top_level_keys import Spec
from stress_stack.workflow.merge_gate.checks import run_gate
from stress_stack.workflow.merge_gate.evidence import record_evidence
from stress_stack.workflow.pull_requests.actions import open_pull
from support.github import SLUG
from support.product import Ran
from support.repos import Repo, write

_built_once = cache(typer.main.get_command)


def run(*arguments, cwd, status=0):
    out, err, handler = io.StringIO(), io.StringIO(), signal.getsignal(signal.SIGTERM)
    with (
        chdir(cwd),
        patch("sys.argv", ["stress-stack", *map(str, arguments)]),
        patch("typer.main.get_command", _built_once),
        redirect_stdout(out),
        redirect_stderr(err),
        pytest.raises(SystemExit) as ended,
    ):
        main()
    signal.signal(signal.SIGTERM, handler)
    ran = Ran(ended.value.code or 0, out.getvalue(), err.getvalue())
    assert ran.status == status, f"{ran.status}\n{ran.out}\n{ran.err}"
    return ran


def spec(**gate):
    return yaml.safe_dump({"version": 1, "gate": gate})


class GatedRepo(Repo):
    """It starts on the branch `change`, with nothing changed."""

    def __init__(self, root, files):
        super().__init__(root)
        with (self.root / ".git/config").open("a") as config:  # it costs a process a commit
            config.write("[maintenance]\nauto = false\n")
        self.commit("Start", files)
        self.git("switch", "--quiet", "--create", "change")

    def write(self, files):
        write(self.root, files)

    def on_main(self, files):
        """Move the base on, and the change with it."""
        self.git("switch", "--quiet", "main")
        self.commit("Move on", files)
        self.git("switch", "--quiet", "--force-create", "change")

    def cli(self, *arguments, status=0, cwd="."):
        return run(*arguments, cwd=self.root / cwd, status=status)

    def failures(self, *arguments, **options):
        """Of a gate that must fail: each detail, by kind and subject."""
        verdict = self.cli("gate", "--trust", "--json", *arguments, status=1, **options).json
        assert not verdict["passed"]
        return {(each["kind"], each["subject"]): each["detail"] for each in verdict["failures"]}

    def passes(self, *arguments, **options):
        return self.cli("gate", "--trust", "--json", *arguments, **options).json


class HostedRepo(GatedRepo):
    """With one commit on `change`, and a bare remote that the loopback `github` hosts."""

    def __init__(self, folder, github, monkeypatch):
        super().__init__(
            folder / "shop", {"stress.yaml": spec(protected=["tests"], verify=[]), "app.txt": ""}
        )
        self.github, github.remote = github, folder / "remote.git"
        self.git("init", "--quiet", "--bare", "--template=", github.remote)
        self.git("remote", "add", "origin", github.remote)
        self.git("push", "--quiet", "origin", "main")
        self.commit("Mend the app", {"app.txt": "new\n"})
        for name in (
            "GH_TOKEN",
            "GH_ENTERPRISE_TOKEN",
            "GITHUB_ENTERPRISE_TOKEN",
            "GITHUB_BASE_REF",
        ):
            monkeypatch.delenv(name, raising=False)
        for name, value in (github.variables | {"GITHUB_REPOSITORY": SLUG}).items():
            monkeypatch.setenv(name, value)
        # Loading the machine's certificates would be the slowest part of each request.
        monkeypatch.delenv("SSL_CERT_FILE", raising=False)
        monkeypatch.setenv("SSL_CERT_DIR", str(folder))

    def open(self, **options):
        loaded = load_spec(folder=self.root)
        return open_pull(loaded, self.root, run_gate(loaded), **options)

    def judge(self, status=0):
        for side in ("before", "after"):
            record_evidence(self.root, side, Spec(), text=side)
        self.cli("gate", "--pr", status=status)

    def on_remote(self, *arguments):
        return self.git("--git-dir", self.github.remote, *arguments).split()
