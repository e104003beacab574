"""Which versions of Node suit a project, and where this machine has one."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from stress_stack.backends.build_tool import Project
from stress_stack.backends.host_toolchains import (
    fingerprint,
    home_folder,
    host_toolchain,
    output_of,
    programs_on_path,
)
from stress_stack.backends.javascript.detection import NodeFact
from stress_stack.domain.errors import SetupError
from stress_stack.sandbox.protocol import HostToolchain

OLDEST = 18
_NPM_FOLDER = "npm-package"
PREFERRED = 22
# Images of earlier releases exist only on a Debian whose packages are no longer served.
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


def best_major(project: Project) -> int:
    """The long-term release that the project allows, nearest to the one that it prefers."""
    return min(_LONG_TERM, key=partial(_unfitness, project))


def find_node(project: Project, version: str | None) -> HostToolchain:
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
    # npm bundles some popular libraries. If the project is one of them, npm would give the answers
    # away, so only installs may see it.
    name = project.name
    has_copy = bool(name) and (npm.name == name or any(npm.glob(f"**/node_modules/{name}/")))
    commands = {"npm": npm / "bin/npm-cli.js", "npx": npm / "bin/npx-cli.js"}
    identity = f"{node.stat().st_size} {has_copy} ".encode() + (npm / "package.json").read_bytes()
    prefix = node.parent.parent
    libraries = [] if prefix in (Path("/"), Path("/usr")) else prefix.glob("lib/*.so*")
    return host_toolchain(
        fingerprint("node", release, identity),
        binds=(node, *libraries, *prefix.glob("include/node"), *(() if has_copy else (npm,))),
        programs=(("node", node), *(() if has_copy else commands.items())),
        installers=((_NPM_FOLDER, npm),),
        image=_image_of(release),
    )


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
    is_allowed = all(allows(wanted, major) for wanted in project.values(NodeFact.NODE_REQUIRES))
    aim = int(next(iter(project.values(NodeFact.NODE_PREFERRED)), PREFERRED))
    return not is_allowed, abs(major - aim), -major


def _image_of(release: str) -> str:
    major, *rest = map(int, release.split("."))
    if major == 19:  # It ended before Debian 12 came out.
        return f"node:{release}"
    return f"node:{release if rest >= _FIRST_ON_BOOKWORM.get(major, []) else major}-bookworm"


def _candidates() -> Iterator[Path]:
    yield from (program.resolve() for program in programs_on_path("node"))
    for pattern in _MANAGED:
        yield from sorted((path.resolve() for path in home_folder().glob(pattern)), reverse=True)


def _npm_of(node: Path) -> Path | None:
    places = (
        node.parent.parent / "lib/node_modules/npm",
        (node.parent / "npm").resolve().parents[1],
    )
    return next((place.resolve() for place in places if (place / "bin/npm-cli.js").is_file()), None)


def _release(node: Path) -> str:
    found = re.match(r"v(\d+\.\d+\.\d+)", output_of(node, "--version"))
    return found[1] if found else ""
