import shutil
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import grimp
import pytest

ROOT = Path(__file__).parents[1]
LINT_IMPORTS = "from importlinter.cli import lint_imports_command; lint_imports_command()"


def lint_imports(source_root: Path) -> subprocess.CompletedProcess[str]:
    config = ROOT / "pyproject.toml"
    command = [sys.executable, "-B", "-c", LINT_IMPORTS, "--no-cache", "--config", config]
    return subprocess.run(command, cwd=source_root, capture_output=True, text=True)


def test_packages_import_only_from_the_layers_below() -> None:
    result = lint_imports(ROOT / "src")

    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize(
    ("package", "imported"),
    [("store", "sandbox"), ("engine", "spec"), ("tasks", "backends.python")],
)
def test_a_forbidden_import_is_caught(tmp_path: Path, package: str, imported: str) -> None:
    source_root = shutil.copytree(ROOT / "src", tmp_path / "src")
    stray = source_root / "stress_stack" / package / "stray.py"
    stray.write_text(f"import stress_stack.{imported}\n")

    result = lint_imports(source_root)

    assert result.returncode == 1
    assert f"stress_stack.{package}.stray -> stress_stack.{imported}" in result.stdout


def test_no_modules_import_each_other() -> None:
    """Late imports count. Those that only a type checker sees do not."""
    graph = grimp.build_graph("stress_stack", exclude_type_checking_imports=True, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}

    assert len(list(TopologicalSorter(imports).static_order())) == len(graph.modules) > 100
