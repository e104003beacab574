"""A digest follows imports, and changes only with the code that they reach."""

import subprocess
import sys

import pytest

from support.repos import write

PACKAGE = {
    "shop/__init__.py": "",
    "shop/step.py": """
        from shop import prices
        from shop.tax import (
            RATE,
        )

        def run():
            from .late import extra
    """,
    "shop/prices.py": "import shop.rounding\n",
    "shop/rounding.py": "",
    "shop/tax.py": "RATE = 1\n",
    "shop/late.py": "",
    "shop/unrelated.py": "",
    "shop/plugin/__init__.py": "",
    "shop/plugin/query.scm": "",
}


def digest(folder, files):
    """In a process of its own, since a digest is remembered."""
    write(folder, files)
    code = (
        "import shop.step, shop.plugin; from stress_stack.engine.code_digest import code_digest; "
        "print(code_digest('shop.step', 'shop.plugin'))"
    )
    return subprocess.check_output([sys.executable, "-B", "-c", code], cwd=folder)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return digest(tmp_path_factory.mktemp("original"), PACKAGE)


@pytest.mark.parametrize(
    "path", ["step.py", "prices.py", "rounding.py", "tax.py", "late.py", "plugin/query.scm"]
)
def test_a_change_to_what_is_reached_counts(tmp_path, original, path):
    edited = f"# Edited.\n{PACKAGE[f'shop/{path}']}".replace("\n        ", "\n")
    assert digest(tmp_path, PACKAGE | {f"shop/{path}": edited}) != original


@pytest.mark.parametrize("path", ["unrelated.py", "plugin/BUILD", "plugin/__pycache__/x.pyc"])
def test_another_change_or_another_folder_does_not(tmp_path, original, path):
    assert digest(tmp_path, PACKAGE | {f"shop/{path}": "# Edited.\n"}) == original
