import pytest

from stress_stack.backends.python.build import PythonPackaging
from stress_stack.domain.files import Layout, Role
from stress_stack.store.objects import Objects
from stress_stack.store.trees import Tree

TEST = "def test_it():\n    assert True\n"
CASE = "import unittest\nclass It(unittest.TestCase):\n    def test_it(self): ...\n"
PROJECT = '[project]\nname = "pkg"\n'


def survey(*empty: str, root: str | None = None, files: dict[str, str] | None = None) -> Layout:
    content = dict.fromkeys(empty, "") | (files or {})
    return PythonPackaging().layout({path: text.encode() for path, text in content.items()}, root)


@pytest.mark.parametrize(
    ("source", "files", "roots"),
    [
        ("pkg/__init__.py", {"pyproject.toml": PROJECT}, ("",)),
        ("src/pkg/__init__.py", {"pyproject.toml": PROJECT}, ("src",)),
        ("src/space/pkg/core.py", {"pyproject.toml": PROJECT}, ("src",)),
        ("lib/pkg/__init__.py", {"setup.py": ""}, ("lib",)),
        ("pkg.py", {"setup.py": "setup(name='pkg')", "src/generate.py": ""}, ("",)),
        ("code/pkg/a.py", {"setup.py": "D = 'code'\nsetup(package_dir={'': D})"}, ("code",)),
        ("code/pkg/a.py", {"setup.py": "setup(package_dir={'pkg': 'code/pkg'})"}, ("code",)),
        ("x/pkg/a.py", {"setup.py": "", "setup.cfg": "[options]\npackage_dir =\n =x"}, ("x",)),
        ("x/a.py", {"pyproject.toml": "[tool.poetry]\npackages = [{from = 'x'}]"}, ("x",)),
        ("x/pkg/a.py", {"pyproject.toml": "[tool.hatch.build]\npackages = ['x/pkg']"}, ("x",)),
        ("app/a.py", {"pytest.ini": "[pytest]\npythonpath = app tests"}, ("", "app")),
        ("src/tool.py", {}, ("src", "")),
        ("scripts/tool.py", {}, ("",)),
        ("pkg/a.py", {"pyproject.toml": PROJECT, "package.json": "{}", "src/a.js": ""}, ("",)),
        ("src/pkg/a.py", {"pyproject.toml": "[project", "setup.py": "def ("}, ("src",)),
    ],
)
def test_import_roots(source, files, roots):
    layout = survey(source, "tests/test_a.py", files=files)
    assert (layout.import_roots, layout.role(source)) == (roots, Role.SOURCE)
    assert (layout.root, layout.test_folders, layout.suite_paths) == ("", ("tests",), ())


@pytest.mark.parametrize(
    "files",
    [
        {"src/latest.py": TEST},
        {"pkg/contest.py": TEST},
        {"pkg/testing.py": TEST},
        {"pkg/testing/asserts.py": "", "pkg/testing/tests/test_asserts.py": TEST},
        {"pkg/testing/asserts.py": "", "pkg/testing/test_asserts.py": TEST},
        {"pkg/test/client.py": "", "pkg/test/testcases.py": "import unittest"},
        {
            "pkg/test/client.py": "",
            "pkg/test/test_a.py": TEST,
            "pkg/a.py": "from .test import client",
        },
        {
            "pkg/test/client.py": "",
            "pkg/test/test_a.py": TEST,
            "pkg/a.py": "import pkg.test.client",
        },
        {"pkg/test_client.py": "class Client: ..."},
        {"pkg/t_test.py": TEST, "pkg/stats.py": "from . import (\n  other,\n  t_test,\n)"},
        {"pkg/tests.py": TEST, "pkg/defaults.py": "from .tests import TESTS"},
        {"load_tests/run.py": "", "load_tests/test_run.py": TEST},
        {"tools/a.py": "", "tools/__init__.py": "", "pkg/a.py": "from tools import a"},
        {"pkg/a.py": "", "pkg/test_a.py": TEST, "pytest.ini": "[pytest]\ntestpaths = pkg"},
    ],
    ids=lambda files: " ".join(files),
)
def test_source_is_not_taken_for_a_test(files):
    layout = survey("pkg/__init__.py", "pkg/core.py", "tests/test_core.py", files=files)
    assert layout.role(next(iter(files))) is Role.SOURCE
    for path in files:
        if path.rpartition("/")[2] in ("test_a.py", "test_asserts.py", "test_run.py"):
            assert layout.role(path) is Role.TEST


def test_a_package_named_like_a_test_folder_is_source():
    files = {
        "setup.py": "setup(name='my-tests')",
        "my_tests/test_a.py": "",
        "my_tests/test_b.py": "",
    }
    assert survey("my_tests/__init__.py", files=files).test_folders == ()


