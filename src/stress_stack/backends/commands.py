"""A `Linter` made of a language's own commands, which run in the sandbox."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass

from stress_stack.backends.linting import (
    Finding,
    Proposal,
    Revision,
    Sealed,
    Shell,
    Subject,
    UnsupportedError,
)
from stress_stack.domain.files import Role, is_under
from stress_stack.sandbox.process import OUTPUTS, TREE
from stress_stack.store.trees import Tree

_GENERATED = (b"@generated", b"DO NOT EDIT")
_HEAD = 600
# A tool's exit status can't tell findings from failure, so each says by its probe whether it works.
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


@dataclass(frozen=True)
class Formatter:
    """Each command is for `sh`, in the project's folder, with its files as "$@" (`./a/b.c`)."""

    name: str
    probe: str
    """Exits with 0 if the tool can work here."""
    write: str


@dataclass(frozen=True)
class Checker:
    """Its commands are run as a formatter's are."""

    name: str
    probe: str
    check: str
    parse: Callable[[str], Iterable[Finding]]
    """Of all that `check` printed. Paths are absolute, or from the project's folder."""
    fix: str = ""
    """Makes the safe fixes, if the tool has any."""
    suppress: Callable[[Tree, Subject, Sequence[Finding]], dict[str, bytes]] | None = None
    """Settings with which `check` accepts these. Without it, they are reported as remaining."""


@dataclass(frozen=True)
class Tools:
    formatter: Formatter
    checker: Checker


@dataclass(frozen=True)
class CommandLinter:
    name: str
    """Such as "gofmt and go vet"."""
    tools: Callable[[Tree, Subject], Tools]
    """Those for this repository, by its own settings. It may raise UnsupportedError."""

    def tool(self) -> str:
        return self.name

    def propose(
        self, tree: Tree, subject: Subject, shell: Shell, only: Collection[str] | None = None
    ) -> Proposal:
        own, left_alone = _scope(tree, subject)
        paths = [path for path in own if only is None or path in only]
        run = _Run(self.tools(tree, subject), tree, subject, shell, paths, _PROPOSE)
        revisions = {path: found for path in paths if (found := run.revisions(path))}
        return Proposal(run.findings(), revisions, left_alone, run.notes())

    def seal(self, tree: Tree, subject: Subject, shell: Shell) -> Sealed:
        tools, (paths, _) = self.tools(tree, subject), _scope(tree, subject)
        run = _Run(tools, tree, subject, shell, paths, _SEAL)
        found = remaining = run.findings()
        suppress = tools.checker.suppress
        settings = suppress(tree, subject, found) if found and suppress else {}
        if settings:
            sealed = tree.edit(settings)
            again = _Run(self.tools(sealed, subject), sealed, subject, shell, paths, "")
            remaining = again.findings()
        unformatted = tuple(path for path in paths if run.kept("formatted", path) != tree[path])
        suppressed = tuple(finding for finding in found if finding not in remaining)
        return Sealed(settings, suppressed, remaining, unformatted)


class _Run:
    def __init__(
        self,
        tools: Tools,
        tree: Tree,
        subject: Subject,
        shell: Shell,
        paths: Sequence[str],
        script: str,
    ) -> None:
        if not paths:
            raise UnsupportedError("the project has no code of its own.")
        self._tools, self._tree, self._paths = tools, tree, frozenset(paths)
        self._root = f"{subject.layout.root}/".lstrip("/")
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
                said = self._outputs[f"{part}.probe"].decode(errors="replace").strip()
                why = f" ({said.splitlines()[-1][:200]})" if said else ""
                notes.append(f"{tool.name} can't run here{why}, so hygiene went without it.")
        return tuple(notes)

    def findings(self) -> tuple[Finding, ...]:
        if "checker.missing" in self._outputs:
            return ()
        found = set()
        for each in self._tools.checker.parse(self._outputs["findings"].decode(errors="replace")):
            inside = self._root + each.path.removeprefix("./")
            path = each.path.removeprefix(f"{TREE}/") if each.path.startswith("/") else inside
            if path in self._paths:
                found.add((path, each.line, each.rule, each.message))
        return tuple(Finding(*fields) for fields in sorted(found))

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


def _scope(tree: Tree, subject: Subject) -> tuple[list[str], tuple[str, ...]]:
    """The project's own code and tests, and what is left alone."""
    layout = subject.layout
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
