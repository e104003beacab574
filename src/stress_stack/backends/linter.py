"""The interface of a language's formatter and linter, for the hygiene stage.

Most back ends need only give their shell commands to `CommandLinter`, which runs them in the
sandbox.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from stress_stack.backends.build_tool import Project
from stress_stack.domain.errors import StressStackError
from stress_stack.domain.files import Layout, Role, is_under
from stress_stack.domain.text import decode
from stress_stack.sandbox.process import OUTPUTS, TREE
from stress_stack.store.trees import Tree

type Shell = Callable[[Tree, str, Sequence[str], Mapping[str, str]], Tree]
"""Runs a script on a tree in its sandbox, with arguments and variables, and gives the outputs."""
_GENERATED = (b"@generated", b"DO NOT EDIT")
_HEAD = 600
# A tool's exit status does not tell findings from failure, so a separate probe command shows
# whether the tool works.
_FRAME = f"""\
probe() {{ (cd "$ROOT" && sh -c "$2") > {OUTPUTS}/$1.probe 2>&1 || touch {OUTPUTS}/$1.missing; }}
use() {{
  tool=$1 command=$2; shift 2
  [ -e {OUTPUTS}/$tool.missing ] || (cd "$ROOT" && sh -c "$command" sh "$@") < /dev/null
}}
keep() {{
  to={OUTPUTS}/$1; shift
  mkdir $to && (cd "$ROOT" && cp --parents -- "$@" $to)
}}
probe formatter "$FORMATTER_PROBE"
probe checker "$CHECKER_PROBE"
use checker "$CHECK" "$@" > {OUTPUTS}/findings 2>&1
"""
_PROPOSE = f"""\
keep original "$@"
use formatter "$FORMAT" "$@"; keep formatted "$@"
if [ -n "$FIX" ] && [ -s {OUTPUTS}/findings ]; then
  cp -R {OUTPUTS}/original/. "$ROOT"
  use checker "$FIX" "$@"; keep fixed "$@"
  use formatter "$FORMAT" "$@"; keep both "$@"
fi
"""
_SEAL = """\
use formatter "$FORMAT" "$@"; keep formatted "$@"
"""


class UnsupportedError(StressStackError):
    """An optional stage can't work on this repository. The run goes on without it."""


@dataclass(frozen=True)
class LintContext:
    """What a linter knows about a tree, besides its files."""

    layout: Layout
    project: Project
    toolchain_version: str


@dataclass(frozen=True)
class LintFinding:
    path: str
    line: int
    rule: str
    message: str


@dataclass(frozen=True)
class Revision:
    """One new version of a file, with the linter's fixes, the formatter's changes, or both."""

    content: bytes
    fixed: bool
    formatted: bool


@dataclass(frozen=True)
class LintProposal:
    findings: tuple[LintFinding, ...]
    """What the linter finds in the tree before any change."""
    revisions: dict[str, tuple[Revision, ...]]
    """For each file that would change: the whole change first, then smaller ones to fall back on.
    """
    left_alone: tuple[str, ...]
    """Files and folders that are not the project's own code."""
    notes: tuple[str, ...] = ()
    """What the user should be told, such as that a tool is missing."""


@dataclass(frozen=True)
class LintSettings:
    settings: dict[str, bytes]
    """The settings files with which the tools' plain commands accept the tree. None is code."""
    suppressed: tuple[LintFinding, ...]
    remaining: tuple[LintFinding, ...]
    """What the plain commands still report."""
    unformatted: tuple[str, ...]
    """The files that the settings keep from the formatter."""


class Linter(Protocol):
    """A linter edits only a copy of the tree, and runs the tree's code only through `shell`.

    It raises UnsupportedError if it can't follow the repository's settings.
    """

    def tool(self) -> str:
        """The tool's name and version, for the report and for cache keys."""

    def propose(
        self, tree: Tree, context: LintContext, shell: Shell, only: Collection[str] | None = None
    ) -> LintProposal:
        """Safe fixes and formatting, by the repository's own settings. No public name is lost."""

    def seal(self, tree: Tree, context: LintContext, shell: Shell) -> LintSettings:
        """Write settings that suppress, visibly and file by file, whatever is still found."""


@dataclass(frozen=True)
class Formatter:
    """Commands for `sh`, run in the project's folder with its files as "$@", such as `./a/b.c`."""

    name: str
    probe: str
    """Exits with 0 if the tool can work here."""
    write: str


@dataclass(frozen=True)
class Checker:
    """A linter's commands, which are run as a `Formatter`'s are."""

    name: str
    probe: str
    check: str
    parse: Callable[[str], Iterable[LintFinding]]
    """Reads all that `check` printed. Paths are absolute, or from the project's folder."""
    fix: str = ""
    """Makes the safe fixes, if the tool has any."""
    suppress: Callable[[Tree, LintContext, Sequence[LintFinding]], dict[str, bytes]] | None = None
    """Writes settings with which `check` accepts these findings. Without it, they remain."""


@dataclass(frozen=True)
class LintTools:
    formatter: Formatter
    checker: Checker


