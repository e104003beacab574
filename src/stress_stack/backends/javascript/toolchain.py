"""Finds the Node that a project wants on this machine, or else installs it from conda-forge."""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from stress_stack.backends.build_tool import Project
from stress_stack.backends.host_toolchains import (
    fingerprint,
    home_folder,
    host_toolchain,
    output_of,
    programs_on_path,
)
from stress_stack.backends.javascript.node_versions import (
    OLDEST,
    PREFERRED,
    Release,
    best_major,
    release_of,
    unfitness,
)
from stress_stack.domain.errors import DownloadError, SetupError
from stress_stack.sandbox.conda_forge import Prefix, provide
from stress_stack.sandbox.protocol import HostToolchain

_NPM_FOLDER = "npm-package"
# Images of earlier releases exist only on a Debian whose packages are no longer served.
_FIRST_ON_BOOKWORM = {18: (18, 17), 20: (20, 4)}
_MANAGED = (
    ".nvm/versions/node/*/bin/node",
    ".local/share/fnm/node-versions/*/installation/bin/node",
    ".local/share/mise/installs/node/*/bin/node",
    ".volta/tools/image/node/*/bin/node",
    ".asdf/installs/nodejs/*/bin/node",
)
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Node:
    release: Release
    program: Path
    npm: Path
    provided: Prefix | None = None

    @property
    def version(self) -> str:
        return ".".join(map(str, self.release))


def find_node(project: Project, version: str | None) -> HostToolchain:
    node = _of_version(version) if version else _suiting(project)
    # npm bundles some popular libraries. If the project is one of them, npm would give the answers
    # away, so only installs may see it.
    name, npm = project.name, node.npm
    has_copy = bool(name) and (npm.name == name or any(npm.glob(f"**/node_modules/{name}/")))
    commands = {"npm": npm / "bin/npm-cli.js", "npx": npm / "bin/npx-cli.js"}
    identity = f"{node.program.stat().st_size} {has_copy} ".encode()
    identity += (npm / "package.json").read_bytes()
    prefix = node.program.parent.parent
    if node.provided:
        identity += node.provided.fingerprint.encode()
        binds, masks = [prefix], [npm.parent]
    else:
        libraries = [] if prefix in (Path("/"), Path("/usr")) else prefix.glob("lib/*.so*")
        binds, masks = [node.program, *libraries, *prefix.glob("include/node")], []
    return host_toolchain(
        fingerprint("node", node.version, identity),
        binds=(*binds, *(() if has_copy else (npm,))),
        programs=(("node", node.program), *(() if has_copy else commands.items())),
        masks=masks,
        installers=((_NPM_FOLDER, npm),),
        image=_image_of(node),
    )


def _suiting(project: Project) -> _Node:
    major = best_major(project)
    own = min(
        _installed(),
        key=lambda node: (unfitness(project, node.release), abs(node.release[0] - PREFERRED)),
        default=None,
    )
    if own and unfitness(project, own.release) <= unfitness(project, (major,)):
        return own
    try:
        return _provided(str(major))
    except (SetupError, DownloadError) as error:
        if own and not unfitness(project, own.release)[0]:
            _log.info(
                "Using Node %s, though the project prefers %d. %s", own.version, major, error.cause
            )
            return own
        raise _unavailable(str(major), error) from error


def _of_version(version: str) -> _Node:
    """A task names the release that it was validated on, which conda-forge may have skipped."""
    wanted, installed = release_of(version), list(_installed())
    if own := next((node for node in installed if node.release[: len(wanted)] == wanted), None):
        return own
    try:
        return _provided(version)
    except (SetupError, DownloadError) as error:
        if len(wanted) == 1:
            raise _unavailable(version, error) from error
        near = _of_version(str(wanted[0]))
        _log.info("Using Node %s in place of %s. %s", near.version, version, error.cause)
        return near


def _unavailable(version: str, error: SetupError | DownloadError) -> SetupError:
    return SetupError(
        f"The tests need Node {version}, which this machine lacks. {error.cause}",
        f"Install Node {version} with npm, on PATH or through nvm, fnm, mise, volta or asdf. "
        "Or use Docker.",
    )


def _provided(version: str) -> _Node:
    prefix = provide(f"nodejs={version}")
    npm = prefix.path / "lib/node_modules/npm"
    release = release_of(".".join(re.findall(r"\d+", prefix.versions["nodejs"])[:3]))
    return _Node(release, prefix.path / "bin/node", npm, prefix)


def _image_of(node: _Node) -> str:
    major = node.release[0]
    if major == 19:  # It ended before Debian 12 came out.
        return f"node:{node.version}"
    has_image = node.release >= _FIRST_ON_BOOKWORM.get(major, ())
    return f"node:{node.version if has_image else major}-bookworm"


def _installed() -> Iterator[_Node]:
    for program in dict.fromkeys(_candidates()):
        npm = _npm_of(program)
        found = npm and re.match(r"v(\d+\.\d+\.\d+)", output_of(program, "--version"))
        if npm and found and release_of(found[1]) >= (OLDEST,):
            yield _Node(release_of(found[1]), program, npm)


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
