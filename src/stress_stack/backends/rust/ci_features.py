"""How CI and task files call `cargo test`: with which features, and on which members."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from stress_stack.backends.ci import CiJob, arguments_of, ci_jobs
from stress_stack.backends.config_files import ConfigFiles, string, strings, table
from stress_stack.backends.rust.manifests import Manifest
from stress_stack.backends.rust.runner.packages import feature_closure
from stress_stack.domain.files import Files

NEEDS_NIGHTLY = re.compile(r"nightly|unstable")

_TEST = r"\bcargo(?:\s+\+stable)?\s+(?:test|nextest\s+run|llvm-cov|tarpaulin|(?:hack|insta)\s+test)"
_NOT_FOR_TESTS = re.compile(rf"{NEEDS_NIGHTLY.pattern}|docs_?rs|doc[-_]cfg|dep-of-std|bench|fuzz")
_NOT_THE_SUITE = re.compile(r"--(no-default-features|target|bench(es)?|manifest-path)(?![\w-])")
_ALL = re.compile(r"\ball[- ]features\b|--each-feature|--feature-powerset")
_FEATURES = re.compile(r"""(?:--features|(?<!\S)-F)[= ]\s*("[^"]*"|'[^']*'|\S+)""")
_PACKAGES = re.compile(r"(?:--package|(?<!\S)-p)[= ]\s*(\S+)")
_HOLDS_OPTIONS = re.compile(r"(?i)feature|flag|args|options")


@dataclass(frozen=True)
class CargoTest:
    """One call of it."""

    arguments: str
    origin: str

    @property
    def packages(self) -> list[str]:
        return _PACKAGES.findall(self.arguments)

    def features_of(self, package: Manifest) -> list[str]:
        """Those that it turns on beyond the default ones, and that a stable Rust can build."""
        name, declared = string(package.package, "name"), package.features()
        if _NOT_THE_SUITE.search(self.arguments) or name not in (self.packages or [name]):
            return []
        words = re.findall(r"[\w/+.-]+", " ".join(_FEATURES.findall(self.arguments)))
        named = (
            declared if _ALL.search(self.arguments) else {w.removeprefix(f"{name}/") for w in words}
        )
        return sorted(
            feature
            for feature in declared.keys() - feature_closure(["default"], declared)
            if feature in named
            if not any(map(_NOT_FOR_TESTS.search, feature_closure([feature], declared)))
        )


def cargo_tests(files: Files, root: str) -> list[CargoTest]:
    jobs = list(ci_jobs(ConfigFiles(files, "")))
    calls = [call for job in jobs if not job.is_side_job for call in _calls_of(job)]
    parsed = {job.origin for job in jobs}
    others = (CargoTest(*found) for found in arguments_of(_TEST, files, root))
    return calls + [call for call in others if call.origin not in parsed]


def tests_members_together(workspace: Manifest, calls: Sequence[CargoTest]) -> bool:
    """If so, each member and dependency has the features that any member asks of it."""
    if any(re.search(r"--(workspace|all)(?![\w-])", call.arguments) for call in calls):
        return True
    is_default = not workspace.package or table(workspace.content, "workspace").get(
        "default-members"
    )
    return bool(is_default) and (not calls or any(not call.packages for call in calls))


def _calls_of(job: CiJob) -> Iterator[CargoTest]:
    """A call with a variable is taken once for each value that the job may give it."""
    values = [
        value
        for holder in (*job.settings, job.variables)
        for key in filter(_HOLDS_OPTIONS.search, holder)
        for value in strings(holder, key)
    ]
    lines = [
        " ".join(w.replace(" ", ",") for w in words)
        for words in (*job.commands, *job.conditional_commands)
    ]
    # An action may start cargo, and be given its command as an input.
    actions = (inputs for inputs in job.settings if string(inputs, "command") == "test")
    lines += [f"cargo test {string(inputs, 'args')}" for inputs in actions]
    for line in lines:
        if found := re.search(rf"{_TEST}\b(.*)", line):
            arguments = found[1].partition(" -- ")[0]
            yield CargoTest(arguments, job.origin)
            for value in values if "$" in arguments else ():
                is_list = not value.startswith("-") and not _ALL.search(value)
                text = value.replace(" ", ",") if is_list else value
                yield CargoTest(text.join(re.split(r"\$\{?\w+\}?", arguments)), job.origin)
