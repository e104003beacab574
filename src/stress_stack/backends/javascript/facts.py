"""The names of the facts that only this back end detects."""

from enum import StrEnum


class NodeFact(StrEnum):
    NODE_REQUIRES = "node_requires"
    """A range that the project or its package manager insists on."""
    NODE_PREFERRED = "node_preferred"
    """A major version that a file such as .nvmrc pins."""
    NODE_OF_DEPENDENCIES = "node_of_dependencies"
    """The range that the locked releases of its direct dependencies need."""
    NODE_TESTED = "node_tested"
    """A major version that CI tests with."""
    PACKAGE_MANAGER = "package_manager"
    WORKSPACE = "workspace"
    RUNNER = "runner"
    UNSUPPORTED_RUNNER = "unsupported_runner"
    UNTESTED = "untested"
    """Why some of the tests are not run, as a sentence with no full stop."""
    LEFT_OUT = "left_out"
    """A development package that is installed only if the tests turn out to need it."""
    UNNEEDED_MEMBER = "unneeded_member"
    """A website or the like that no test uses. Its dependencies are not installed."""
