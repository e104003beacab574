"""The names of the facts that detection records."""

from enum import StrEnum

MANIFEST = "CMakeLists.txt"


class Kind(StrEnum):
    NAME = "name"
    CMAKE_REQUIRED = "cmake_required"
    STANDARD = "cxx_standard"
    PACKAGE = "package"  # as find_package or pkg-config names it
    SYSTEM_PACKAGE = "system_package"
    FETCHED = "fetched"
    SUBMODULE = "submodule"  # its folder, and the library that stands in for it
    TEST_OPTION = "test_option"
