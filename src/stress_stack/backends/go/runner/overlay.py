"""The changes to the standard library with which tests are built. No line of it moves."""

from __future__ import annotations

import re
from pathlib import Path

DAYS_AHEAD = "KIT_DAYS_AHEAD"

# What is added to a file, each after the first match of a pattern.
_ADDITIONS = {
    "testing/testing.go": {
        r"^func MainStart\(.*\{$": "kitSuite(&tests, &fuzzTargets, &examples)",
        r"^func tRunner\(t \*T, fn .*\{$": "fn = kitSubtest(t, fn)",
        r"^func \(t \*T\) Run\(.*\{$": "defer kitResume(&t.common)",
        r"^\tif !ok \|\| shouldFailFast\(\) \{$": "kitLeftOut(&t.common)",
        r"^func \(t \*T\) Parallel\(\) \{$": "defer kitResume(&t.common)",
        r"^func \(t \*T\) report\(\) \{$": "kitReport(&t.common)",
        r"^func \(c \*common\) Fail\(\) \{$": "kitFail(c)",
        r"^func \(c \*common\) log\(s string\) \{$": "kitLog(c, s)",
        r"^func \(m \*M\) Run\(.*\{$": "defer kitOver()",
    },
    "testing/fuzz.go": {r"^func \(f \*F\) report\(\) \{$": "kitReport(&f.common)"},
    "testing/example.go": {
        r"^func \(eg \*InternalExample\) processRunResult\(stdout .*\(passed bool\) \{$": (
            "defer kitReportExample(eg, stdout, &passed)"
        )
    },
    # Go asks the kernel for the time, so no library that is preloaded could move it.
    "time/time.go": {
        r"^package time$": '; import kitsyscall "syscall"',
        r"^func Now\(\) Time \{\n\tsec, nsec, mono := \w+\(\)$": "; sec += kitShift",
        r"\Z": f"""
var kitShift = func() int64 {{
	text, _ := kitsyscall.Getenv("{DAYS_AHEAD}")
	days, _ := atoi(text)
	return int64(days) * secondsPerDay
}}()
""",
    },
}


class UnknownGoError(Exception):
    """This release's library is not laid out as the known ones are."""


def patched_library(goroot: Path, folder: Path) -> dict[str, str]:
    """Write the changed files to `folder`, and map the path of each in GOROOT to it."""
    hooks = Path(str(__spec__.origin)).with_name("hooks.go")
    replacements = {str(goroot / "src/testing/kit.go"): str(hooks)}
    for name, additions in _ADDITIONS.items():
        original = goroot / "src" / name
        text = original.read_text(encoding="utf-8")
        for pattern, addition in additions.items():
            place = re.search(pattern, text, re.MULTILINE)
            if place is None:
                raise UnknownGoError(f"this Go's {name} has nothing like {pattern}")
            text = text[: place.end()] + addition + text[place.end() :]
        copy = folder / original.name
        copy.write_text(text, encoding="utf-8")
        replacements[str(original)] = str(copy)
    return replacements
