# FORWARD: split into recipes.py and host_toolchains.py
# ruff: noqa
# fmt: off
from stress_stack.backends.recipes import DEBIAN_PACKAGE as DEBIAN_PACKAGE  # FORWARD
from stress_stack.backends.recipes import APT as APT  # FORWARD
from stress_stack.backends.recipes import _LACKING as _LACKING  # FORWARD
from stress_stack.backends.host_toolchains import host_toolchain as host_toolchain  # FORWARD
from stress_stack.backends.recipes import image_tools as image_tools  # FORWARD
