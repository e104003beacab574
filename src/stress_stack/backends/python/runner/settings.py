"""Moved."""  # FORWARD

from .driver import python_variables as python_variables  # FORWARD