@dataclass(frozen=True)
class CommandLinter:
    """A `Linter` made of a language's own commands."""

    name: str
    """Such as "gofmt and go vet"."""
    tools: Callable[[Tree, LintContext], LintTools]
    """Chooses the commands by the repository's own settings. It may raise UnsupportedError."""

    def tool(self) -> str:
        return self.name

    def propose(
        self, tree: Tree, context: LintContext, shell: Shell, only: Collection[str] | None = None
    ) -> LintProposal:
        own, left_alone = _scope(tree, context)
        paths = [path for path in own if only is None or path in only]
        run = _LintRun(self.tools(tree, context), tree, context, shell, paths, _PROPOSE)
        revisions = {path: found for path in paths if (found := run.revisions(path))}
        return LintProposal(run.findings(), revisions, left_alone, run.notes())

    def seal(self, tree: Tree, context: LintContext, shell: Shell) -> LintSettings:
        tools, (paths, _) = self.tools(tree, context), _scope(tree, context)
        run = _LintRun(tools, tree, context, shell, paths, _SEAL)
        found = remaining = run.findings()
        suppress = tools.checker.suppress
        settings = suppress(tree, context, found) if found and suppress else {}
        if settings:
            sealed = tree.edit(settings)
            again = _LintRun(self.tools(sealed, context), sealed, context, shell, paths, "")
            remaining = again.findings()
        unformatted = tuple(path for path in paths if run.kept("formatted", path) != tree[path])
        suppressed = tuple(finding for finding in found if finding not in remaining)
        return LintSettings(settings, suppressed, remaining, unformatted)


class _LintRun:
    """One run of the tools in the sandbox, with each file as it was after each of them."""

    def __init__(
        self,
        tools: LintTools,
        tree: Tree,
        context: LintContext,
        shell: Shell,
        paths: Sequence[str],
        script: str,
    ) -> None:
        if not paths:
            raise UnsupportedError("the project has no code of its own.")
        self._tools, self._tree, self._paths = tools, tree, frozenset(paths)
        self._root = f"{context.layout.root}/".lstrip("/")
        variables = {
            "ROOT": f"{TREE}/{self._root}",
            "FORMATTER_PROBE": tools.formatter.probe,
            "FORMAT": tools.formatter.write,
            "CHECKER_PROBE": tools.checker.probe,
            "CHECK": tools.checker.check,
            "FIX": tools.checker.fix,
        }
        arguments = [f"./{path.removeprefix(self._root)}" for path in paths]
        self._outputs = shell(tree, _FRAME + script, arguments, variables)
        if len(self.notes()) == len(vars(tools)):
            raise UnsupportedError(" ".join(self.notes()))

    def notes(self) -> tuple[str, ...]:
        notes = []
        for part, tool in vars(self._tools).items():
            if f"{part}.missing" in self._outputs:
                said = decode(self._outputs[f"{part}.probe"]).strip()
                why = f" ({said.splitlines()[-1][:200]})" if said else ""
                notes.append(f"{tool.name} can't run here{why}, so hygiene went without it.")
        return tuple(notes)

    def findings(self) -> tuple[LintFinding, ...]:
        if "checker.missing" in self._outputs:
            return ()
        found = set()
        for each in self._tools.checker.parse(decode(self._outputs["findings"])):
            inside = self._root + each.path.removeprefix("./")
            path = each.path.removeprefix(f"{TREE}/") if each.path.startswith("/") else inside
            if path in self._paths:
                found.add((path, each.line, each.rule, each.message))
        return tuple(LintFinding(*fields) for fields in sorted(found))

    def kept(self, stage: str, path: str) -> bytes:
        return self._outputs.get(f"{stage}/{path.removeprefix(self._root)}", self._tree[path])

    def revisions(self, path: str) -> tuple[Revision, ...]:
        original = self._tree[path]
        formatted, fixed, both = (self.kept(s, path) for s in ("formatted", "fixed", "both"))
        choices = [Revision(formatted, fixed=False, formatted=True)]
        if fixed != original:
            choices.insert(0, Revision(both, fixed=True, formatted=both != fixed))
            choices.append(Revision(fixed, fixed=True, formatted=False))
        distinct = {choice.content: choice for choice in choices if choice.content != original}
        return tuple(distinct.values())


def _scope(tree: Tree, context: LintContext) -> tuple[list[str], tuple[str, ...]]:
    """The project's own code and tests, and what is left alone."""
    layout = context.layout
    code = [
        path
        for path in tree
        if path.endswith(layout.source_suffixes)
        and (not layout.root or is_under(path, (layout.root,)))
        and layout.role(path) in (Role.SOURCE, Role.TEST)
        and not is_under(path, layout.aside)
    ]
    others = {
        path
        for path in code
        if any(mark in tree[path][:_HEAD] for mark in _GENERATED)
        or not {"testdata", "fixtures", "__fixtures__"}.isdisjoint(path.split("/"))
    }
    return [path for path in code if path not in others], tuple(sorted({*others, *layout.aside}))
