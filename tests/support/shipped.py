"""Shipped tasks for tests: the example's, and those of release 0.1.0."""

import tarfile
from pathlib import Path

from stress_stack.store.locks import hold
from support.example import build_example
from support.product import cli, shared_folder

RELEASED = Path(__file__).parents[1] / "released/89fd427.tar.xz"


def example_turn():
    """One at a time, so that each finds the verdicts of those before it in the shared store."""
    return hold(shared_folder() / "example.lock")


def example_output(scratch):
    """Run the example in `scratch`, and give its output folder. Only the first call is slow."""
    repo = build_example(scratch / "tallybook")
    with example_turn():
        cli("run", repo, "--output", scratch / "output", cwd=scratch)
    return scratch / "output"


def released_output(scratch):
    """The output folder that release 0.1.0 wrote, with two Python tasks. It needs no sandbox."""
    with tarfile.open(RELEASED) as archive:
        wanted = [member for member in archive if "shop/output/" in member.name]
        archive.extractall(scratch, wanted, filter="data")
    return scratch / "shop/output"
