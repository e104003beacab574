"""Small git repositories and folders for tests."""

import os
import subprocess
import textwrap
from pathlib import Path


class Repo:
    """A git repository whose commits get the same ids in every run."""

    def __init__(self, root):
        self.root = Path(root)
        self.root.mkdir(parents=True, exist_ok=True)
        self._commits = 0
        self.git("init", "--quiet", "--initial-branch=main")

    def git(self, *arguments, date="2026-01-01"):
        who = {"NAME": "stress-stack tests", "EMAIL": "tests@stress-stack.invalid"}
        who["DATE"] = f"{date}T12:{self._commits:02}:00Z"
        roles = ("AUTHOR", "COMMITTER")
        env = os.environ | {f"GIT_{role}_{key}": who[key] for role in roles for key in who}
        command = ["git", "-C", self.root, *arguments]
        return subprocess.run(
            command, env=env, check=True, stdout=subprocess.PIPE, text=True
        ).stdout

    def commit(self, message, files=None, date="2026-01-01"):
        write(self.root, files or {})
        self._commits += 1
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", message, date=date)
        return self.git("rev-parse", "HEAD").strip()


def write(root, files):
    """Text is dedented, bytes are written as they are, and None deletes."""
    for name, content in files.items():
        path = Path(root, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            path.unlink()
        elif isinstance(content, bytes):
            path.write_bytes(content)
        else:
            path.write_text(textwrap.dedent(content).lstrip("\n"))
