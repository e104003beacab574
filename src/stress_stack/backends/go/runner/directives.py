"""Moved."""  # FORWARD

from .modules import directive as directive  # FORWARD
from .modules import directives as directives  # FORWARD
from .modules import used_folders as used_folders  # FORWARD
