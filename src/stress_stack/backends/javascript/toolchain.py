"""Which Node a project gets, in an image and on this machine."""

import hashlib
import os
import re
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from stress_stack.backends.build_tool import Project
from stress_stack.backends.host_toolchains import host_toolchain
from stress_stack.backends.javascript.facts import Kind
from stress_stack.domain.errors import SetupError, SpecError
from stress_stack.sandbox.protocol import HostToolchain, ToolchainRequest

OLDEST = 18
NPM_FOLDER = "npm-package"
_PREFERRED = 22
# An earlier release has images only on a Debian whose packages are no longer kept up.
_FIRST_ON_BOOKWORM = {18: [17, 0], 20: [4, 0]}
_LONG_TERM = range(OLDEST, 28, 2)
_CLAUSE = re.compile(r"(>=|<=|[<>^~=]?)\s*v?(\d+)((?:\.[\dxX*]+)*)")
_MANAGED = (
    ".nvm/versions/node/*/bin/node",
    ".local/share/fnm/node-versions/*/installation/bin/node",
    ".local/share/mise/installs/node/*/bin/node",
    ".volta/tools/image/node/*/bin/node",
    ".asdf/installs/nodejs/*/bin/node",
)


def toolchain_request(project: Project | None, version: str | None) -> ToolchainRequest:
    project = project or Project("javascript", "", ())
    if version is not None:
        given = re.fullmatch(r"(\d+)(\.\d+){0,2}", version)
        if not given or int(given[1]) < OLDEST:
            raise SpecError(
                f"stages.deps.toolchain is {version!r}, which is not Node {OLDEST} or later.",
                'Give a version such as "22".',
            )
    best = min(_LONG_TERM, key=partial(_unfitness, project))
    return ToolchainRequest(f"node:{version or best}-bookworm", partial(_find, project, version))


def versions_as_of(day: str) -> list[str]:
    """From the newest that had long-term support by then: since 18, in 2022, one each October."""
    newest = OLDEST + 2 * (int(day[:4]) - 2022 - (day[5:7] < "10"))
    return [str(major) for major in range(max(newest, OLDEST), _PREFERRED, 2)]


def allows(wanted: str, major: int) -> bool:
    """Whether an npm range has some release of this major version."""
    for choice in wanted.split("||"):
        choice = re.sub(r"(\S+)\s+-\s+(\S+)", r">=\1 <=\2", choice)
        if all(_meets(major, *clause) for clause in _CLAUSE.findall(choice)):
            return True
    return False


def _meets(major: int, operator: str, number: str, rest: str) -> bool:
    bound = int(number)
    if operator == "<":
        return major < bound + bool(rest.strip(".0xX*"))
    if operator == ">":
        return major >= bound + (not rest)
    return {">=": major >= bound, "<=": major <= bound}.get(operator, major == bound)


def _unfitness(project: Project, major: int) -> tuple[bool, int, int]:
    is_allowed = all(allows(wanted, major) for wanted in project.values(Kind.NODE_REQUIRES))
    aim = int(next(iter(project.values(Kind.NODE_PREFERRED)), _PREFERRED))
    return not is_allowed, abs(major - aim), -major


def _find(project: Project, version: str | None) -> HostToolchain:
    found = [
        (release, node, npm)
        for node in dict.fromkeys(_candidates())
        if (npm := _npm_of(node))
        and (release := _release(node))
        and int(release.partition(".")[0]) >= OLDEST
        and (version is None or f"{release}.".startswith(f"{version}."))
    ]
    if not found:
        raise SetupError(
            f"This machine has no Node {version or f'{OLDEST} or later'} with npm.",
            "Install it, use Docker, or set stages.deps.toolchain.",
        )
    release, node, npm = min(found, key=lambda f: _unfitness(project, int(f[0].partition(".")[0])))
    # npm has copies of some popular libraries, so with one of those it serves only to install.
    name = project.name
    has_copy = bool(name) and (npm.name == name or any(npm.glob(f"**/node_modules/{name}/")))
    commands = {"npm": npm / "bin/npm-cli.js", "npx": npm / "bin/npx-cli.js"}
    identity = f"{node.stat().st_size} {has_copy} ".encode() + (npm / "package.json").read_bytes()
    prefix = node.parent.parent
    libraries = [] if prefix in (Path("/"), Path("/usr")) else prefix.glob("lib/*.so*")
    return host_toolchain(
        f"node-{release}-{hashlib.sha256(identity).hexdigest()[:16]}",
        binds=(node, *libraries, *prefix.glob("include/node"), *(() if has_copy else (npm,))),
        programs=(("node", node), *(() if has_copy else commands.items())),
        installers=((NPM_FOLDER, npm),),
        image=_image_of(release),
    )


def _image_of(release: str) -> str:
    major, *rest = map(int, release.split("."))
    if major == 19:  # It ended before Debian 12 came out.
        return f"node:{release}"
    return f"node:{release if rest >= _FIRST_ON_BOOKWORM.get(major, []) else major}-bookworm"


def _candidates() -> Iterator[Path]:
    for folder in map(Path, os.get_exec_path()):
        # A relative entry would reach into the repository, and a shim's answer follows the folder.
        if folder.is_absolute() and folder.name != "shims" and os.access(folder / "node", os.X_OK):
            yield (folder / "node").resolve()
    home = Path(os.path.expanduser("~"))  # noqa: PTH111 (Path.home raises when there is none)
    for pattern in _MANAGED:
        yield from sorted((path.resolve() for path in home.glob(pattern)), reverse=True)


def _npm_of(node: Path) -> Path | None:
    places = (
        node.parent.parent / "lib/node_modules/npm",
        (node.parent / "npm").resolve().parents[1],
    )
    return next((place.resolve() for place in places if (place / "bin/npm-cli.js").is_file()), None)


def _release(node: Path) -> str:
    try:
        answer = subprocess.run(
            [node, "--version"], capture_output=True, timeout=30, cwd="/"
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ""
    found = re.match(rb"v(\d+\.\d+\.\d+)", answer)
    return found[1].decode() if found else ""
