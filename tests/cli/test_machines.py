"""The program on a machine with a full disk, or with a locale that is not UTF-8."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.mishaps import fill, small_disk
from support.parcels import PRICES, Parcels
from support.product import cli
from support.repos import write

ASCII = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
ACCENTED = """
    from parcels.prices import shipping

    def test_größe():
        assert shipping(21) == 64
"""


@pytest.fixture
def parcels(tmp_path):
    parcels = Parcels(tmp_path)
    parcels.run()
    return parcels


@pytest.mark.parametrize("variables", [ASCII, {"PYTHONIOENCODING": "ascii"}])
def test_a_name_that_is_not_ascii_survives_any_locale(parcels, variables):
    task, solver = parcels.output / "tasks" / PRICES, parcels.folder / "lösung"
    shutil.copytree(task / "solution", solver)
    write(solver, {"tests/test_größe.py": ACCENTED, "parcels/größe.py": ""})
    graded = cli("grade", task, "--tree", solver, cwd=parcels.folder, env=variables)
    assert ("größe" if variables is ASCII else r"gr\xf6\xdfe") in graded.out

    parcels.spec(output="ausgabe-ß")
    cli("apply", cwd=parcels.folder, env=variables)
    assert (parcels.folder / "ausgabe-ß/tasks" / PRICES).is_dir()


def test_a_full_disk_is_named_whatever_was_being_written(parcels):
    export = ("export", "output", "--format", "harbor", "--to")
    with small_disk(parcels.folder / "disk", 1) as disk:
        (disk / "spare").write_bytes(bytes(8192))
        fill(disk)
        (disk / "spare").unlink()
        store = {"STRESS_STACK_STORE": str(disk / "store")}
        answers = [
            cli(*export, "harbor", "--json", cwd=disk.parent, env={"TMPDIR": str(disk)}, status=2),
            parcels.cli(*export, disk / "harbor", status=2),
            parcels.cli("graph", env=store, status=2),
        ]
    for answer in answers:
        assert answer.json["error"].startswith(f"No space left on device: {disk}")
        assert f"the disk at {disk}," in answer.json["cure"]


def test_a_full_standard_output_is_named(tmp_path):
    command = [sys.executable, "-m", "stress_stack", "spec", "show", "--json"]
    with Path("/dev/full").open("w") as full:
        ran = subprocess.run(command, cwd=tmp_path, stdout=full, stderr=subprocess.PIPE, text=True)
    assert ran.returncode == 2
    assert ran.stderr.splitlines()[0] == "No space left on device: standard output"
