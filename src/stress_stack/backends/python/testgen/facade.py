"""The `TestWriter` protocol for Python. Every `plan` imports this, so the parts are loaded late."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.resources import files

from stress_stack.backends.linter import UnsupportedError
from stress_stack.backends.python import LANGUAGE
from stress_stack.backends.runner_files import MODULES, relocated
from stress_stack.backends.test_writer import DraftTest, FunctionUnderTest, Screening, WriterContext
from stress_stack.domain.files import Digest, Files

PACKAGE = "_testgen"


class PythonTestWriter:
    def tools(self) -> Files:
        modules = {
            f"{PACKAGE}/runner/{path.removeprefix(MODULES)}": text
            for path, text in LANGUAGE.runner.files().items()
            if path.startswith(MODULES)
        }
        modules |= {
            f"{PACKAGE}/scripts/{entry.name}": relocated(entry.read_bytes(), "..runner.")
            for entry in files("stress_stack.backends.python.scripts").iterdir()
            if entry.name.startswith("testgen_")
        }
        return {f"{PACKAGE}/__init__.py": b"", f"{PACKAGE}/scripts/__init__.py": b"", **modules}

    def screen(self, bench: WriterContext, targets: Sequence[FunctionUnderTest]) -> Screening:
        from stress_stack.backends.python.testgen.jobs import screen

        return screen(bench, targets)

    def draft(
        self, bench: WriterContext, targets: Sequence[FunctionUnderTest], inputs: Digest
    ) -> list[DraftTest]:
        from stress_stack.backends.python.testgen.drafting import draft

        with _reading_recorded_code():
            return draft(bench, targets, inputs)

    def write(self, bench: WriterContext, drafts: Sequence[DraftTest]) -> dict[str, bytes]:
        from stress_stack.backends.python.testgen.writing import write

        with _reading_recorded_code():
            return write(bench, drafts)


@contextmanager
def _reading_recorded_code() -> Iterator[None]:
    """Part of it comes from the project's own `repr`, on a Python that may be newer than ours."""
    try:
        yield
    except (SyntaxError, ValueError, RecursionError, OverflowError) as error:
        raise UnsupportedError(f"a recorded call can't be rewritten ({error}).") from error
