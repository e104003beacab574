"""The `Syntax` protocol for this language."""

from dataclasses import replace

from stress_stack.languages.parsing.facade import TreeSyntax
from stress_stack.languages.rust.syntax.dialect import RUST
from stress_stack.languages.rust.syntax.graph.linker import RustLinker
from stress_stack.languages.rust.syntax.habits import HABITS


class RustSyntax(TreeSyntax):
    dialect = replace(RUST, habits=HABITS, linker=RustLinker)
