"""The tests that a kit stopped because they outlasted their time."""

import re

from stress_stack.domain.testing import Outcome, RunReport

# A file that hangs while it loads has no test to blame, so only the kit's words tell of it.
_STOPPED = re.compile(r"it took over \d+ s|ran for too long|ran out of time|did not end in time")


def overdue(report: RunReport) -> set[str]:
    """Their ids, and the paths of files that were stopped as they loaded; "" is the runner."""
    files = {
        error.path
        for error in report.load_errors
        if error.timed_out or _STOPPED.search(error.message)
    }
    return report.having(Outcome.TIMED_OUT) | files
