"""What a repository's CI jobs and task files say about installing it and running its tests.

`ci_jobs` parses the jobs, for a back end that must tell the test job from the others.
`arguments_of` and `apt_packages` only search the text, and so also cover Makefiles and the like.
"""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from posixpath import basename, dirname

from stress_stack.backends.config_files import (
    ConfigFiles,
    Table,
    items,
    string,
    strings,
    table,
    text_of,
)
from stress_stack.domain.files import Files

_CI_FILE = re.compile(r"\.(github/workflows|circleci)/[^/]+\.ya?ml|\.gitlab-ci\.yml|\.travis\.yml")
_TASK_FILES = ("makefile", "gnumakefile", "justfile", "taskfile.yml", "taskfile.yaml")
_ARGUMENTS = r"([^\n;|&#]*)"
_APT_INSTALL = re.compile(rf"\bapt(?:-get)?\s[^\n;|&#]*?\binstall\b{_ARGUMENTS}")
_SIDE_JOB = re.compile(
    r"(?i)(?<![a-z])(docs?|lint\w*|release|publish|deploy|bench\w*|nightly|downstream|fuzz\w*"
    r"|integration|e2e|min(imum|imal)?|oldest|lowest|wheels?)(?![a-z])"
)
_OTHER_SYSTEM = re.compile(r"(?i)^(windows|macos)|==\s*'(windows|macos)|\(\S+, '(windows|macos)")


@dataclass(frozen=True)
class CiJob:
    origin: str
    """The path of its file."""
    name: str
    commands: list[list[str]]
    conditional_commands: list[list[str]]
    """Those of the steps that run only in some builds."""
    image: str
    settings: list[Table]
    """The tables that may name a toolchain's version, such as the matrix and the steps' inputs."""
    variables: Table
    services: Table
    """The containers that run beside it, by name. Each has an `image`."""

    @property
    def is_side_job(self) -> bool:
        """Whether its name says that it is for docs, linting, releases or an unusual set-up."""
        return bool(_SIDE_JOB.search(f"{self.origin} {self.name}"))


def ci_jobs(top: ConfigFiles) -> Iterator[CiJob]:
    """The Linux jobs of GitHub Actions, GitLab CI and Travis. `top` is the repository's root."""
    for path in sorted(filter(_CI_FILE.fullmatch, top.files)):
        if path.startswith(".github/"):
            yield from _github_jobs(path, top.yaml(path))
        elif "/" not in path:
            yield from _script_jobs(path, top.yaml(path))


def arguments_of(program: str, files: Files, root: str) -> Iterator[tuple[str, str]]:
    """What follows each call of a program, with the file that calls it.

    `program` is a pattern with no capturing group, such as `mvn|mvnw`.
    """
    call = re.compile(rf"^[^#\n]*?(?:{program})\b{_ARGUMENTS}", re.MULTILINE)
    for path, text in _scripts(files, root):
        yield from ((arguments, path) for arguments in call.findall(text))


def apt_packages(files: Files, root: str) -> Iterator[tuple[str, str]]:
    """Each word after an `apt install`, options included, with the file that has it."""
    for path, text in _scripts(files, root):
        yield from ((word, path) for word in " ".join(_APT_INSTALL.findall(text)).split())


def split_commands(script: str) -> list[list[str]]:
    """The words of each simple command in a shell script. One that can't be split is left out."""
    commands: list[list[str]] = []
    script = re.sub(r"\$\{\{.*?\}\}", "$X", script.replace("\\\n", " "))
    for line in script.splitlines():
        # A semicolon may also begin a quoted requirement's marker, as in "x; sys_platform == ...".
        for command in re.split(r"&&|\|\||\s\|\s|;\s+(?!python_|sys_|platform_)", line):
            try:
                commands.append(shlex.split(command, comments=True))
            except ValueError:
                continue
    return [command for command in commands if command]


def _scripts(files: Files, root: str) -> Iterator[tuple[str, str]]:
    """The text of each CI file, and of each task file in the project's folder."""
    for path in sorted(files):
        is_task_file = dirname(path) == root and basename(path).lower() in _TASK_FILES
        if is_task_file or _CI_FILE.fullmatch(path):
            yield path, text_of(files[path]).replace("\\\n", " ")


def _github_jobs(path: str, document: Table) -> Iterator[CiJob]:
    for name, job in table(document, "jobs").items():
        if _OTHER_SYSTEM.search(string(job, "runs-on")):
            continue
        steps = [
            step for step in items(job, "steps") if not _OTHER_SYSTEM.search(string(step, "if"))
        ]
        always = "\n".join(string(step, "run") for step in steps if not string(step, "if"))
        sometimes = "\n".join(string(step, "run") for step in steps if string(step, "if"))
        matrix = table(job, "strategy", "matrix")
        inputs = [table(step, "with") for step in steps]
        yield CiJob(
            path,
            name,
            split_commands(always),
            split_commands(sometimes),
            image="",
            settings=[matrix, *map(table, items(matrix, "include")), *inputs],
            variables={
                variable: value
                for holder in (document, job, *steps)
                for variable, value in table(holder, "env").items()
            },
            services=table(job, "services"),
        )


def _script_jobs(path: str, document: Table) -> Iterator[CiJob]:
    """GitLab's jobs. A Travis file has the same keys at its top level, and is one job."""
    for name, job in {"": document, **document}.items():
        if strings(job, "script"):
            keys = ("before_install", "install", "before_script", "script")
            lines = strings(document, "before_script")
            lines += [line for key in keys for line in strings(job, key)]
            yield CiJob(
                path,
                name,
                split_commands("\n".join(lines)),
                conditional_commands=[],
                image=string(job, "image") or string(document, "image"),
                settings=[table(job)],
                variables={**table(document, "variables"), **table(job, "variables")},
                services=_listed_services(items(job, "services") or items(document, "services")),
            )


def _listed_services(entries: list[object]) -> Table:
    """Each is reached by its image's name, and by its alias if it has one."""
    images = ((string(entry) or string(entry, "name"), entry) for entry in entries)
    return {
        basename(image).partition(":")[0]: {"image": image, "alias": string(entry, "alias")}
        for image, entry in images
    }
