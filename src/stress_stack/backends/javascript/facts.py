"""The names of the facts that detection records for a JavaScript or TypeScript project."""

from enum import StrEnum


class Kind(StrEnum):
    NAME = "name"
    LICENCE = "licence"
    NODE_REQUIRES = "node_requires"
    NODE_PREFERRED = "node_preferred"
    PACKAGE_MANAGER = "package_manager"
    WORKSPACE = "workspace"
    RUNNER = "runner"
    UNSUPPORTED_RUNNER = "unsupported_runner"
    LEFT_OUT = "left_out"  # installed only if the tests turn out to need it
    TEST_VARIABLE = "test_variable"
    PROBLEM = "problem"
