"""Choosing between this machine's Node and one from conda-forge."""

import json
import subprocess

import pytest

from stress_stack.backends.javascript import LANGUAGE as JAVASCRIPT
from stress_stack.domain.errors import SetupError
from support.sandboxes import require

BUILD_TOOL = JAVASCRIPT.build_tool


def version_found(files, version=None):
    texts = {"package.json": b"{}", **{path: text.encode() for path, text in files.items()}}
    project = BUILD_TOOL.detect(texts, BUILD_TOOL.layout(texts))
    return version_of(dict(BUILD_TOOL.toolchain(project, version).find_on_host().programs)["node"])


def version_of(node):
    return subprocess.check_output([node, "--version"], text=True).strip()[1:]


@pytest.fixture
def own(monkeypatch, tmp_path):
    """This machine's only Node. conda-forge's mirror is an empty folder."""
    require("node", "npm")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("CONDA_CHANNEL_ALIAS", tmp_path.as_uri())
    return version_of("node")


def test_a_preference_that_cannot_be_met_gives_way(own):
    assert version_found({".nvmrc": "98"}) == own


def test_a_release_that_cannot_be_had_gives_way_to_its_series(own):
    assert version_found({}, f"{own.partition('.')[0]}.999") == own


def test_a_need_that_cannot_be_met_says_what_to_install(own):
    files = {"package.json": json.dumps({"engines": {"node": ">=98"}}), ".nvmrc": "98"}
    with pytest.raises(
        SetupError, match=r"(?s)need Node 98, which this machine lacks.*Install Node 98"
    ):
        version_found(files)
