"""C and C++, as the stages see them."""

from stress_stack.languages.cpp.ecosystem.costs import rebuild_costs
from stress_stack.languages.cpp.ecosystem.facade import CppEcosystem
from stress_stack.languages.cpp.kit.suffixes import SUFFIXES
from stress_stack.languages.deferred import deferred
from stress_stack.languages.linting import Linter
from stress_stack.languages.protocol import Language, Syntax


def _syntax() -> Syntax:
    from stress_stack.languages.cpp.syntax.facade import CppSyntax

    return CppSyntax()


def _linter() -> Linter:
    from stress_stack.languages.cpp.hygiene import LINTER

    return LINTER


CPP = Language(
    "cpp",
    SUFFIXES,
    deferred(_syntax),
    CppEcosystem(),
    private_name=r"_\w+|\w+_",
    linter=deferred(_linter),
    manifests=("CMakeLists.txt", "meson.build", "configure.ac"),
    rebuild_cost=rebuild_costs,
    made_folders=("*/CMakeCache.txt",),
)
