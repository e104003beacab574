"""Installing from conda-forge, here from a channel of our own behind a mirror."""

import hashlib
import io
import json
import subprocess
import tarfile

import pytest

from stress_stack.domain.errors import DownloadError, SetupError
from stress_stack.sandbox.conda_forge import provide, solve
from support.product import cli


def publish(mirror, version):
    """A package with one program, which prints its version."""
    folder = mirror / "conda-forge/noarch"
    folder.mkdir(parents=True, exist_ok=True)
    index = {"name": "scales", "version": version, "build": "0", "build_number": 0}
    index |= {"depends": [], "subdir": "noarch", "noarch": "generic"}
    files = {
        "info/index.json": json.dumps(index),
        "info/files": "bin/scales\n",
        "bin/scales": f"#!/bin/sh\necho {version}\n",
    }
    package = folder / f"scales-{version}-0.tar.bz2"
    with tarfile.open(package, "w:bz2") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(text), 0o755
            archive.addfile(member, io.BytesIO(text.encode()))
    listing = folder / "repodata.json"
    packages = json.loads(listing.read_text())["packages"] if listing.exists() else {}
    packages[package.name] = index | {"sha256": hashlib.sha256(package.read_bytes()).hexdigest()}
    listing.write_text(json.dumps({"packages": packages}))
    return package


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("CONDA_CHANNEL_ALIAS", (tmp_path / "private-mirror").as_uri())
    return tmp_path / "private-mirror"


def version_of(prefix):
    return subprocess.check_output([prefix.path / "bin/scales"], text=True).strip()


def test_what_was_provided_or_pinned_keeps_its_version(mirror):
    publish(mirror, "1.0")
    first, pins = provide("scales=1"), solve(["scales"], "linux/amd64")
    publish(mirror, "1.1")
    assert (version_of(provide("scales=1")), first.versions) == ("1.0", {"scales": "1.0"})
    assert version_of(provide(*pins)) == "1.0"
    assert version_of(provide("scales")) == "1.1"


def test_no_file_that_a_sandbox_sees_names_the_mirror(mirror):
    publish(mirror, "1.0")
    files = [path for path in provide("scales").path.rglob("*") if path.is_file()]
    assert files and not any(b"private-mirror" in path.read_bytes() for path in files)


@pytest.mark.parametrize("spec", ["scales=2", "other::scales", "file:///tmp/scales-1.0-0.tar.bz2"])
def test_what_the_channel_lacks_is_refused(mirror, spec):
    publish(mirror, "1.0")
    with pytest.raises(SetupError, match="scales"):
        provide(spec)


def test_a_failed_download_is_tried_again(mirror):
    package = publish(mirror, "1.0")
    content = package.read_bytes()
    package.unlink()
    with pytest.raises(DownloadError, match="CONDA_CHANNEL_ALIAS"):
        provide("scales")
    package.write_bytes(content)
    assert version_of(provide("scales")) == "1.0"


def test_pruning_leaves_what_a_running_process_uses(mirror, tmp_path):
    publish(mirror, "1.0")
    used = provide("scales").path.parent
    unused = used.with_name("0" * 16)
    unused.mkdir()
    cli("cache", "prune", "--all", cwd=tmp_path, store=tmp_path / "store")
    assert used.exists() and not unused.exists()
