"""Rust, as the stages see it."""

from stress_stack.languages.deferred import deferred
from stress_stack.languages.linting import Linter
from stress_stack.languages.protocol import InlineTests, Language, Syntax
from stress_stack.languages.rust.ecosystem.facade import RustEcosystem


def _syntax() -> Syntax:
    from stress_stack.languages.rust.syntax.facade import RustSyntax

    return RustSyntax()


def _linter() -> Linter:
    from stress_stack.languages.commands import CommandLinter
    from stress_stack.languages.rust.hygiene import tools

    return CommandLinter("rustfmt and clippy", tools)


def _inline() -> InlineTests:
    from stress_stack.languages.rust.inline import RustInlineTests

    return RustInlineTests()


RUST = Language(
    "rust",
    (".rs",),
    deferred(_syntax),
    RustEcosystem(),
    linter=deferred(_linter),
    manifests=("Cargo.toml",),
    inline=deferred(_inline),
    locks_each_commit=True,
    made_folders=("target/CACHEDIR.TAG",),
)
