"""An error shows the cause of a stack trace, and not its frames."""

import pytest

from stress_stack.domain.logs import cause_line, excerpt

NODE = (
    "node:internal/modules/cjs/loader:1031\n  throw err;\n  ^\n\n"
    "Error [ERR_UNKNOWN_BUILTIN_MODULE]: No such built-in module: node:sqlite\n"
    + "    at Module._load (node:internal/modules/cjs/loader:1031:13)\n" * 12
    + "  code: 'ERR_UNKNOWN_BUILTIN_MODULE'\n}\n\nNode.js v20.1.0\n"
)
JAVA = (
    "java.lang.IllegalStateException: Failed to load\n"
    + "\tat shop.Cart.load(Cart.java:10)\n" * 40
    + "Caused by: java.io.FileNotFoundException: prices.csv\n\t... 40 more\n"
)
PYTHON = (
    "Traceback (most recent call last):\n"
    + '  File "shop.py", line 3, in load\n    raise ValueError("x")\n    ^^^^^\n' * 20
    + "ModuleNotFoundError: No module named 'yaml'\n"
)
GO = "panic: no prices\n\ngoroutine 1 [running]:\n" + "shop.Load()\n\t/testbed/a.go:9 +0x1d\n" * 20
BUILD = "cart.c:3:1: error: unknown type name\n" + "make: Leaving directory\n" * 50


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        (NODE, "No such built-in module: node:sqlite"),
        (JAVA, "FileNotFoundException: prices.csv"),
        (PYTHON, "No module named 'yaml'"),
        (GO, "panic: no prices"),
        (BUILD, "error: unknown type name"),
    ],
)
def test_the_cause_is_kept(log, cause):
    shown = excerpt(log, 6)
    assert cause in shown and cause in cause_line(log)
    assert len(shown.splitlines()) <= 7
