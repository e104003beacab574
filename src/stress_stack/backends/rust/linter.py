"""Formats a Cargo project with rustfmt, and lints it with clippy."""

import json
import posixpath
import re
from collections.abc import Iterator, Sequence
from functools import partial

from stress_stack.backends.config_files import table
from stress_stack.backends.linter import (
    Checker,
    CommandLinter,
    Formatter,
    LintContext,
    LintFinding,
    LintTools,
)
from stress_stack.backends.rust.manifests import members, read_toml, workspace_of
from stress_stack.domain.files import is_under
from stress_stack.sandbox.process import ENVIRONMENT, TREE
from stress_stack.store.trees import Tree

# The repository's own lock file may be missing or out of date, so the environment's replaces it.
# That does no harm, since only changes to source files are kept.
_CLIPPY = f"""\
workspace=$(cargo locate-project --workspace --message-format plain)
cp {ENVIRONMENT}/Cargo.lock "${{workspace%/*}}"
CARGO_TARGET_DIR=/tmp/clippy CARGO_INCREMENTAL=0 CARGO_PROFILE_DEV_DEBUG=0 \\
  cargo clippy --workspace --no-deps --ignore-rust-version {{options}} -- --cap-lints warn
"""
_ALLOWED = "\n# Found when the repository was tidied, and not fixed.\n[lints.clippy]\n{}"


def linter() -> CommandLinter:
    return CommandLinter("rustfmt and clippy", _tools)


def _tools(tree: Tree, subject: LintContext) -> LintTools:
    workspace = workspace_of(tree, subject.layout.root).folder
    return LintTools(
        Formatter("rustfmt", "cargo fmt --version", "cargo fmt --all"),
        Checker(
            "clippy",
            "cargo clippy --version",
            _CLIPPY.replace("{options}", "--quiet --message-format=json"),
            partial(_findings, workspace),
            _CLIPPY.replace("{options}", "--fix --allow-no-vcs"),
            _suppress,
        ),
    )


def _suppress(
    tree: Tree, subject: LintContext, findings: Sequence[LintFinding]
) -> dict[str, bytes]:
    """A table of lints that a manifest has, or takes from its workspace, is left as it is."""
    packages = sorted(members(tree, subject.layout.root), key=lambda package: -len(package.folder))
    settings, left = {}, list(findings)
    for package in packages:
        own = [f for f in left if not package.folder or is_under(f.path, (package.folder,))]
        left = [finding for finding in left if finding not in own]
        rules = sorted({f.rule[8:] for f in own if re.fullmatch(r"clippy::\w+", f.rule)})
        before = tree[package.path()]
        after = before + _ALLOWED.format("".join(f'{rule} = "allow"\n' for rule in rules)).encode()
        is_free = not {"clippy", "workspace"} & table(package.content, "lints").keys()
        if rules and is_free and not read_toml(after)[1]:
            settings[package.path()] = after
    return settings


def _findings(workspace: str, output: str) -> Iterator[LintFinding]:
    for line in output.split("\n"):
        if line.startswith('{"reason":"compiler-message"'):
            said = json.loads(line)["message"]
            rule = (said["code"] or {}).get("code", said["level"])
            for span in [span for span in said["spans"] if span["is_primary"]][:1]:
                path = posixpath.join(TREE, workspace, span["file_name"])
                yield LintFinding(path, span["line_start"], rule, said["message"])
