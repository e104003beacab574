"""The names of the facts that detection finds."""

from enum import StrEnum


class Kind(StrEnum):
    MODULE = "module"
    GO_VERSION = "go_version"
    """The least that builds it."""
    TOOLCHAIN = "toolchain"
    """The release that it prefers."""
    WORKSPACE = "workspace"
    VENDORED = "vendored"
    CGO = "cgo"
    SYSTEM_PACKAGE = "system_package"
    TEST_OPTION = "test_option"
    PROBLEM = "problem"
