"""What keeps the user's own pytest out of the output folder."""

from collections.abc import Sequence

from stress_stack.domain.files import Files

_CONFTEST = '''\
"""Written by stress-stack: the tests in these folders are not part of your own suite."""

import os
import sys

collect_ignore = {folders!r}

# Loading this file put its folder on the import path, and took the name `conftest`.
_HERE = os.path.dirname(os.path.abspath(__file__))
if _HERE in sys.path[:1]:
    del sys.path[0]


def pytest_plugin_registered(plugin):
    if getattr(plugin, "__name__", "") == "conftest" and plugin.__file__ != __file__:
        sys.modules["conftest"] = plugin
'''


def exclusion_files(folders: Sequence[str]) -> Files:
    return {"conftest.py": _CONFTEST.format(folders=sorted(folders)).encode()}
