"""Takes out of the repository's pytest settings whatever would change how tests are run."""

from __future__ import annotations

import re
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generator

import pytest

from .search_path import SearchPath

if TYPE_CHECKING:
    from .channel import Plan

_BLOCKED = (
    *("pytest_cov", "randomly", "random_order", "random-order", "reverse", "rerunfailures"),
    *("flaky", "pytest-retry", "sugar", "pytest-testmon", "testmon", "instafail", "pretty"),
)
_MARKERS = ("flaky", "no_cover", "random_order", "xdist_group")
_WITH_VALUE = re.compile(
    r"(-n|--(numprocesses|maxprocesses|dist|tx|max-worker-restart|rsyncdir|cov|cov-report"
    r"|cov-config|cov-fail-under|cov-context|reruns|reruns-delay|only-rerun|rerun-except))$"
)
_DROPPED = re.compile(r"-n(\d+|auto|logical)$|(-d|-f|--looponfail|--forked|--boxed)$")
_SETTINGS = {
    **dict.fromkeys(("usepdb", "trace", "lf", "failedfirst", "newfirst", "cacheshow"), False),
    **dict.fromkeys(("stepwise", "stepwise_skip", "stepwise_reset", "collectonly"), False),
    **dict.fromkeys(("setuponly", "setupplan", "showlocals", "fulltrace", "runxfail"), False),
    **dict.fromkeys(("xmlpath", "pastebin", "durations", "htmlpath", "report_log"), None),
    "maxfail": 0,
    "continue_on_collection_errors": True,
    "tbstyle": "short",
    "color": "no",
    "verbose": -1,
    "reportchars": "N",
    "disable_warnings": True,
}


class Configuration:
    def __init__(self, plan: Plan, search_path: SearchPath) -> None:
        self._options = plan["options"]
        self._scratch = plan["scratch"]
        self._search_path = search_path

    def arguments(self) -> list[str]:
        """No path is among them, so pytest finds the root and settings of a plain run."""
        return [
            *_without_plugin_options(self._options),
            *(f"-pno:{plugin}" for plugin in _BLOCKED),
            f"--basetemp={self._scratch}/tmp",
            f"--override-ini=cache_dir={self._scratch}/cache",
            "--override-ini=required_plugins=",
            "--override-ini=console_output_style=classic",
        ]

    def pytest_addoption(self, pluginmanager: Any) -> None:
        consider = pluginmanager.consider_pluginarg

        def consider_if_installed(name: str) -> None:
            try:
                consider(name)
            except (ImportError, pytest.UsageError):
                if find_spec(name.partition(".")[0]) is not None:
                    raise

        pluginmanager.consider_pluginarg = consider_if_installed
        # A conftest may implement the hooks of a plugin that isn't there.
        pluginmanager.check_pending = lambda: None

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(
        self, early_config: Any, parser: Any, args: list[str]
    ) -> Generator[None, Any, None]:
        self._search_path.open()
        # The settings of a plugin that isn't there are unknown; the second name is pytest 6.0's.
        early_config._validate_config_options = early_config._validate_keys = lambda: None
        kept = _without_plugin_options(args)
        if kept != args:
            args[:] = kept
            early_config.known_args_namespace.file_or_dir = parser.parse_known_args(
                kept
            ).file_or_dir
        yield
        # Only now are the options that conftests add known.
        if len(args) > len(self.arguments()) - len(self._options):
            args[:] = _without(args, parser.parse_known_and_unknown_args(args)[1])

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, Any, None]:
        vars(config.option).update(_SETTINGS)
        for marker in _MARKERS:
            config.addinivalue_line("markers", f"{marker}: has no effect in this run")
        yield


def _without_plugin_options(arguments: list[str]) -> list[str]:
    named = [
        argument
        for argument in arguments
        if _WITH_VALUE.match(argument.partition("=")[0]) or _DROPPED.match(argument)
    ]
    return _without(arguments, named)


def _without(arguments: list[str], options: list[str]) -> list[str]:
    """An option's value goes with it. After an unknown option, only a path is not its value."""
    kept, dropped = [], ""
    for argument in arguments:
        if argument.startswith("-"):
            if argument in options:
                dropped = "" if "=" in argument else argument
                continue
        elif dropped and (_WITH_VALUE.match(dropped) or not Path(argument).exists()):
            dropped = ""
            continue
        dropped = ""
        kept.append(argument)
    return kept
