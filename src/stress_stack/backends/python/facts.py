"""The names of the facts that detection records for a Python project."""

from enum import StrEnum


class Kind(StrEnum):
    NAME = "name"
    LICENCE = "licence"
    PYTHON_REQUIRES = "python_requires"
    PYTHON_TESTED = "python_tested"
    BUILD_BACKEND = "build_backend"
    BUILD_REQUIREMENT = "build_requirement"
    NATIVE_CODE = "native_code"
    REQUIREMENT = "requirement"
    TEST_REQUIREMENT = "test_requirement"
    TEST_EXTRA = "test_extra"
    DECLARED = "declared"  # installed only if the tests turn out to need it
    UNINDEXED = "unindexed"  # it comes from a URL or a folder, so no index may stand in
    CONSTRAINT = "constraint"
    PIN = "pin"  # the version to prefer
    SYSTEM_PACKAGE = "system_package"
    TEST_OPTION = "test_option"
    TEST_VARIABLE = "test_variable"
    PROBLEM = "problem"
