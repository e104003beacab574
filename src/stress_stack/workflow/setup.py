"""`stress-stack setup`: finding verify commands that work, and recording them in the spec."""

import json
import os
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from stress_stack.agents.checkout import checkout_for
from stress_stack.agents.text_files import read_text
from stress_stack.backends.language import languages
from stress_stack.domain.errors import InputError
from stress_stack.domain.prose import listed
from stress_stack.spec import files
from stress_stack.spec.edit import edit_spec
from stress_stack.spec.loader import SPEC_NAME, LoadedSpec, file_layer, flag_layer, merge
from stress_stack.spec.trust import require_trust
from stress_stack.store.git import git
from stress_stack.store.worktrees import differences, snapshot
from stress_stack.workflow.caller import Say, silent
from stress_stack.workflow.merge_gate.protected_paths import covers, fixed_folder
from stress_stack.workflow.merge_gate.rules import VERIFY
from stress_stack.workflow.merge_gate.verdict import gate_folder
from stress_stack.workflow.shell import CommandRun, find_virtualenv, run_shell

_LINTER = re.compile(r" (lint|typecheck|ruff check|vet \S+)$")
_NO_TESTS = re.compile(r"no tests ran|no test specified|No tests were found|No test files found")
# Files that suggest a product surface, so that setup can ask how that surface is tested.
_SIGNS = {
    "browser": ("playwright.config.*", "cypress.config.*", "vite.config.*", "next.config.*"),
    "mobile": ("android", "ios", "*.xcodeproj", "pubspec.yaml", ".maestro"),
}
_TEST_FOLDER = re.compile(r"(?i)_*((unit|integration)[_-]?)?(tests?|specs?|testing)_*|e2e")
_PREFIX = re.compile(r"tests?[_-]|Test(?=[A-Z])")
_SUFFIX = re.compile(r"([._-](tests?|spec|unittest)|(?<=[a-z0-9])(Tests?|Spec))$")
_CODE = re.compile(
    r"\.(py|go|rs|[cm]?[jt]sx?|c|cc|cpp|cxx|java|kt|scala|rb|php|cs|swift|exs|dart|lua|sh|bats)"
)
# These frameworks find tests by file name. Any other new file could be a helper that changes how
# the tests run.
_BY_NAME = {".py": "test_*.py", ".go": "*_test.go"}


@dataclass(frozen=True)
class Setup:
    file: Path
    tried: tuple[CommandRun, ...]
    values: Mapping[str, object]
    """The values that were written, or with `dry_run` would be, by spec key."""
    notes: tuple[str, ...]
    ok: bool
    """Whether every named command works.

    If none was named, whether each detected tool's tests do.
    """


def set_up(
    loaded: LoadedSpec,
    *,
    about: str | None = None,
    surfaces: Mapping[str, str | None] | None = None,
    verify: Sequence[str] = (),
    protect: Sequence[str] = (),
    dry_run: bool = False,
    say: Say = silent,
) -> Setup:
    """Tries `verify`, or else the spec's commands, or else the usual ones.

    It never removes a command.
    """
    root, folder = checkout_for(loaded).root, loaded.folder
    # What a personal layer sets must not find its way into the shared file.
    shared = merge([file_layer("project", files.read(loaded.file))] if loaded.file else [])
    gate, product = shared.gate, shared.product
    values: dict[str, object] = {
        f"product.surfaces.{k}": v for k, v in (surfaces or {}).items() if v
    }
    if about := about or (None if product.about else _about(folder)):
        values["product.about"] = about
    rules: dict[str, object] = {}
    if protect:
        rules["gate.protected"] = list(dict.fromkeys((*gate.protected, *protect)))
    given = {**values, **rules, VERIFY: list(verify)}
    merge([flag_layer(key, value) for key, value in given.items()])
    if welcome := _new_tests(
        protect, gate.allow_additions, folder if folder.is_relative_to(root) else root
    ):
        rules["gate.allow_additions"] = [*gate.allow_additions, *welcome]
    if not verify:
        require_trust(
            replace(loaded, spec=shared, origins={VERIFY: "project"} if gate.verify else {}), VERIFY
        )
    named = verify or gate.verify
    commands = dict.fromkeys(named or _usual(folder, root))
    tried = [_try(c, n, loaded, root, say) for n, c in enumerate(commands, 1)]
    working = [ran.command for ran in tried if not ran.problem]
    broken = [ran.command for ran in tried if ran.problem] if named else _broken_tests(tried)
    ok = bool(working) and not broken
    notes = [] if working else ["No command works yet. Install what one needs, or use --verify."]
    if not (ok or gate.verify):
        # Half a gate would pass changes that the missing command is there to stop.
        mend = f" Mend {listed(map('`{}`'.format, broken))}, or use --verify." * bool(working)
        notes.append(f"No gate is recorded, since it would pass untested code.{mend}")
    else:
        values |= rules
        if working:
            values[VERIFY] = list(dict.fromkeys((*gate.verify, *working)))
        if working and not product.surfaces.code:
            values.setdefault(
                "product.surfaces.code", f"Run {listed(map('`{}`'.format, working), 9)}."
            )
    file = loaded.file or folder / SPEC_NAME
    for key, value in values.items() if not dry_run else ():
        notes += edit_spec(
            key,
            json.dumps(value, ensure_ascii=False) if isinstance(value, list) else str(value),
            file=file,
        ).notes
    if not (about or product.about):
        notes.append("Say what the product is with --about.")
    notes += [
        f"There seems to be a {name} surface. Say how it is tested with --{name}."
        for name, signs in _SIGNS.items()
        if not (getattr(product.surfaces, name) or f"product.surfaces.{name}" in values)
        and any(any(folder.glob(sign)) for sign in signs)
    ]
    return Setup(file, tuple(tried), values, tuple(notes), ok)


