import sys
from textwrap import dedent

import pytest

from stress_stack.backends.build_tool import Fact, Project
from stress_stack.backends.python.build import PythonPackaging
from stress_stack.domain.errors import InputError, SetupError, SpecError
from stress_stack.domain.runner_protocol import LoadError, Outcome, RunReport, TestResult

BUILD_TOOL = PythonPackaging()
WORKFLOW = ".github/workflows/ci.yml"


def detect(files: dict[str, str | bytes], root: str | None = None) -> Project:
    content = {
        path: text if isinstance(text, bytes) else dedent(text).encode()
        for path, text in ({"pkg/__init__.py": ""} | files).items()
    }
    return BUILD_TOOL.detect(content, BUILD_TOOL.layout(content, root))


def test_standard_pyproject():
    project = detect({
        "pyproject.toml": """
            [project]
            name = "Pkg"
            license = "mit OR apache-2.0"
            dependencies = ["one>=1", "far @ https://user:secret@example.invalid/far.whl"]
            [project.optional-dependencies]
            fast = ["two"]
            docs = ["sphinx"]
            test = ["pkg[fast]", "three", "mypy"]
            [dependency-groups]
            dev = ["debugger"]
            base = ["four", {include-group = "tests"}]
            tests = [{include-group = "base"}]
            [tool.pytest.ini_options]
            addopts = "--cov=pkg -ra"
            """,
        "uv.lock": '[[package]]\nname = "One"\nversion = "1.5"\n',
    })  # fmt: skip
    assert Fact("requirement", "one>=1", "pyproject.toml") in project.facts
    assert Fact("pin", "one==1.5", "uv.lock") in project.facts
    assert project.values("test_requirement") == ["two", "three", "four", "pytest-cov"]
    assert {"sphinx", "mypy", "debugger"} <= set(project.values("declared"))
    assert project.values("licence") == ["MIT OR Apache-2.0"]
    assert project.values("unindexed") == ["far"]
    assert "secret" not in repr(project)


def test_poetry():
    project = detect({
        "pyproject.toml": """
            [tool.poetry]
            name = "pkg"
            [tool.poetry.dependencies]
            python = "~2.7 || ^3.9"
            one = "^0.2.3"
            two = {version = "~1.4", extras = ["x"], python = "<3.11"}
            three = {version = "*", optional = true}
            near = {path = "../near"}
            [tool.poetry.group.dev.dependencies]
            four = "2.1"
            black = "*"
            """
    })  # fmt: skip
    assert project.values("python_requires") == ["<4,>=3.9"]
    assert project.values("requirement") == [
        "one<0.3,>=0.2.3",
        'two[x]<1.5,>=1.4; python_version < "3.11"',
    ]
    assert project.values("test_requirement") == ["four==2.1"]
    assert project.values("unindexed") == ["near"]
    assert project.values("build_requirement") == ["poetry-core"]


def test_setup_py_is_read_and_not_run(tmp_path):
    project = detect({
        "setup.py": f"""
            open({str(tmp_path / "ran")!r}, "w")
            BASE = ["one"]
            extras = {{"test": BASE + ["two"], ":python_version<'3'": ["old"]}}
            options = dict(name="pkg", install_requires=BASE + computed())
            setuptools.setup(extras_require=extras, ext_modules=[], **options)
            """
    })  # fmt: skip
    assert not (tmp_path / "ran").exists()
    assert project.values("requirement") == ["one", 'old; python_version < "3"']
    assert project.values("test_requirement") == ["one", "two"]
    assert BUILD_TOOL.toolchain(project, None).image == "python:3.12"


