"""A CMake project's locked environment."""

from stress_stack.backends.cpp import LANGUAGE as CPP
from support.locked_project import LockedProject

PROGRAMS = ("gcc", "g++", "cmake", "ctest", "ninja")


class CMakeProject(LockedProject):
    def __init__(self, store, files):
        super().__init__(CPP, PROGRAMS, store, files)
