"""Running ruff on a throw-away copy of a tree."""

import json
import subprocess
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from stress_stack.backends.linter import LintFinding, UnsupportedError
from stress_stack.backends.python.hygiene.settings import Settings
from stress_stack.domain.errors import SandboxError
from stress_stack.store.trees import Tree

SYNTAX_ERROR = "invalid-syntax"
# These outrank the repository's settings, which may ask for a cache elsewhere or for any fix.
_CHECK = ("check", "--no-cache", "--no-unsafe-fixes", "--no-fix-only", "--exit-zero")
_PATHS_PER_CALL = 500


@dataclass(frozen=True)
class Scratch:
    root: Path

    def read(self, path: str) -> bytes:
        return (self.root / path).read_bytes()

    def write(self, files: Mapping[str, bytes]) -> None:
        for path, content in files.items():
            (self.root / path).write_bytes(content)

    def findings(self) -> tuple[LintFinding, ...]:
        output = self._ruff(*_CHECK, "--no-fix", "--output-format=json")
        found = [
            LintFinding(
                Path(entry["filename"]).relative_to(self.root).as_posix(),
                (entry["location"] or {}).get("row", 1),
                entry["code"] or entry.get("name") or SYNTAX_ERROR,
                entry["message"].replace(f"{self.root}/", ""),
            )
            for entry in json.loads(output or "[]")
        ]
        return tuple(sorted(found, key=lambda f: (f.path, f.line, f.rule, f.message)))

    def fix(self, paths: Collection[str], *options: str) -> None:
        named = [f"./{path}" for path in paths]
        for start in range(0, len(named), _PATHS_PER_CALL):
            self._ruff(*_CHECK, "--fix", *options, *named[start : start + _PATHS_PER_CALL])

    def format(self) -> str:
        """Returns its complaints. A file that it can't parse does not stop the others."""
        return self._run("format", "--no-cache").stderr.replace(f"{self.root}/", "")

    def _ruff(self, *arguments: str) -> str:
        done = self._run(*arguments)
        if done.returncode:
            lines = done.stderr.replace(f"{self.root}/", "").splitlines()
            causes = [line.strip() for line in lines if line.strip() and "warning" not in line]
            raise UnsupportedError(f"ruff refused the repository: {' '.join(causes)[:300]}")
        return done.stdout

    def _run(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        # No variable of the user's is passed on: RUFF_OUTPUT_FILE, for one, would write elsewhere.
        done = subprocess.run(
            [_program(), *arguments],
            cwd=self.root,
            env={"HOME": str(self.root.parent), "NO_COLOR": "1"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            check=False,
        )
        if done.returncode < 0:
            raise SandboxError(f"ruff was ended by signal {-done.returncode}.", "Run again.")
        return done


@contextmanager
def scratch_copy(tree: Tree, settings: Settings) -> Iterator[Scratch]:
    with TemporaryDirectory(prefix="stress-stack-ruff-") as folder:
        scratch = Scratch(Path(folder).resolve() / "repo")
        tree.edit(dict.fromkeys(settings.withheld)).edit(settings.files()).write_to(scratch.root)
        yield scratch


def _program() -> Path:
    from ruff.__main__ import find_ruff_bin  # type: ignore[import-untyped]

    return Path(find_ruff_bin())
