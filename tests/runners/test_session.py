"""How the kit that the other languages share times the programs that it runs."""

import subprocess
import sys

# The kit forks, so it gets a process without pytest's threads.
DRIVER = """
import sys
from stress_stack.runners.request import Request
from stress_stack.runners.results import Results
from stress_stack.runners.session import Session
from stress_stack.runners.workspace import Workspace

request = Request({"patience": 2})
results = Results(request, Workspace(sys.argv[1], request))
session = Session(results, sys.argv[1])
for program in sys.argv[2:]:
    print(session.run([sys.executable, "-c", program], patient=False).timed_out, end=" ")
print(results.longest_wait)
"""
WORKS = "import time\nwhile time.process_time() < 1: pass"
SPINS = "import time\nwhile time.process_time() < 20: pass"


def test_the_longest_wait_is_that_of_the_slowest_program_that_ended(tmp_path):
    command = [sys.executable, "-c", DRIVER, tmp_path, WORKS, SPINS, "pass"]
    *timed_out, longest = subprocess.check_output(command, text=True).split()
    assert timed_out == ["False", "True", "False"]
    assert 0.5 < float(longest) <= 2
