"""The Python back end: uv, and pytest."""

from stress_stack.backends.language import Language, ModuleRules, Parts, TestRunner

LANGUAGE = Language(
    "python",
    suffixes=(".py",),
    manifests=("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "tox.ini"),
    runner=TestRunner(f"{__name__}.runner", records_calls=True),
    parts=Parts(
        build_tool=f"{__name__}.build:PythonPackaging",
        syntax=f"{__name__}.syntax.dialect:syntax",
        linter=f"{__name__}.linter:RuffLinter",
        fuzzer=f"{__name__}.fuzzer:AtherisFuzzer",
        test_writer=f"{__name__}.test_writer.writer:PythonTestWriter",
    ),
    modules=ModuleRules(
        fixture_files=("conftest.py",), test_frameworks=("pytest", "unittest", "hamcrest")
    ),
    pinned_tools=("uv",),
)
