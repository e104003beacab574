"""Moved to `RunReport.overdue`."""  # FORWARD

from stress_stack.domain.testing import RunReport


def overdue(report: RunReport) -> set[str]:  # FORWARD
    return report.overdue
