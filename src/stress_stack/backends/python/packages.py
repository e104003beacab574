"""What is known about published packages, by their canonical names."""

import re

TEST_GROUP = re.compile(r"(unit-?)?(py)?test(s|ing)?(-(deps|requirements|core|base))?")
DEVELOPMENT_GROUP = re.compile(r"dev(el(op(ment)?)?)?")

# Tools for documents, linting and releases, and plugins that only reorder or decorate a run.
TOOLING = re.compile(
    r"(tox|nox|flake8|pylint|sphinx\w*|mkdocs\w*|pre-commit|mypy|hatch|poetry|pdm|myst)(-.+)?"
    r"|types-.+|.+-stubs|.+-sphinx(-.+)?|autoflake|autopep8|bandit|basedpyright|black|build"
    r"|bump-?(2|my-)?version|check-manifest|cibuildwheel|codecov|codespell|commitizen|coveralls"
    r"|doc8|flit|furo|invoke|ipdb|isort|numpydoc|pdbpp|pdoc3?|pep8(-naming)?|pip|pip-audit"
    r"|pip-tools|pipenv|prek|pudb|pycodestyle|pydocstyle|pyflakes|pyre-check|pyrefly|pyright"
    r"|pyroma|pytype|python-coveralls|python-semantic-release|pyupgrade|readme-renderer|ruff"
    r"|safety|setuptools|towncrier|twine|ty|uv|virtualenv|wheel|yapf|nose2?|codeclimate-test-reporter"
    r"|pytest-(randomly|random-order|sugar|watch(er)?|runner|github-actions-annotate-failures"
    r"|flake8|pep8|black|mypy|pylint|ruff|checkdocs|enabler)"
)

# Only where the distribution's name can't be guessed from the module's.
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
    "MySQLdb": ("mysqlclient",),
    "nose": ("pynose",),
    "PIL": ("pillow",),
    "pkg_resources": ("setuptools",),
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


def plugin_for(option: str) -> str | None:
    return next((name for start, name in PLUGIN_OPTIONS.items() if option.startswith(start)), None)
