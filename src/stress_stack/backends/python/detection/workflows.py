"""CI jobs: GitHub Actions, GitLab CI and Travis."""

import re
from dataclasses import dataclass

import yaml

from stress_stack.backends.python.detection.commands import (
    read_command,
    read_variable,
    runs_tests,
    split_commands,
)
from stress_stack.backends.python.detection.findings import Findings, Use
from stress_stack.backends.python.documents import (
    Documents,
    Table,
    items,
    string,
    strings,
    table,
)

_FILE = re.compile(r"\.github/workflows/[^/]+\.ya?ml|\.gitlab-ci\.yml|\.travis\.yml")
_SIDE_JOB = re.compile(
    r"(?i)(?<![a-z])(docs?|lint\w*|release|publish|deploy|bench\w*|nightly|downstream|fuzz\w*"
    r"|integration|e2e|min(imum|imal)?|oldest|lowest|wheels?)(?![a-z])"
)
_OTHER_SYSTEM = re.compile(r"(?i)^(windows|macos)|==\s*'(windows|macos)|\(\S+, '(windows|macos)")


@dataclass(frozen=True)
class Job:
    label: str
    script: str
    occasional: str
    """The commands of steps that run only in some builds."""
    pythons: list[str]
    variables: Table


def read_workflows(findings: Findings) -> None:
    top = Documents(findings.documents.files, "")
    for path in sorted(filter(_FILE.fullmatch, top.files)):
        document = top.parse(path, _yaml)
        for job in _github_jobs(document) if "/" in path else _script_jobs(document):
            _read_job(findings, job, path)
    findings.documents.malformed |= top.malformed


def _read_job(findings: Findings, job: Job, origin: str) -> None:
    commands, occasional = split_commands(job.script), split_commands(job.occasional)
    is_main = not _SIDE_JOB.search(f"{origin} {job.label}") and any(
        runs_tests(words) or {"tox", "nox"} & set(words) for words in commands + occasional
    )
    for words in commands:
        read_command(findings, words, Use.TESTS if is_main else Use.OTHER, origin)
    for words in occasional:
        is_needed = is_main and ({"apt", "apt-get"} & set(words) or runs_tests(words))
        read_command(findings, words, Use.TESTS if is_needed else Use.OTHER, origin)
    if is_main:
        for version in job.pythons:
            findings.python_tested(version, origin)
        for name, value in job.variables.items():
            read_variable(findings, name, string(value), origin)


def _github_jobs(document: Table) -> list[Job]:
    jobs = []
    for label, job in table(document, "jobs").items():
        if _OTHER_SYSTEM.search(string(job, "runs-on")):
            continue
        steps = [
            step for step in items(job, "steps") if not _OTHER_SYSTEM.search(string(step, "if"))
        ]
        matrix = table(job, "strategy", "matrix")
        settings = [matrix, *items(matrix, "include"), *(table(step, "with") for step in steps)]
        jobs.append(
            Job(
                label,
                script="\n".join(string(step, "run") for step in steps if not string(step, "if")),
                occasional="\n".join(string(step, "run") for step in steps if string(step, "if")),
                pythons=[
                    version
                    for setting in settings
                    for key in table(setting)
                    if key.startswith("py")
                    for version in strings(setting, key)
                ],
                variables={
                    name: value
                    for holder in (document, job, *steps)
                    for name, value in table(holder, "env").items()
                },
            )
        )
    return jobs


def _script_jobs(document: Table) -> list[Job]:
    """GitLab's jobs, or the one that a whole Travis file is."""
    jobs = []
    for label, job in {"": document, **document}.items():
        if strings(job, "script"):
            keys = ("before_install", "install", "before_script", "script")
            shared = strings(document, "before_script")
            script = "\n".join(shared + [line for key in keys for line in strings(job, key)])
            image = (string(job, "image") or string(document, "image")).removeprefix("python:")
            jobs.append(
                Job(label, script, "", [image, *strings(job, "python")], table(job, "variables"))
            )
    return jobs


def _yaml(text: str) -> Table:
    try:
        # The base loader makes only strings, so that Python 3.10 isn't read as the number 3.1.
        return table(yaml.load(text, yaml.BaseLoader))
    except yaml.YAMLError as error:
        raise ValueError("not YAML") from error
