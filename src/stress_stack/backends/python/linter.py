"""Format and lint Python with ruff, which runs on this machine, on a temporary copy of the tree."""

import json
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from posixpath import basename
from tempfile import TemporaryDirectory

from stress_stack.backends.linter import (
    LintContext,
    LintFinding,
    LintProposal,
    LintSettings,
    Revision,
    Shell,
    UnsupportedError,
)
from stress_stack.backends.python.ruff_settings import RuffSettings, Suppressions
from stress_stack.domain.errors import SandboxError
from stress_stack.domain.files import Files, Layout, Role
from stress_stack.store.trees import Tree

_SYNTAX_ERROR = "invalid-syntax"
_UNUSED_IMPORT = "F401"
# Ignoring a rule can make a `noqa` unused, which is a finding of its own.
_ROUNDS = 3
_UNREADABLE = (_SYNTAX_ERROR, "E902")
_FAILURE = re.compile(r"^error: Failed to \w+ (.+?)(?::cell \d+)?(?::\d+:\d+)?: ", re.MULTILINE)
# These outrank the repository's settings, which may ask for a cache elsewhere or for any fix.
_CHECK = ("check", "--no-cache", "--no-unsafe-fixes", "--no-fix-only", "--exit-zero")
_PATHS_PER_CALL = 500
_IMPORTS = ("import_statement", "import_from_statement")
_SCOPES = ("function_definition", "class_definition")
_GATHERING = re.compile(r"__init__|conftest|.*compat.*")


class RuffLinter:
    def tool(self) -> str:
        return f"ruff {version('ruff')}"

    def propose(
        self, tree: Tree, context: LintContext, shell: Shell, only: Collection[str] | None = None
    ) -> LintProposal:
        settings = RuffSettings(tree, context)
        untouched = {*settings.withheld, *settings.files()}
        originals = {path: tree[path] for path in only or tree if path not in untouched}
        with _ruff_copy(tree, settings) as copy:
            findings = tuple(found for found in copy.findings() if found.path in originals)
            faulty = {finding.path: originals[finding.path] for finding in findings}
            fixed = _fixed(copy, faulty, _Exports(tree, context.layout))
            copy.format()
            both = {path: copy.read(path) for path in originals}
            copy.write({path: originals[path] for path in fixed})
            copy.format()
            revisions = {}
            for path, original in originals.items():
                options = [Revision(copy.read(path), fixed=False, formatted=True)]
                if path in fixed:
                    options[:0] = [
                        Revision(both[path], fixed=True, formatted=both[path] != fixed[path]),
                        Revision(fixed[path], fixed=True, formatted=False),
                    ]
                distinct = {
                    option.content: option for option in options if option.content != original
                }
                if distinct:
                    revisions[path] = tuple(distinct.values())
        return LintProposal(findings, revisions, settings.left_alone)

    def seal(self, tree: Tree, context: LintContext, shell: Shell) -> LintSettings:
        """Suppressions go into the settings, where they can't change what the code does."""
        settings = RuffSettings(tree, context)
        untouched = {*settings.withheld, *settings.files()}
        originals = {path: tree[path] for path in tree if path not in untouched}
        rules: dict[str, set[str]] = defaultdict(set)
        excluded: set[str] = set()
        suppressed: list[LintFinding] = []
        with _ruff_copy(tree, settings) as copy:
            unformatted = _unformatted(copy, originals)
            suppressions = Suppressions(rules, excluded, unformatted)
            findings = copy.findings()
            for _ in range(_ROUNDS):
                known = set(suppressed)
                for finding in findings:
                    # A finding that comes back was not silenced by its per-file ignore.
                    if finding.rule in _UNREADABLE or finding in known:
                        excluded.add(finding.path)
                    else:
                        rules[finding.path].add(finding.rule)
                suppressed += [finding for finding in findings if finding not in known]
                copy.write(settings.files(suppressions))
                if not (findings := copy.findings()):
                    break
            refused = [
                LintFinding(path, 1, "format", "the formatter would change it, or can't read it")
                for path in _unformatted(copy, originals)
            ]
        return LintSettings(
            settings.files(suppressions),
            tuple(finding for finding in suppressed if finding not in findings),
            (*findings, *refused),
            unformatted,
        )


