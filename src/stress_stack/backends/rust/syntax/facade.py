"""The `Syntax` protocol for this language."""

from dataclasses import replace

from stress_stack.backends.rust.syntax.dialect import RUST
from stress_stack.backends.rust.syntax.graph.linker import RustLinker
from stress_stack.backends.rust.syntax.habits import HABITS
from stress_stack.syntax.facade import TreeSyntax


class RustSyntax(TreeSyntax):
    dialect = replace(RUST, habits=HABITS, linker=RustLinker)
