"""What is detected in applications and workspaces, and in the jobs that test them."""

from dataclasses import replace
from textwrap import dedent

import pytest

from stress_stack.backends.build_tool import Project
from stress_stack.backends.python.build import PythonPackaging
from stress_stack.domain.files import Layout, Role
from stress_stack.domain.runner_protocol import Outcome, RunReport, TestResult

BUILD_TOOL = PythonPackaging()
TEST = "def test_it():\n    assert True\n"
MANAGE = """
    import os
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")
    from django.core.management import execute_from_command_line
    """
SITE = {"shop/__init__.py": "", "shop/tests.py": TEST, "requirements.txt": "Django"}
EXTRAS = """
    [project]
    name = "pkg"
    dependencies = ["frame>=1"]
    optional-dependencies = {words = ["one"], docs = ["paper"], gpu = ["huge"]}
    [dependency-groups]
    test = []
    dev = ["tool"]
    more = ["one"]
    """


def survey(files: dict[str, str], root: str | None = None) -> tuple[Layout, Project]:
    content = {path: dedent(text).encode() for path, text in files.items()}
    layout = BUILD_TOOL.layout(content, root)
    # The search for assertion helpers adds such paths, which need not exist.
    layout = replace(layout, runner_paths=(*layout.runner_paths, "helpers/gone"))
    return layout, BUILD_TOOL.detect(content, layout)


def variables(files: dict[str, str]) -> dict[str, str]:
    return dict(entry.split("=", 1) for entry in survey(files)[1].values("test_variable"))


def job(*commands: str, more: str = "") -> dict[str, str]:
    steps = "".join(f"      - run: {command!r}\n" for command in commands)
    return {".github/workflows/ci.yml": f"jobs:\n  test:\n    {more}\n    steps:\n{steps}"}


def package(name: str, more: str = "", folder: str = "packages") -> dict[str, str]:
    return {
        f"{folder}/{name}/pyproject.toml": f"[project]\nname = '{name}'\n{more}",
        f"{folder}/{name}/{name}/__init__.py": "",
        f"{folder}/{name}/tests/test_it.py": TEST,
    }


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"manage.py": MANAGE}, "manage.py test"),
        ({"src/manage.py": MANAGE}, "cd src && manage.py test"),
        (
            {"manage.py": MANAGE, "config/settings/test.py": "from .base import *"},
            "manage.py test --settings=config.settings.test",
        ),
        (
            {"manage.py": MANAGE, "README.md": "Run `./manage.py test --settings ci` first."},
            "manage.py test --settings ci",
        ),
        (
            {"web/manage.py": MANAGE}
            | job("coverage run web/manage.py test --parallel $N --tag a --exclude-tag=b > log"),
            "web/manage.py test --exclude-tag=b",
        ),
        (
            {"manage.py": MANAGE, "Makefile": "RUN = python manage.py\ntest:\n\t@$(RUN) test -v 2"},
            "manage.py test -v 2",
        ),
        ({"runtests.py": "import django"}, "runtests.py"),
        (
            {"tox.ini": "[testenv]\ncommands = {envpython} -m django test --settings=s {posargs}"},
            "django-admin test --settings=s",
        ),
        ({"runtests.py": "import django\nimport pytest"}, None),
        ({"manage.py": MANAGE, "pytest.ini": "[pytest]\nDJANGO_SETTINGS_MODULE = s"}, None),
        ({"manage.py": MANAGE} | job("python manage.py migrate", "pytest"), None),
        ({"manage.py": MANAGE} | job("./manage.py test", "pytest tools"), "manage.py test"),
        ({"tests/site/manage.py": MANAGE, "setup.py": "setup(install_requires=['a'])"}, None),
        ({"example/manage.py": MANAGE}, None),
    ],
)
def test_djangos_own_command(files, command):
    assert variables(SITE | files).get("DJANGO_TEST_COMMAND") == command


@pytest.mark.parametrize(
    ("files", "module"),
    [
        ({"manage.py": MANAGE, "requirements-dev.txt": "pytest-django"}, "config.settings"),
        ({"tests/settings.py": "INSTALLED_APPS = []"}, "tests.settings"),
    ],
)
def test_settings_that_no_command_names(files, module):
    assert variables(SITE | files)["DJANGO_SETTINGS_MODULE"] == module


def test_a_script_in_another_folder_gives_the_mode_and_the_migrations():
    files = {
        "pyproject.toml": "[project]\nname = 'shop'\nversion = '1'",
        "api/app.py": "",
        "api/alembic.ini": "",
        "api/tests/test_a.py": TEST,
        "api/scripts/ci.sh": "alembic upgrade head\nbash scripts/test.sh",
        "api/scripts/test.sh": "WEB_ENV=testing DEPLOY_ENV=eu pytest",
        "scripts/test.sh": "WEB_ENV=local pytest",
    }
    found = variables(files | job("bash scripts/ci.sh"))
    assert found == {"WEB_ENV": "testing", "TEST_BUILD": "cd api && python -m alembic upgrade head"}


