"""From what a test run lacked to the packages that would supply it."""

import re

from stress_stack.backends.build_tool import Project
from stress_stack.backends.javascript.facts import Kind
from stress_stack.domain.testing import RunReport

_LACKING = re.compile(
    r"""(?:Cannot find (?:module|package)|resolve import|load url) ['"]?([@\w./-]+)"""
)
# Node reads jest.config.ts by itself only since 22.18.
_NEEDS_LOADER = "'ts-node' is required"


def missing_packages(project: Project, report: RunReport) -> tuple[str, ...]:
    messages = [error.message for error in report.load_errors]
    text = "\n".join([*messages, *(result.message for result in report.results)])
    lacking = [f"{name}/" for name in _LACKING.findall(text)]
    found = {"ts-node@10"} if _NEEDS_LOADER in text else set()
    for entry in project.values(Kind.LEFT_OUT):
        name = entry[: entry.index("@", 1)]
        if any(module.startswith(f"{name}/") for module in lacking):
            found.add(entry)
    return tuple(sorted(found))