@pytest.mark.parametrize(
    "files",
    [
        {"setup.cfg": "[options.extras_require]\ntesting =\n  one  # why"},
        {"pyproject.toml": "[tool.pdm.dev-dependencies]\ntest = ['one', '-e file:///x']"},
        {"pyproject.toml": "[tool.hatch.envs.hatch-test]\nextra-dependencies = ['one']"},
        {"pyproject.toml": "[tool.uv]\ndev-dependencies = ['one', 'ruff']"},
        {"pyproject.toml": "[tool.flit.metadata.requires-extra]\ntest = ['one']"},
        {"pyproject.toml": "[tool.tox.env_run_base]\ndeps = ['one']"},
        {"pyproject.toml": '[tool.tox]\nlegacy_tox_ini = """\n[testenv]\ndeps = one\n"""'},
        {"tox.ini": "[base]\ndeps=one\n[testenv]\ndeps={[base]deps}\n[testenv:docs]\ndeps=two"},
        {"tox.ini": "[testenv]\ndeps = -r{toxinidir}/ci/pins.txt", "ci/pins.txt": "one"},
        {"noxfile.py": "D=['one']\ndef test(s): s.install('.', *D)\ndef doc(s): s.install('b')"},
        {"Pipfile": "[dev-packages]\none = '*'"},
        {"requirements-dev.txt": "one\nsphinx-rtd-theme", "docs/requirements.txt": "two"},
        {"requirements/test.txt": "one", "requirements/dev.txt": "two"},
        {"tests/requirements.txt": "one\r\n".encode("utf-16")},
        {"test-requirements.txt": "one \\\r\n  --hash=sha256:00 # x\r\n".encode("utf-8-sig")},
        {".travis.yml": "install: pip install one\nscript: pytest"},
        {".gitlab-ci.yml": "unit:\n  script: [pip install one, python -m unittest]"},
    ],
    ids=" ".join,
)
def test_where_test_requirements_are_found(files):
    assert detect(files).values("test_requirement") == ["one"]


def test_requirements_files_refer_to_each_other():
    project = detect({
        "requirements.txt": "-r more/b.txt\n-c limits.txt\n-e git+https://x.invalid/y#egg=far\n"
        "--index-url https://user:secret@x.invalid/simple",
        "more/b.txt": "-r ../requirements.txt\none==1.0\n    # via -r b.in\n",
        "limits.txt": "two==2.0\nthree<3",
    })  # fmt: skip
    assert project.values("requirement") == ["one"]
    assert project.values("pin") == ["one==1.0", "two==2.0"]
    assert (project.values("constraint"), project.values("unindexed")) == (["three<3"], ["far"])
    assert "index" in project.values("problem")[0]
    assert "secret" not in repr(project)


def test_an_address_in_a_side_job_does_not_take_a_dependency_off_the_index():
    project = detect({
        "setup.py": "setup(install_requires=['one', 'two'])",
        "tox.ini": "[testenv:nightly]\ndeps = one @ https://x.invalid/main.zip",
        "docs/requirements.txt": "-e git+git@x.invalid:two.git#egg=two",
    })  # fmt: skip
    assert project.values("unindexed") == project.values("problem") == []


def test_tox_conditions():
    project = detect({
        "tox.ini": """
            [testenv]
            deps =
                py{311-312}: one
                django42: django<5
            setenv =
                DJANGO_SETTINGS_MODULE = tests.settings
                PYTHONPATH = elsewhere
            commands = pytest -m "not slow" --doctest-modules -x {posargs}
            """
    })  # fmt: skip
    marker = 'python_version == "3.11" or python_version == "3.12"'
    assert project.values("test_requirement") == [f"one; {marker}"]
    assert project.values("declared") == ["django<5"]
    assert project.values("test_variable") == ["DJANGO_SETTINGS_MODULE=tests.settings"]
    assert project.values("test_option") == ["-mnot slow"]


def test_github_workflow():
    project = detect({
        WORKFLOW: """
            jobs:
              test:
                strategy: {matrix: {python-version: [3.9, 3.10, pypy3.10]}}
                env: {TOKEN: abc, MPLBACKEND: agg}
                steps:
                  - run: sudo apt-get install -y libpq-dev '$(reboot)' && pip install -U pip one
                  - run: pip install two==${{ matrix.two }} "three>=3"
                  - {if: runner.os == 'Windows', run: pip install windows-only}
                  - run: |
                      python -m pytest -m "not a" --import-mode=importlib
                      pytest -m "not b" --import-mode importlib
              docs:
                steps: [{run: apt-get install pandoc && pip install four && pytest docs}]
            """
    })  # fmt: skip
    assert project.values("python_tested") == ["3.9", "3.10"]
    assert project.values("system_package") == ["libpq-dev"]
    assert project.values("test_requirement") == ["one", "three>=3"]
    assert project.values("test_option") == ["--import-mode=importlib"]
    assert project.values("test_variable") == ["MPLBACKEND=agg"]
    assert "four" in project.values("declared")


