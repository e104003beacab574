"""The patches to Go's standard library with which tests are built. They move none of its lines.

Each package is patched whole or not at all. A release that a patch does not fit is used as it is:
without the `testing` patch, tests run under `go test -json`, and without the `time` patch, they
can't be tried at another date.
"""

from __future__ import annotations

import re
from pathlib import Path

DAYS_AHEAD = "TEST_RUNNER_DAYS_AHEAD"

# For each file, what is added after the first match of each pattern.
_HOOKS = {
    "testing/testing.go": {
        r"^func MainStart\(.*\{$": "runnerSuite(&tests, &fuzzTargets, &examples)",
        r"^func tRunner\(t \*T, fn .*\{$": "fn = runnerSubtest(t, fn)",
        r"^func \(t \*T\) Run\(.*\{$": "defer runnerResume(&t.common)",
        r"^\tif !ok \|\| shouldFailFast\(\) \{$": "runnerLeftOut(&t.common)",
        r"^func \(t \*T\) Parallel\(\) \{$": "defer runnerResume(&t.common)",
        r"^func \(t \*T\) report\(\) \{$": "runnerReport(&t.common)",
        r"^func \(c \*common\) Fail\(\) \{$": "runnerFail(c)",
        r"^func \(c \*common\) log\(s string\) \{$": "runnerLog(c, s)",
        r"^func \(m \*M\) Run\(.*\{$": "defer runnerOver()",
    },
    "testing/fuzz.go": {r"^func \(f \*F\) report\(\) \{$": "runnerReport(&f.common)"},
    "testing/example.go": {
        r"^func \(eg \*InternalExample\) processRunResult\(stdout .*\(passed bool\) \{$": (
            "defer runnerReportExample(eg, stdout, &passed)"
        )
    },
}
# Go asks the kernel for the time, so no library that is preloaded could move it.
_CALENDAR = {
    "time/time.go": {
        r"^package time$": '; import runnersyscall "syscall"',
        r"^func Now\(\) Time \{\n\tsec, nsec, mono := \w+\(\)$": "; sec += runnerShift",
        r"\Z": f"""
var runnerShift = func() int64 {{
	text, _ := runnersyscall.Getenv("{DAYS_AHEAD}")
	days, _ := atoi(text)
	return int64(days) * secondsPerDay
}}()
""",
    },
}
PATCHES = {"time": _CALENDAR, "testing": _HOOKS}
"""By package, each after those that it imports."""


def patch_package(package: str, goroot: Path, folder: Path) -> dict[str, str]:
    """Write its changed files to `folder`, and map the path of each in GOROOT to its copy.

    The map is empty if the patch does not fit.
    """
    replacements = {}
    for name, additions in PATCHES[package].items():
        original = goroot / "src" / name
        text = original.read_text(encoding="utf-8") if original.is_file() else ""
        for pattern, addition in additions.items():
            place = re.search(pattern, text, re.MULTILINE)
            if place is None:
                return {}
            text = text[: place.end()] + addition + text[place.end() :]
        copy = folder / original.name
        copy.write_text(text, encoding="utf-8")
        replacements[str(original)] = str(copy)
    if package == "testing":
        hooks = Path(str(__spec__.origin)).with_name("hooks.go")
        replacements[str(goroot / "src/testing/runner_hooks.go")] = str(hooks)
    return replacements
