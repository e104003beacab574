"""What a repository's CI jobs and task files say of running its tests."""

import re
from collections.abc import Iterator
from posixpath import basename, dirname

from stress_stack.backends.build_tool import Fact
from stress_stack.backends.go.facts import Kind
from stress_stack.domain.files import Files

_CI = re.compile(r"\.(github/workflows|circleci)/[^/]+\.ya?ml|\.gitlab-ci\.yml|\.travis\.yml")
_TASK_FILES = ("makefile", "gnumakefile", "justfile", "taskfile.yml", "taskfile.yaml")
_TEST = re.compile(r"^[^#\n]*?(?:(?:\bgo|\$[({]GO[)}])\s+test|\bgotestsum)\b([^\n;|&#]*)", re.M)
_TAGS = re.compile(r"""\s--?tags[= ]\s*(?:"([^"]*)"|'([^']*)'|(\S+))""")
_NOT_THE_SUITE = re.compile(r"\s--?(bench|fuzz)\b")
_INSTALL = re.compile(r"\bapt(?:-get)?\s[^\n;|&#]*?\binstall\b([^\n;|&#]*)")


def usual_options(files: Files, root: str) -> Iterator[Fact]:
    """The build tags that every `go test` has, and `-short` if each has that."""
    calls = [
        (arguments, path)
        for path, text in _scripts(files, root)
        for arguments in _TEST.findall(text)
        if not _NOT_THE_SUITE.search(arguments)
    ]
    if not calls:
        return
    if tags := set.intersection(*(_tags(arguments) for arguments, _ in calls)):
        yield Fact(Kind.TEST_OPTION, f"-tags={','.join(sorted(tags))}", calls[0][1])
    if all("-short" in arguments.split() for arguments, _ in calls):
        yield Fact(Kind.TEST_OPTION, "-short", calls[0][1])


def system_packages(files: Files, root: str) -> Iterator[Fact]:
    """The headers and libraries that cgo may need."""
    for path, text in _scripts(files, root):
        for name in " ".join(_INSTALL.findall(text)).split():
            if re.fullmatch(r"lib[a-z0-9+.-]+|[a-z0-9][a-z0-9+.-]*-dev", name):
                yield Fact(Kind.SYSTEM_PACKAGE, name, path)


def _scripts(files: Files, root: str) -> Iterator[tuple[str, str]]:
    for path in sorted(files):
        if _CI.fullmatch(path) or (dirname(path) == root and basename(path).lower() in _TASK_FILES):
            text = files[path].decode("utf-8-sig", errors="replace").replace("\r", "")
            yield path, text.replace("\\\n", " ")


def _tags(arguments: str) -> set[str]:
    listed = " ".join(map("".join, _TAGS.findall(arguments)))
    return {tag for tag in re.split(r"[\s,]+", listed) if re.fullmatch(r"[\w.]+", tag)}