@pytest.mark.parametrize(
    "path", ["pyproject.toml", "setup.py", "setup.cfg", "noxfile.py", "Pipfile.lock", WORKFLOW]
)
@pytest.mark.parametrize("content", [b"{[ = \n\t:", b"\xff\x00("])
def test_a_malformed_file_is_a_fact(path, content):
    problem = Fact("problem", f"{path} can't be parsed, and was ignored", path)
    assert problem in detect({path: content}).facts


def test_values_of_the_wrong_type_are_ignored():
    text = "project = 3\ndependency-groups = {test = 1}\n[tool]\npoetry = []\npytest = 'x'"
    project = detect({"pyproject.toml": text, WORKFLOW: "jobs: {a: [], b: {steps: x}}"})
    assert (project.name, project.values("test_requirement")) == ("pkg", [])


def test_unrelated_commits_leave_the_facts_alone():
    files = {"pyproject.toml": "[project]\nname='pkg'\nversion='1'\ndependencies=['one']"}
    later = {"pyproject.toml": "# Hello\n" + files["pyproject.toml"].replace("'1'", "'2'")}
    assert detect(files) == detect(later | {"pkg/new.py": "x = 1", "README.md": "Hi"})


@pytest.mark.parametrize(
    ("text", "licence"),
    [
        ("Copyright\n\nPermission is hereby granted, free of\ncharge, to any person", "MIT"),
        ("   Apache License\n   Version 2.0, January 2004", "Apache-2.0"),
        (
            "Redistribution and use in source and binary forms ... endorse or promote",
            "BSD-3-Clause",
        ),
        ("All rights reserved.", "Ours"),
    ],
)
def test_licence(text, licence):
    files = {"LICENSE.txt": text, "setup.py": "setup(license='Ours')"}
    assert detect(files).values("licence") == [licence]


def test_a_project_folder_that_is_not_there():
    with pytest.raises(InputError, match=r"target\.project"):
        detect({}, root="nowhere")


@pytest.mark.parametrize(
    ("files", "version"),
    [
        ({}, "3.12"),
        ({"setup.py": "setup(python_requires='>=3.7')"}, "3.12"),
        ({"setup.py": "setup(python_requires='>=3.13.2')"}, "3.13"),
        ({"setup.py": "setup(python_requires='>=3.6,<3.11')"}, "3.10"),
        ({".python-version": "3.13.1"}, "3.13"),
        ({"pkg/old.py": "import imp"}, "3.11"),
    ],
)
def test_the_python_that_suits(files, version):
    assert BUILD_TOOL.toolchain(detect(files), None).image == f"python:{version}-slim"


def test_toolchain_failures_name_the_key():
    key = r"stages\.deps\.toolchain"
    with pytest.raises(InputError, match=key):
        BUILD_TOOL.toolchain(detect({"setup.py": "setup(python_requires='<3')"}), None)
    with pytest.raises(SpecError, match=key):
        BUILD_TOOL.toolchain(None, "3.12; true")
    with pytest.raises(SetupError, match=key):
        BUILD_TOOL.toolchain(None, "3.99").find_on_host()


def test_the_host_python_has_its_packages_masked():
    host = BUILD_TOOL.toolchain(None, "3.{}.{}".format(*sys.version_info[1:3])).find_on_host()
    assert any(path.name.endswith("-packages") for path in host.masks)
    assert all(path.is_relative_to(host.binds[0]) for _, path in host.programs)
    assert "/" not in host.fingerprint


def test_missing_gives_only_what_the_repository_declares():
    declared = "PyYAML>=5\npython-dateutil==2.0\nnumpy<2; python_version<'3'\npytest-mock\nunused"
    project = detect({"docs/requirements.txt": declared})
    lacks = "ModuleNotFoundError: No module named "
    report = RunReport(
        load_errors=tuple(
            LoadError("a.py", lacks + repr(name)) for name in ("yaml", "dateutil.tz", "stranger")
        ),
        results=(
            TestResult("a", Outcome.SKIPPED, "a.py", message="could not import 'numpy': gone"),
            TestResult("b", Outcome.ERRORED, "a.py", message="fixture 'mocker' not found"),
        ),
    )
    expected = ("PyYAML>=5", "numpy<2", "pytest-mock", "python-dateutil")
    assert BUILD_TOOL.missing(project, report) == expected