@dataclass(frozen=True)
class _RuffCopy:
    """A copy of the tree on disk, for ruff to work on."""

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
                entry["code"] or entry.get("name") or _SYNTAX_ERROR,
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
        """Format every file, and return ruff's complaints. One bad file does not stop the rest."""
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


class _Exports:
    """Tells whether a fix took away a name that other code may import from the module."""

    def __init__(self, files: Files, layout: Layout) -> None:
        self._layout = layout
        self._modules = {path: files[path] for path in files if path.endswith((".py", ".pyi"))}

    def loses_one(self, path: str, fixed: bytes) -> bool:
        if path not in self._modules:
            return False
        before, after = _imported(self._modules[path]), _imported(fixed)
        stem = basename(path).partition(".")[0]
        is_public = self._layout.role(path) is Role.SOURCE or path.endswith(".pyi")
        return any(
            _GATHERING.fullmatch(stem)
            or (is_public and before[name] not in sys.stdlib_module_names)
            or self._is_asked_for(stem, name)
            for name in before.keys() - after.keys()
        )

    def _is_asked_for(self, module: str, name: str) -> bool:
        stem, word = re.escape(module), re.escape(name)
        use = re.compile(
            rf"\b{stem}(\.{word}\b|\s+import\s*(\*|\([^)]*\b{word}\b|(.|\\\n)*\b{word}\b))".encode()
        )
        return any(module.encode() in text and use.search(text) for text in self._modules.values())


def _fixed(copy: _RuffCopy, originals: Files, exports: _Exports) -> dict[str, bytes]:
    """The files that ruff's fixes change.

    A file that would lose an export keeps its unused imports. If it would still lose one, it is not
    fixed at all.
    """
    pending = list(originals)
    for options in ((), (f"--unfixable={_UNUSED_IMPORT}",)):
        copy.fix(pending, *options)
        pending = [path for path in pending if exports.loses_one(path, copy.read(path))]
        copy.write({path: originals[path] for path in pending})
    contents = {path: copy.read(path) for path in originals}
    return {path: content for path, content in contents.items() if content != originals[path]}


def _unformatted(copy: _RuffCopy, originals: dict[str, bytes]) -> tuple[str, ...]:
    failed = {path for path in _FAILURE.findall(copy.format()) if path in originals}
    changed = {path: text for path, text in originals.items() if copy.read(path) != text}
    copy.write(changed)
    return tuple(sorted({*changed, *failed}))


@contextmanager
def _ruff_copy(tree: Tree, settings: RuffSettings) -> Iterator[_RuffCopy]:
    with TemporaryDirectory(prefix="stress-stack-ruff-") as folder:
        copy = _RuffCopy(Path(folder).resolve() / "repo")
        tree.edit(dict.fromkeys(settings.withheld)).edit(settings.files()).write_to(copy.root)
        yield copy


def _program() -> Path:
    from ruff.__main__ import find_ruff_bin  # type: ignore[import-untyped]

    return Path(find_ruff_bin())


def _imported(source: bytes) -> dict[str, str]:
    """Each name that an import binds in the module, with the top package that it comes from."""
    # `plan` loads the linter for its version, and should not wait for tree-sitter.
    from stress_stack.backends.python.grammar.parser import parse

    parsed = parse(source)
    found = {}
    pending = [parsed.root]
    while pending:
        node = pending.pop()
        if node.type in _IMPORTS:
            origin = node.child_by_field_name("module_name")
            for child in node.children_by_field_name("name"):
                words = parsed.raw(child).decode(errors="replace").split()
                package = parsed.raw(origin).decode(errors="replace") if origin else words[0]
                found[words[-1]] = package.partition(".")[0]
        elif node.type not in _SCOPES:
            pending += node.named_children
    return found
