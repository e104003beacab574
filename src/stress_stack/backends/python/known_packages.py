"""What is known about published packages, by their canonical names."""

import re
from dataclasses import dataclass

TEST_GROUP = re.compile(r"(unit-?)?(py)?test(s|ing)?(-(deps|requirements|core|base))?")
DEVELOPMENT_GROUP = re.compile(r"dev(el(op(ment)?)?)?")
# Tools for documentation, linting and releases, and plugins that only reorder or decorate a run.
TOOLING = re.compile(
    r"(tox|nox|flake8|pylint|sphinx\w*|mkdocs\w*|pre-commit|mypy|hatch|poetry|pdm|myst)(-.+)?"
    r"|types-.+|.+-stubs|.+-sphinx(-.+)?|autoflake|autopep8|bandit|basedpyright|black|build"
    r"|bump-?(2|my-)?version|check-manifest|cibuildwheel|codecov|codespell|commitizen|coveralls"
    r"|djlint|doc8|flit|furo|invoke|ipdb|isort|numpydoc|pdbpp|pdoc3?|pep8(-naming)?|pip"
    r"|pip-audit|pip-tools|pipenv|prek|pudb|pycodestyle|pydocstyle|pyflakes|pyre-check|pyrefly|pyright"
    r"|pyroma|pytype|python-coveralls|python-semantic-release|pyupgrade|readme-renderer|ruff"
    r"|safety|setuptools|towncrier|twine|ty|uv|virtualenv|wheel|yapf|nose2?|codeclimate-test-reporter"
    r"|pytest-(randomly|random-order|sugar|watch(er)?|runner|github-actions-annotate-failures"
    r"|flake8|pep8|black|mypy|pylint|ruff|checkdocs|enabler)"
)
# Web servers that start an application, are never imported by it, and take long to compile; and
# what `pip freeze` lists on Windows or Ubuntu, and no index has for Linux.
NEVER_INSTALLED = frozenset({"uwsgi", "mod-wsgi", "pywin32", "pypiwin32", "pkg-resources"})
# Database drivers that need a library of the system, and their makers' builds that bring it along.
PREBUILT = {"psycopg2": ("psycopg2-binary", ()), "psycopg": ("psycopg", ("binary",))}
# A module's distributions, listed only where their names can't be guessed from its own.
DISTRIBUTIONS = {
    "attr": ("attrs",),
    "bs4": ("beautifulsoup4",),
    "bson": ("pymongo",),
    "Crypto": ("pycryptodome",),
    "Cryptodome": ("pycryptodomex",),
    "cv2": ("opencv-python-headless", "opencv-python"),
    "distutils": ("setuptools",),
    "dns": ("dnspython",),
    "factory": ("factory-boy",),
    "fitz": ("pymupdf",),
    "git": ("gitpython",),
    "google": ("protobuf",),
    "grpc": ("grpcio",),
    "jwt": ("pyjwt",),
    "MySQLdb": ("mysqlclient",),
    "nose": ("pynose",),
    "PIL": ("pillow",),
    "pkg_resources": ("setuptools",),
    "psycopg": ("psycopg2-binary", "psycopg2"),
    "psycopg2": ("psycopg2-binary", "psycopg"),
    "rest_framework": ("djangorestframework",),
    "skimage": ("scikit-image",),
    "sklearn": ("scikit-learn",),
    "websocket": ("websocket-client",),
    "xdist": ("pytest-xdist",),
    "yaml": ("pyyaml",),
}
# The beginning of a command-line option or the name of a setting, and the plugin that adds it.
PLUGIN_OPTIONS = {
    "--asyncio-mode": "pytest-asyncio",
    "--benchmark-": "pytest-benchmark",
    "--black": "pytest-black",
    "--cov": "pytest-cov",
    "--disable-socket": "pytest-socket",
    "--dist": "pytest-xdist",
    "--doctest-plus": "pytest-doctestplus",
    "--ds": "pytest-django",
    "--flake8": "pytest-flake8",
    "--html": "pytest-html",
    "--mypy-": "pytest-mypy-plugins",
    "--no-cov": "pytest-cov",
    "--numprocesses": "pytest-xdist",
    "--random-order": "pytest-random-order",
    "--randomly-": "pytest-randomly",
    "--reruns": "pytest-rerunfailures",
    "--reuse-db": "pytest-django",
    "--ruff": "pytest-ruff",
    "--timeout": "pytest-timeout",
    "-n": "pytest-xdist",
    "DJANGO_SETTINGS_MODULE": "pytest-django",
    "asyncio_": "pytest-asyncio",
    "timeout": "pytest-timeout",
}
PLUGIN_FIXTURES = {
    "aiohttp_client": "pytest-aiohttp",
    "benchmark": "pytest-benchmark",
    "db": "pytest-django",
    "event_loop": "pytest-asyncio",
    "freezer": "pytest-freezer",
    "fs": "pyfakefs",
    "httpx_mock": "pytest-httpx",
    "mocker": "pytest-mock",
    "snapshot": "syrupy",
}
_PYTEST_PACKAGES = ("pytest", "coverage", "pluggy", "iniconfig", "py", "toml", "tomli")
# Projects often use these themselves, so they are made no newer than pytest needs.
_SHARED_PACKAGES = {"attrs": "2019-10-02", "packaging": "2020-01-31", "pygments": "2020-10-31"}
_BUILD_TOOLS = {"setuptools": "2024-07-01", "wheel": "2024-07-01", "exceptiongroup": "2024-07-01"}
# Older releases of these install on Python 3.12 and then fail on import. Each has the oldest
# version that works, and the day by which that was published.
_FLOORS = {
    "py": ("1.11", "2021-11-05"),
    "six": ("1.16", "2021-05-06"),
    "typing-extensions": ("4.6", "2023-05-31"),
    "urllib3": ("1.26.5", "2021-05-31"),
}


@dataclass(frozen=True)
class PytestVersions:
    """The oldest pytest and coverage that work on one version of Python."""

    pytest: str
    coverage: str
    nearest_pytest: str
    """Preferred if the repository asks for an older one, since the newest would break more."""
    day: str
    """The day by which both had been published, with all that they need."""


_BY_MINOR = {
    8: PytestVersions("6.2.5", "5.5", "6.2.5", "2021-08-31"),
    10: PytestVersions("6.2.5", "6.0", "6.2.5", "2021-10-31"),
    11: PytestVersions("6.2.5", "6.5", "6.2.5", "2022-10-31"),
    12: PytestVersions("7.3.2", "7.2.7", "7.4.4", "2023-10-31"),
    13: PytestVersions("7.4", "7.6.1", "7.4.4", "2024-10-31"),
    14: PytestVersions("8.4", "7.10", "8.4.2", "2025-10-31"),
}


def plugin_for(option: str) -> str | None:
    return next((name for start, name in PLUGIN_OPTIONS.items() if option.startswith(start)), None)


def floors(minor: int) -> dict[str, str]:
    return {name: version for name, (version, _) in _FLOORS.items() if minor >= 12}


def pytest_versions(minor: int) -> PytestVersions:
    return _BY_MINOR[max(known for known in _BY_MINOR if known <= minor)]


def later_days(minor: int, wanted: list[str]) -> dict[str, str]:
    """For an old commit: the packages that must be newer than it, each with the day to use."""
    plugins = [name for name in wanted if name.startswith("pytest-")]
    days = dict.fromkeys((*_PYTEST_PACKAGES, *plugins), pytest_versions(minor).day)
    return (
        {name: _FLOORS[name][1] for name in floors(minor)} | days | _SHARED_PACKAGES | _BUILD_TOOLS
    )
