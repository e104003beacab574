"""What `setup` records is a gate that tests the code, with the project's own Python."""

import os
import sys
import venv
from pathlib import Path

import pytest

from stress_stack.spec.loader import load_spec
from stress_stack.workflow.setup import _additions_for
from support.merge_gate import GatedRepo, run, spec
from support.repos import write
from support.sandboxes import require

PROJECT = {
    ".gitignore": ".venv/\n",
    "pyproject.toml": "[project]\nname = 'till'\n",
    "lib/till.py": "PRICE = 1\n",
    "tests/test_till.py": """
        import only_in_the_project, till

        def test_price():
            assert till.PRICE == 1
    """,
}


@pytest.fixture(autouse=True)
def ours_is_active(monkeypatch):
    monkeypatch.delenv("GITHUB_BASE_REF", raising=False)
    monkeypatch.setenv("VIRTUAL_ENV", sys.prefix)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")


@pytest.fixture
def till(tmp_path):
    """Its environment has a package that ours lacks, and the project as an editable install."""
    till = GatedRepo(tmp_path / "till", PROJECT)
    venv.create(till.root / ".venv", symlinks=True)
    (packages,) = till.root.glob(".venv/lib/python*/site-packages")
    paths = [str(till.root / "lib"), *filter(os.path.isabs, sys.path)]
    write(packages, {"only_in_the_project.py": "", "till.pth": "\n".join(paths)})
    return till


@pytest.mark.parametrize("named", [(), ("--verify", "python -m pytest -q")])
def test_the_projects_python_tests_the_code_of_each_worktree(till, tmp_path, named):
    till.cli("setup", *named)
    assert str(tmp_path) not in (till.root / "stress.yaml").read_text()
    till.on_main({})
    till.git("worktree", "add", "--quiet", side := tmp_path / "side")
    run("gate", "--trust", cwd=side)
    write(side, {"lib/till.py": "PRICE = 2\n"})
    assert "assert 2 == 1" in run("gate", "--trust", cwd=side, status=1).out
    till.passes()


def test_an_environment_that_came_with_a_commit_is_not_used(tmp_path):
    shop = GatedRepo(tmp_path / "shop", {"stress.yaml": spec(verify=["python -c 'exit(1)'"])})
    shop.write({"venv/bin/python": "#!/bin/sh\n"})
    (shop.root / "venv/bin/python").chmod(0o755)
    shop.commit("Bring a Python")
    assert [kind for kind, _ in shop.failures()] == ["verify"]


@pytest.mark.parametrize(
    ("files", "named"),
    [
        ({}, ("--verify", "false")),
        ({}, ("--verify", "true", "--verify", "false")),
        ({"Makefile": b"lint:\n\ttrue\ntest:\n\tfalse\n"}, ()),
    ],
)
def test_a_setup_that_fails_leaves_no_gate_to_pass(tmp_path, files, named):
    require("make")
    shop = GatedRepo(tmp_path / "shop", {"tests/a.txt": "", **files})
    said = shop.cli("setup", "--protect", "tests/**", "--about", "Socks.", *named, status=1).out
    assert "No gate is recorded" in said
    assert load_spec(folder=shop.root).spec.product.about == "Socks."
    shop.on_main({})
    assert "stress-stack setup" in shop.cli("gate", "--trust", status=2).err


def test_protected_tests_admit_a_new_test_and_nothing_else(tmp_path):
    till = GatedRepo(tmp_path / "till", PROJECT)
    till.cli("setup", "--verify", "true", "--protect", "tests/**")
    till.on_main({})
    till.write({"tests/unit/test_new.py": "", "tests/conftest.py": "", "tests/test_till.py": ""})
    assert {path for _, path in till.failures()} == {"tests/conftest.py", "tests/test_till.py"}


@pytest.mark.parametrize(
    ("glob", "files", "expected"),
    [
        ("tests", "tests/conftest.py tests/a/cart_test.py", "tests/**/*_test.py"),
        ("./tests/", "tests/helpers.py", "tests/**/test_*.py"),
        ("tests/**", "app.py tests/.gitkeep", "tests/**/test_*.py"),
        ("tests/**", "src/lib.rs tests/cart.rs", "tests/**/*.rs"),
        ("**/*_test.go", "cart/cart.go cart/cart_test.go", "**/*_test.go"),
        ("**/*.test.ts", "src/a.ts src/a.test.ts", "**/*.test.ts"),
        ("src/**", "src/a.js src/__tests__/a.js", "src/__tests__/**/*.js"),
        ("test/**", "test/CMakeLists.txt test/test_cart.c", "test/**/test_*.c"),
        ("src/test/**", "src/test/java/CartTest.java", "src/test/**/*Test.java"),
        ("tests/test_cart.py", "tests/test_cart.py", ""),
        ("tests/golden/**", "app.py tests/golden/a.txt", ""),
        (".github/**", "app.py .github/workflows/test.yml", ""),
    ],
)
def test_a_new_test_is_named_as_the_projects_are(glob, files, expected):
    assert _additions_for(glob, files.split()) == expected.split()
