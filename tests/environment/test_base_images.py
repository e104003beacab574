"""The image that a task names has the toolchain that validated it."""

import json
import platform
import re
import subprocess

import pytest

from stress_stack.backends.build_tool import Fact, Project
from stress_stack.backends.language import language
from stress_stack.domain.errors import SetupError
from stress_stack.environment.sandboxes import toolchain_request
from stress_stack.sandbox.open_sandbox import open_sandbox
from stress_stack.sandbox.protocol import SandboxSettings
from stress_stack.spec.top_level_keys import Spec
from stress_stack.store.objects import Objects
from support.parcels import PRICES, Parcels
from support.sandboxes import require


def found(tmp_path, name, facts=(), version=None, image=None):
    require("bwrap")
    stages = {"deps": {"toolchain": version}, "container": {"base_image": image}}
    spec = Spec.model_validate({"version": 1, "stages": stages})
    project = Project(name, "", tuple(Fact(*fact, "a file") for fact in facts))
    request = toolchain_request(language(name).build_tool, project, spec)
    return open_sandbox(SandboxSettings("bubblewrap"), Objects(tmp_path), tmp_path, request)[1]


@pytest.mark.parametrize(
    ("name", "wish", "asking", "image"),
    [
        ("go", ("toolchain", "go1.99.1"), "go version", "golang:{0}"),
        ("rust", ("rust_toolchain", "1.74.0"), "rustc --version", "rust:{0}-slim"),
        ("cpp", ("cxx_standard", "23"), "gcc -dumpfullversion", "gcc:{1}"),
    ],
)
def test_the_image_follows_this_machine_and_not_the_projects_wish(
    tmp_path, name, wish, asking, image
):
    require(asking.split()[0])
    said = subprocess.check_output(asking.split(), text=True, cwd="/")
    release = re.search(r"(\d+)\.\d+\.\d+", said)
    assert found(tmp_path, name, [wish]).image == image.format(release[0], release[1])


def test_a_task_records_and_exports_the_release_of_python_that_validated_it(tmp_path):
    parcels = Parcels(tmp_path)
    parcels.run()
    task, image = parcels.output / "tasks" / PRICES, f"python:{platform.python_version()}-slim"
    assert json.loads((task / "task.json").read_text())["environment"]["image"] == image
    parcels.cli("export", "output", "--format", "harbor", "--to", "harbor")
    for folder in (task, tmp_path / "harbor" / PRICES):
        assert f"FROM {image} AS" in (folder / "environment/Dockerfile").read_text()


def test_a_named_image_is_kept_and_its_version_is_looked_for(tmp_path):
    for image in ("company/build:7", "mirror.example/library/python:3.12-bookworm"):
        assert found(tmp_path, "python", image=image).image == image
    with pytest.raises(SetupError, match="need Node 98"):
        found(tmp_path, "javascript", image="node:98-bookworm")
    with pytest.raises(SetupError, match=r"validated with 3\.12, and exported on .*python:3\.9"):
        found(tmp_path, "python", version="3.12", image="python:3.9")
