"""A Python that this machine lacks."""

import pytest

from stress_stack.backends.python import toolchain
from stress_stack.domain.errors import DownloadError
from stress_stack.sandbox import conda_forge


@pytest.fixture(autouse=True)
def _no_python(monkeypatch):
    monkeypatch.setattr(toolchain, "_candidates", lambda _: iter(()))


def test_it_comes_from_conda_forge_and_runs_tests(open_locker):
    files = {
        "test_it.py": "import os, sqlite3, ssl, sys\n"
        "def test_it(): os.stat(sys.base_prefix + '/conda-meta')"
    }
    locked = open_locker().lock(files)
    assert locked.lock.toolchain_version.startswith("3.12.")
    assert "1 passed" in locked.sh("pytest -q")


def test_a_failed_download_does_not_say_that_there_is_none(monkeypatch, tmp_path, index):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv(conda_forge.MIRROR_VARIABLE, f"http://127.0.0.1:{index.port}")
    with pytest.raises(DownloadError, match=r"python=3\.11"):
        toolchain.find_python("3.11")
