"""The back end for any test command that writes JUnit XML or TAP.

It serves a language that has no back end, and a project whose own back end can't run its tests.
Then it borrows what it can from that one: the layout, the toolchain, the lock and the syntax.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from pkgutil import resolve_name
from typing import TYPE_CHECKING, cast

from stress_stack.backends.language import Language, ModuleRules, Parts, TestRunner
from stress_stack.backends.other_languages import OtherLanguage

if TYPE_CHECKING:
    from stress_stack.backends.build_tool import BuildTool
    from stress_stack.syntax.protocol import Syntax

PROGRAM = "run-tests"
_RUNNER = TestRunner(
    f"{__name__}.runner", selects_tests=False, covers_each_test=False, times_each_test=False
)
_PARTS = Parts(f"{__name__}.build:CommandBuild", f"{__name__}.syntax:IndentedSyntax")


@dataclass(frozen=True)
class CommandLanguage(Language):
    base: Language | None = None
    """The language's own back end, if it has one."""

    @cached_property
    def build_tool(self) -> "BuildTool":
        return cast("BuildTool", resolve_name(self.parts.build_tool)(self))

    @cached_property
    def syntax(self) -> "Syntax":
        if self.base:
            return self.base.syntax
        return cast("Syntax", resolve_name(self.parts.syntax)(self.name, self.suffixes))

    @cached_property
    def plugins(self) -> tuple[str, ...]:
        return (__name__, *(self.base.plugins if self.base else ()))


def for_language(name: str, known: Language | OtherLanguage) -> Language:
    if isinstance(known, OtherLanguage):
        rules = ModuleRules(needs_import=False)
        return CommandLanguage(
            name,
            known.suffixes,
            known.manifests,
            _RUNNER,
            _PARTS,
            modules=rules,
            test_program=PROGRAM,
        )
    inherited = {field: getattr(known, field) for field in Language.__dataclass_fields__}
    same = CommandLanguage(**inherited, base=known)
    return replace(same, name=name, runner=_RUNNER, parts=_PARTS, test_program=PROGRAM)