def test_tests_that_a_plain_run_is_meant_to_miss_are_not_source():
    files = {"pkg/tests/test_a.py": TEST, "pkg/tests_e2e/e2e_test_a.py": TEST}
    layout = survey("pkg/__init__.py", "pkg/core.py", files=files)
    assert (layout.test_folders, layout.suite_paths) == (("pkg/tests", "pkg/tests_e2e"), ())


def test_tests_inside_the_package():
    files = {"pkg/test/test_a.py": TEST, "pkg/sub/tests/test_b.py": TEST, "pkg/c_test.py": TEST}
    layout = survey("pkg/__init__.py", "pkg/sub/__init__.py", "pkg/test/data.json", files=files)
    assert layout.test_folders == ("pkg/sub/tests", "pkg/test")
    assert (layout.test_files, layout.suite_paths) == (("pkg/c_test.py",), ())


@pytest.mark.parametrize(
    ("files", "paths"),
    [
        ({"tests.py": CASE}, ("tests.py",)),
        ({"pkg/tests.py": CASE, "tests/test_a.py": TEST}, ("pkg/tests.py", "tests/test_a.py")),
        ({"tests/parsing.py": CASE, "tests/data.py": ""}, ("tests/parsing.py",)),
        ({"pkg/tests.py": "class ATests(BaseTests): ..."}, ("pkg/tests.py",)),
        ({"tests/__init__.py": "class BaseTest(TestCase): ...", "tests/test_a.py": TEST}, ()),
        (
            {"tests/__init__.py": CASE, "tests/test_a.py": TEST},
            ("tests/__init__.py", "tests/test_a.py"),
        ),
        ({"tests/base.py": CASE, "tests/test_a.py": TEST}, ()),
        ({"tests/test_a.py": TEST, "examples/test_b.py": TEST}, ("tests",)),
        ({"tests/a_tests.py": CASE, "tox.ini": "[pytest]\npython_files = *_tests.py"}, ()),
        ({"t/test_a.py": TEST, "docs/test_b.py": TEST, "tox.ini": "[pytest]\ntestpaths=t"}, ()),
    ],
)
def test_the_runner_is_told_only_what_it_would_get_wrong(files, paths):
    layout = survey("pkg/__init__.py", "pkg/core.py", files=files)
    assert layout.suite_paths == paths
    assert layout.role(next(iter(files))) is Role.TEST


@pytest.mark.parametrize("sign", ["pyproject.toml", "requirements.txt"])
def test_a_project_in_a_subfolder(sign):
    files = {f"server/{sign}": PROJECT, "package.json": "{}"}
    layout = survey("server/pkg/__init__.py", "server/tests/test_a.py", files=files)
    assert (layout.root, layout.import_roots) == ("server", ("server",))
    assert layout.test_folders == ("server/tests",)


def test_the_spec_chooses_among_projects():
    paths = (
        "a/setup.py",
        "a/one/x.py",
        "a/one/y.py",
        "b/setup.py",
        "b/two/x.py",
        "tests/test_a.py",
    )
    assert survey(*paths).root == "a"
    layout = survey(*paths, root="./b/")
    assert (layout.root, layout.role("a/one/x.py")) == ("b", Role.OTHER)
    assert layout.suite_paths == ("tests",)


def test_what_lies_aside_and_what_steers_the_runner():
    aside = ("docs/conf.py", "examples/a.py", "benchmarks/b.py", "noxfile.py", "pkg/_vendor/six.py")
    layout = survey("setup.py", "pkg/__init__.py", "pkg/scripts/run.py", *aside)
    assert {layout.role(path) for path in ("setup.py", *aside)} == {Role.OTHER}
    assert layout.role("pkg/scripts/run.py") is Role.SOURCE
    steering = ("pkg/conftest.py", "sitecustomize/__init__.py", "x.egg-info/entry_points.txt")
    assert {layout.role(path) for path in steering} == {Role.RUNNER}


def test_a_file_that_many_trees_share_is_read_once(tmp_path):
    class Counting(Objects):
        reads = 0

        def get(self, digest):
            self.reads += digest == shared
            return super().get(digest)

    objects = Counting(tmp_path)
    shared = objects.put(f"# {tmp_path}\n".encode())
    for number in range(3):
        files = {"pkg/__init__.py": f"# {tmp_path}\n", "pkg/test/test_a.py": f"{TEST}# {number}"}
        tree = Tree.of(objects, {path: text.encode() for path, text in files.items()})
        assert PythonPackaging().layout(tree).test_folders == ("pkg/test",)
    assert objects.reads == 1
