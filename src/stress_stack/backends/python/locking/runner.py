"""The oldest pytest, coverage and common libraries that work on each Python."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Runner:
    pytest: str
    coverage: str
    nearest_pytest: str
    """Preferred where the repository asks for an older one: the newest would break more."""
    day: str
    """By when both had been published, with all that they need."""


_BY_MINOR = {
    8: Runner("6.2.5", "5.5", "6.2.5", "2021-08-31"),
    10: Runner("6.2.5", "6.0", "6.2.5", "2021-10-31"),
    11: Runner("6.2.5", "6.5", "6.2.5", "2022-10-31"),
    12: Runner("7.3.2", "7.2.7", "7.4.4", "2023-10-31"),
    13: Runner("7.4", "7.6.1", "7.4.4", "2024-10-31"),
    14: Runner("8.4", "7.10", "8.4.2", "2025-10-31"),
}
_ITS_PACKAGES = ("pytest", "coverage", "pluggy", "iniconfig", "py", "toml", "tomli")
# Projects often use these themselves, so they move no further than pytest needs.
_SHARED_PACKAGES = {"attrs": "2019-10-02", "packaging": "2020-01-31", "pygments": "2020-10-31"}
_BUILD_TOOLS = {"setuptools": "2024-07-01", "wheel": "2024-07-01", "exceptiongroup": "2024-07-01"}
# Older releases install on Python 3.12 and then fail on import. Each has the day of its floor.
_FLOORS = {
    "py": ("1.11", "2021-11-05"),
    "six": ("1.16", "2021-05-06"),
    "typing-extensions": ("4.6", "2023-05-31"),
    "urllib3": ("1.26.5", "2021-05-31"),
}


def floors(minor: int) -> dict[str, str]:
    return {name: version for name, (version, _) in _FLOORS.items() if minor >= 12}


def runner_for(minor: int) -> Runner:
    return _BY_MINOR[max(known for known in _BY_MINOR if known <= minor)]


def later_days(minor: int, wanted: list[str]) -> dict[str, str]:
    """The packages that an old commit's environment can't take from its own day."""
    plugins = [name for name in wanted if name.startswith("pytest-")]
    days = dict.fromkeys((*_ITS_PACKAGES, *plugins), runner_for(minor).day)
    return (
        {name: _FLOORS[name][1] for name in floors(minor)} | days | _SHARED_PACKAGES | _BUILD_TOOLS
    )
