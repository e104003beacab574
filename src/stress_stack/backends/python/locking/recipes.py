# FORWARD to stress_stack.backends.python.lock.recipes
# ruff: noqa
# fmt: off
from stress_stack.backends.python.lock.recipes import PYTHON as PYTHON  # FORWARD
from stress_stack.backends.python.lock.recipes import LOCK as LOCK  # FORWARD
from stress_stack.backends.python.lock.recipes import _IMAGE_MARK as _IMAGE_MARK  # FORWARD
from stress_stack.backends.python.lock.recipes import UV_SETTINGS as UV_SETTINGS  # FORWARD
from stress_stack.backends.python.lock.recipes import _INSTALL as _INSTALL  # FORWARD
from stress_stack.backends.python.lock.recipes import _FINISH_INSTALL as _FINISH_INSTALL  # FORWARD
from stress_stack.backends.python.lock.recipes import _TOOLS as _TOOLS  # FORWARD
from stress_stack.backends.python.lock.recipes import _COMPILERS as _COMPILERS  # FORWARD
from stress_stack.backends.python.lock.recipes import SystemNeeds as SystemNeeds  # FORWARD
from stress_stack.backends.python.lock.recipes import _script as _script  # FORWARD
from stress_stack.backends.python.lock.recipes import _working_recipe as _working_recipe  # FORWARD
from stress_stack.backends.python.lock.recipes import shipped_recipe as shipped_recipe  # FORWARD
from stress_stack.backends.python.lock.recipes import _tools as _tools  # FORWARD
