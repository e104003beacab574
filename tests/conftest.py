"""Keeps every test apart from the settings of whoever runs it."""

import os
from collections.abc import Iterator
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("support.conformance", "support.dialects", "support.edited_tests")
settings.register_profile(
    "quick",
    max_examples=50,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def isolated_session(tmp_path_factory: pytest.TempPathFactory) -> Iterator[None]:
    """Session-wide, so that it also covers the fixtures that several tests share."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("GIT_", "STRESS_STACK_")) and not name.startswith("GIT_SSL_"):
                patch.delenv(name)
            # No test may spend the user's key, or take itself for their agent's child.
            if name.startswith(("OPENROUTER_", "T3CODE_", "ORCA_", "CONDUCTOR_")):
                patch.delenv(name)
        # Pants gives subprocesses the source by a relative path, and the current folder with it.
        if "__PEX_EXTRA_SYS_PATH__" in os.environ:
            patch.setenv("__PEX_EXTRA_SYS_PATH__", str(Path(__file__).parents[1] / "src"))
        patch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
        patch.setenv("GIT_CONFIG_NOSYSTEM", "1")
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
        yield


@pytest.fixture(autouse=True)
def isolated_config(
    tmp_path_factory: pytest.TempPathFactory, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
