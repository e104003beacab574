"""Another release of stress-stack writes its own recipes and Dockerfiles."""

import shutil
import subprocess
import sys
from pathlib import Path

import stress_stack
from support.parcels import PRICES, Parcels
from support.product import shared_folder


def test_a_changed_recipe_or_dockerfile_reaches_the_output(tmp_path):
    parcels = Parcels(tmp_path)
    parcels.run()
    package = shutil.copytree(Path(stress_stack.__file__).parent, tmp_path / "new/stress_stack")

    def upgraded(*arguments):
        start = f"import sys; sys.path[:0] = {[str(package.parent), *sys.path]}"
        code = f"{start}; from stress_stack.cli.main import main; main()"
        store = f"STRESS_STACK_STORE={shared_folder() / 'store'}"
        command = ["env", store, sys.executable, "-c", code, *arguments]
        return subprocess.check_output(command, cwd=tmp_path, text=True)

    def edit(path, text):
        source = (package / path).read_text()
        assert text in source
        (package / path).write_text(source.replace(text, f"# Upgraded.\n{text}"))

    assert "0 to run" in upgraded("plan")

    edit("sandbox/dockerfile.py", "USER root\n")
    upgraded("apply")
    environment = parcels.output / "tasks" / PRICES / "environment"
    for folder in (
        environment,
        parcels.output / "repo",
        tmp_path / "project/.stress_stack/container",
    ):
        assert "# Upgraded." in (folder / "Dockerfile").read_text()

    edit("backends/python/lock/recipes.py", "work=$(mktemp -d)\n")
    upgraded("deps")
    assert "# Upgraded." in (tmp_path / "project/.stress_stack/deps/tools.sh").read_text()