def test_static_files_are_collected_only_if_the_storage_needs_it():
    files = SITE | {"manage.py": MANAGE} | job("./manage.py collectstatic", "./manage.py test")
    assert "TEST_BUILD" not in variables(files)
    files["config/settings.py"] = "STORAGE = 'ManifestStaticFilesStorage'"
    assert variables(files)["TEST_BUILD"] == "python manage.py collectstatic --noinput"


@pytest.mark.parametrize(
    ("command", "path"),
    [
        ("python -m unittest discover -v -s tests/", "tests"),
        ("python -m unittest discover -s tests -t .", None),
        ("PYTHONPATH=.:/etc:tests pytest", "tests"),
    ],
)
def test_folders_that_the_command_imports_from(command, path):
    files = {"pkg/__init__.py": "", "tests/test_a.py": TEST} | job(command)
    assert variables(files).get("PYTHONPATH") == path


def test_a_manifest_that_gives_only_a_name():
    files = {"pyproject.toml": "[project]\nname = 'all'", "requirements-test.txt": "one"}
    assert survey(files | SITE)[1].values("test_requirement") == ["one", "Django"]
    assert survey(files | package("shop"))[0].root == "packages/shop"


def test_a_back_end_in_a_folder_of_its_own():
    files = {f"backend/web/{path}": text for path, text in SITE.items() if path.endswith(".py")}
    files |= {"backend/web/manage.py": MANAGE, "backend/requirements.txt": "Django"}
    layout, project = survey(files | {"scripts/release.py": "", "frontend/package.json": "{}"})
    assert (layout.root, layout.import_roots) == ("backend", ("backend", "backend/web"))
    assert layout.suite_paths == ("backend/web/shop/tests.py",)
    assert layout.role("backend/web/manage.py") is Role.RUNNER
    assert project.values("requirement") == ["Django"]


def test_only_variables_that_the_settings_need_get_a_value():
    files = {
        "app/settings.py": """
            import os
            SECRET_KEY = os.getenv("SECRET_KEY")
            URL, HOST = os.environ["SITE_URL"], env.str("MAIL_HOST")
            DEBUG, DSN = env.bool("DEBUG", default=False), os.getenv("REPORT_TO")
            STORE, MODE = os.environ["STORE"], os.getenv("APP_ENV", "production")
            CACHE = env("CACHE") if DEPLOYED else env("CACHE", default="memory")
            PROGRAMS = os.environ["PATH"]
            class Settings(BaseSettings):
                project_name: str
                workers: int = 4
            """,
        "tests/conftest.py": "import os; os.environ.setdefault('STORE', 'memory')",
        ".env.example": """
            SECRET_KEY=
            SITE_URL=http://localhost # for links
            export MAIL_HOST='mail'
            PROJECT_NAME="A shop"
            DEBUG=1
            REPORT_TO=x
            STORE=disk
            WORKERS=9
            CACHE=redis://cache
            PATH=/x
            """,
    } | job("APP_ENV=test pytest", more="env: {MAIL_HOST: localhost, TOKEN: abc}")
    found = variables(files)
    assert len(found.pop("SECRET_KEY")) >= 50
    assert found == {
        "APP_ENV": "test",
        "MAIL_HOST": "localhost",
        "PROJECT_NAME": "A shop",
        "SITE_URL": "http://localhost",
    }


def test_what_the_job_makes_before_the_tests():
    files = {"app/__init__.py": "", "app/core.py": "", ".env.ci": "A=1"}
    made = (
        "mkdir -p data app",
        "mkdir ../up",
        "mkdir $X",
        "cp .env.ci .env",
        "cp app/core.py b.py",
    )
    assert survey(files | job(*made, "pytest"))[1].values("prepared_file") == [
        "data/.gitkeep=",
        ".env=.env.ci",
    ]


@pytest.mark.parametrize(
    "files",
    [
        {"tox.ini": "[testenv]\nextras =\n full: words\n docs: docs"},
        {"tox.ini": "[tox]\nenvlist = py312-{a,b}\n[testenv]\ndependency_groups =\n a: more"},
        {"tox.ini": "[tox]\nenvlist = py3{11,12}-{a,b}\n[testenv]\ndeps =\n !a: one<2\n c: two"},
        {"tox.ini": "[tox]\nenvlist = py,all,docs\n[testenv:all]\nextras = words\n"
         "[testenv:docs]\ndeps = two"},
        {"tox.toml": "env_list = ['3.12', 'all']\n[env.all]\nextras = ['words']"},
        {"noxfile.py": "def test(s): s.install(*nox.project.dependency_groups(TOML, 'more'))"},
        {"noxfile.py": "def add(s): s.install('.[words]')\ndef check(s): add(s); s.run('pytest')"},
        job("pip install .[${{matrix.x}}]", "pytest", more="strategy: {matrix: {x: [words, gpu]}}"),
        job("uv run --no-dev --with one pytest"),
        job("make check") | {"Makefile": "check: env\n\tpytest\nenv:\n\tpip install .[words]"},
        job("scripts/test")
        | {"scripts/test": "#!/bin/sh\nif $OLD; then\n pip install two .[words]\nfi\npytest"},
    ],
    ids=lambda files: " ".join(files),
)  # fmt: skip
def test_what_only_some_runs_install(files):
    files = {"pyproject.toml": EXTRAS, "pkg/__init__.py": ""} | files
    assert survey(files)[1].values("test_requirement") == ["one"]


