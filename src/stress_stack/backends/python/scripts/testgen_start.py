"""Start a testgen job with the tree, variables and services that the test runner gives to tests."""

from __future__ import annotations

import subprocess
import sys
from pathlib import Path
from tempfile import mkdtemp

from stress_stack.runners.request import read_request
from stress_stack.runners.services import start_services
from stress_stack.runners.workspace import TREE, Workspace

from ..runner.driver import python_variables

TOOLS = Path(__file__).parents[2]
# The tree is taken off the import path before anything that it could stand in for is imported.
_ENTER = """
import sys
sys.path[0] = {tools!r}
from {package}.runner.search_path import SearchPath
search_path = SearchPath({tree!r})
from {package}.scripts.testgen_{job} import main
main(search_path)
"""


def main(job: str) -> int:
    request = read_request(str(TOOLS / "request.json"))
    Workspace(TREE, request)
    scratch, folder = mkdtemp(), str(Path(TREE, request.folder))
    environment = python_variables(request, folder, scratch)
    if failure := start_services(request, folder, environment, scratch):
        print(failure)
        return 1
    package = __name__.partition(".")[0]
    code = _ENTER.format(tools=str(TOOLS), package=package, tree=TREE, job=job)
    argv = [sys.executable, "-c", code]
    return subprocess.call(argv, cwd=folder, env=environment, stdin=subprocess.DEVNULL)