def _try(command: str, number: int, loaded: LoadedSpec, root: Path, say: Say) -> CommandRun:
    """Runs a command. One that changes files counts as broken, because it would fail the gate."""
    say(f"trying {command}")
    before, log = snapshot(root), gate_folder(root) / f"setup-{number}.log"
    ran = run_shell(command, loaded.folder, loaded.spec.gate.timeout, loaded.spec, log)
    paths = [each.path for each in differences(root, before, snapshot(root))]
    if paths and not ran.problem:
        return replace(ran, problem=f"changed files that git does not ignore: {listed(paths)}")
    return ran


def _broken_tests(tried: Sequence[CommandRun]) -> list[str]:
    """The test commands that failed.

    A failing linter does not count, nor does a framework that found no tests.
    """
    tests = [ran for ran in tried if not _LINTER.search(ran.command)]
    has_make = any(ran.command.startswith("make ") and not ran.problem for ran in tests)
    failed = [ran for ran in tests if ran.problem and not has_make]
    if any(not ran.problem for ran in tests):
        failed = [ran for ran in failed if not _NO_TESTS.search(ran.tail)]
    return [ran.command for ran in failed]


def _new_tests(protect: Sequence[str], allowed: Sequence[str], folder: Path) -> list[str]:
    """A fix has to bring a test, so protecting the tests must leave room for one."""
    if not protect or "**" in allowed:
        return []
    listing = git(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    paths = os.fsdecode(listing).split("\0")[:-1]
    wanted = dict.fromkeys(new for glob in protect for new in _additions_for(glob, paths))
    return [glob for glob in wanted if glob not in allowed]


def _usual(folder: Path, root: Path) -> Iterator[str]:
    """The commands to try: the project's make targets, or else each tool's usual command."""
    if targets := re.findall(r"(?m)^(lint|check|test) *:(?!=)", _text(folder / "Makefile")):
        yield from (f"make {target}" for target in targets)
        if set(targets) != {"lint"}:
            return
    found = find_virtualenv(folder, root)
    virtualenv = os.path.relpath(found, folder) if found else None
    for language in languages().values():
        yield from language.build_tool.check_commands(folder, virtualenv)


def _about(folder: Path) -> str | None:
    """What a manifest says, else the README's first paragraph of prose."""
    for name in ("pyproject.toml", "package.json", "Cargo.toml"):
        if found := re.search(
            r'(?m)^\s*"?description"?\s*[=:]\s*"([^"\\\n]+)"', _text(folder / name)
        ):
            return found[1]
    for readme in sorted(folder.glob("README*"))[:1]:
        paragraphs = (" ".join(part.split()) for part in _text(readme).split("\n\n"))
        prose = (p for p in paragraphs if p[:1].isalpha() and p.endswith(".") and p.isprintable())
        return next((p for p in prose if len(p) <= 500), None)
    return None


def _text(path: Path) -> str:
    with suppress(InputError):
        return "" if path.is_symlink() else read_text(path, strict=False)
    return ""


def _additions_for(glob: str, files: Sequence[str]) -> list[str]:
    """Globs for new files that are named like the tests under `glob`. `files` lists the project."""
    found = [wanted for path in files if covers(glob, path) for wanted in _like(glob, path)]
    folder = fixed_folder(glob)
    if not found and _TEST_FOLDER.fullmatch(posixpath.basename(folder)):
        # It has no test yet, so the project's languages say what one will be called.
        suffixes = (posixpath.splitext(path)[1] for path in files)
        names = (_BY_NAME.get(each, f"*{each}") for each in suffixes if _CODE.fullmatch(each))
        found = [f"{folder}/**/{name}" for name in names if _holds(glob, folder, name)]
    return sorted(set(found))


def _like(glob: str, path: str) -> Iterator[str]:
    folder, name = posixpath.split(path)
    stem, suffix = posixpath.splitext(name)
    if not _CODE.fullmatch(suffix):
        return
    parts, top = folder.split("/"), fixed_folder(glob)
    depths = [depth for depth, part in enumerate(parts, 1) if _TEST_FOLDER.fullmatch(part)]
    if start := _PREFIX.match(stem):
        pattern = f"{start[0]}*{suffix}"
    elif end := _SUFFIX.search(stem):
        pattern = f"*{end[0]}{suffix}"
    elif depths and suffix != ".go" and name != "conftest.py":
        pattern = _BY_NAME.get(suffix, f"*{suffix}")
        top = max(top, "/".join(parts[: depths[0]]), key=len)
    else:
        return
    if _holds(glob, folder, pattern):
        yield posixpath.join(top, "**", pattern)


def _holds(glob: str, folder: str, pattern: str) -> bool:
    """Whether a new file of that pattern would be protected there."""
    return covers(glob, posixpath.join(folder, pattern.replace("*", "new")))