def test_uv_installs_the_dev_group_unasked():
    files = {"pyproject.toml": EXTRAS, "pkg/__init__.py": ""}
    assert survey(files | job("uv run pytest"))[1].values("test_requirement") == ["tool"]
    assert survey(files | job("uv run --no-dev pytest"))[1].values("test_requirement") == []


def test_of_toxs_versions_the_newest_that_is_released_is_taken():
    tox = """
        [tox]
        envlist = py39-frame1, py3{11-12}-frame{2,3,main}, py313-frame4, dist
        [testenv]
        deps =
            frame1: frame<2
            frame2: frame<3
            frame3: frame>=3,<4
            frame4: frame>=4
            framemain: frame @ https://x.invalid/main.zip
        """
    project = survey({"pyproject.toml": EXTRAS, "pkg/__init__.py": "", "tox.ini": tox})[1]
    assert (project.values("test_requirement"), project.values("unindexed")) == (
        ["frame<4,>=3"],
        [],
    )


def test_a_skip_names_what_is_missing_in_its_own_words():
    project = survey({"pyproject.toml": EXTRAS, "pkg/__init__.py": ""})[1]
    reasons = ("one is not installed", "too huge", "needs paper > 2", "requires frame")
    results = tuple(TestResult(why, Outcome.SKIPPED, "a.py", message=why) for why in reasons)
    assert BUILD_TOOL.missing(project, RunReport(results=results)) == ("one",)


@pytest.mark.parametrize(
    ("files", "version"),
    [
        ({".python-version": "3.11.4"}, "3.11"),
        ({"Dockerfile": "FROM python:3.10-slim AS base"}, "3.10"),
        (job("pytest", more="strategy: {matrix: {python: ['3.9', '3.11']}}"), "3.11"),
        (
            {".python-version": "3.9"}
            | job("pytest", more="strategy: {matrix: {python: ['3.9', '3.12']}}"),
            "3.12",
        ),
        ({".python-version": "3.6"}, "3.12"),
    ],
)
def test_the_python_that_the_project_uses(files, version):
    assert BUILD_TOOL.toolchain(survey(SITE | files)[1], None).image == f"python:{version}-slim"


WORKSPACE = {
    "pyproject.toml": "[tool.uv.workspace]\nmembers = ['packages/*', 'examples/*']\n"
    "[dependency-groups]\ndev = ['shared']",
    "uv.lock": "[[package]]\nname = 'far'\nversion = '2'",
    **package("shop", "dependencies = ['units[fast]']"),
    **package(
        "units",
        "dependencies = ['far']\noptional-dependencies = {fast = ['quick'], test = ['own']}",
    ),
    **package("demo", "dependencies = ['unwanted']", "examples"),
}


def test_a_workspace_is_one_project():
    layout, project = survey(WORKSPACE)
    assert (layout.root, layout.import_roots) == ("", ("", "packages/shop", "packages/units"))
    assert layout.suite_paths == ("packages/shop/tests", "packages/units/tests")
    assert layout.role("packages/units/units/__init__.py") is Role.SOURCE
    assert layout.role("packages/units/pyproject.toml") is Role.RUNNER
    assert layout.role("examples/demo/demo/__init__.py") is Role.OTHER
    assert set(project.values("test_requirement")) == {"shared", "own", "quick"}
    assert project.values("test_variable") == ["TEST_MEMBERS=packages/shop:packages/units"]
    settings = "\n[tool.pytest.ini_options]\ntestpaths = ['packages/*/tests']"
    assert variables(WORKSPACE | {"pyproject.toml": WORKSPACE["pyproject.toml"] + settings}) == {}


def test_one_member_gets_its_siblings_and_the_workspaces_lock():
    layout, project = survey(WORKSPACE, "packages/shop")
    assert layout.import_roots == ("packages/shop", "packages/units")
    assert layout.test_folders == ("packages/shop/tests",)
    assert layout.role("packages/units/units/__init__.py") is Role.OTHER
    assert set(project.values("test_requirement")) == {"shared", "quick"}
    assert project.values("pin") == ["far==2"]


@pytest.mark.parametrize(
    "files",
    [
        {"app/pyproject.toml": "[tool.poetry.dependencies]\nother = {path = '../vendor/units'}"},
        {"app/pyproject.toml": "[project]\ndependencies = ['other @ {root:uri}/../vendor/units']"},
        {"app/requirements.txt": "-e ../vendor/units"},
    ],
    ids=lambda files: " ".join(files),
)
def test_a_dependency_by_its_folder(files):
    layout, project = survey(package("units", "", "vendor") | files | {"app/a.py": ""}, "app")
    assert layout.import_roots == ("app", "vendor/units")
    assert project.values("local_package") == ["vendor/units"]
