"""The build tool for Node: pin what the tests need, starting from the repository's own lock."""

import json
import posixpath
import re
import shlex
from collections.abc import Sequence
from functools import partial
from importlib import resources
from pathlib import Path

from stress_stack.backends.build_tool import (
    SCRIPTS,
    BuildTool,
    CommonFact,
    Lock,
    LockContext,
    LockRequest,
    Project,
    working_text,
)
from stress_stack.backends.javascript.detection import detect_project
from stress_stack.backends.javascript.facts import NodeFact
from stress_stack.backends.javascript.layout import find_layout
from stress_stack.backends.javascript.lock import InstallFiles
from stress_stack.backends.javascript.manifests import NodeWorkspace
from stress_stack.backends.javascript.node_versions import (
    OLDEST,
    PREFERRED,
    allows,
    best_major,
    release_of,
)
from stress_stack.backends.javascript.package_managers import Installer
from stress_stack.backends.javascript.toolchain import find_node
from stress_stack.backends.recipes import bare_recipe, image_tools
from stress_stack.domain.errors import BuildError, DownloadError, SpecError
from stress_stack.domain.files import Files, Layout
from stress_stack.domain.runner_protocol import RunReport
from stress_stack.sandbox.log import is_transient
from stress_stack.sandbox.protocol import ToolchainRequest
from stress_stack.store.trees import Edit, Entry, Mode, Tree

_REQUIREMENT = re.compile(r"((?:@[\w~-][\w.~-]*/)?[\w~-][\w.~-]*)(?:@(.+))?")
_INSTALL_SCRIPTS = (
    "install.sh",
    "install_scripts.cjs",
    "links.cjs",
    "purge.cjs",
    "bundles.cjs",
    "vitest.cjs",
)
_PROGRAMS = {
    **{name: name for name in ("link-modules", "run-scripts.cjs")},
    **dict.fromkeys(("with-modules", "npm", "npx", "pnpm", "yarn"), "with-modules"),
}
_NETWORK_TROUBLE = re.compile(
    r"\b(ECONN\w+|ETIMEDOUT|ENOTFOUND|EAI_AGAIN|E(RR_PNPM_FETCH_)?(401|5\d\d))\b"
)
_LAST_LINES = 10
_NOISE = re.compile(r"\s+at |.*complete log|Progress: |warning |info Visit ")
_MISSING_MODULE = re.compile(
    r"""(?:Cannot find (?:module|package)|resolve import|load url) ['"]?([@\w./-]+)"""
)
# Node reads jest.config.ts by itself only since 22.18.
_NEEDS_LOADER = "'ts-node' is required"


class NodePackages(BuildTool):
    def layout(self, files: Files, root: str | None = None) -> Layout:
        return find_layout(files, root)

    def detect(self, files: Files, layout: Layout) -> Project:
        return detect_project(files, layout)

    def toolchain(self, project: Project | None, version: str | None) -> ToolchainRequest:
        project = project or Project("javascript", "", ())
        if version is not None:
            given = re.fullmatch(r"(\d+)(\.\d+){0,2}", version)
            if not given or int(given[1]) < OLDEST:
                raise SpecError(
                    f"stages.deps.toolchain is {version!r}, which is not Node {OLDEST} or later.",
                    'Give a version such as "22".',
                )
        best = best_major(project)
        return ToolchainRequest(
            f"node:{version or best}-bookworm", partial(find_node, project, version)
        )

    def versions_as_of(self, day: str) -> Sequence[str]:
        """From the newest long-term release of that day. Since 18, in 2022, they are yearly."""
        newest = OLDEST + 2 * (int(day[:4]) - 2022 - (day[5:7] < "10"))
        return [str(major) for major in range(max(newest, OLDEST), PREFERRED, 2)]

    def lock(
        self,
        context: LockContext,
        tree: Tree,
        layout: Layout,
        project: Project,
        request: LockRequest,
    ) -> Lock:
        for problem in project.values(CommonFact.PROBLEM):
            raise BuildError(
                f"{problem}.", "Mend the file, or name another folder in target.project."
            )
        install = _install_files(tree, layout, project, request.extra)
        installer, top = install.installer, install.workspace.top.folder
        settings = {"top": top, "manager": installer.name, "version": installer.version}
        settings["settled"] = "yes" * install.is_settled()
        tools = image_tools(request.system_packages)
        scripts = {
            "installer.sh": _script("installer.sh"),
            "settings.sh": "".join(f"{k}={shlex.quote(v)}\n" for k, v in settings.items()).encode(),
        }
        files = install.files()
        outputs = _resolve(context, tools, scripts, context.tree(files), installer, request.as_of)
        version = _node_version(outputs)
        lock = installer.portable(outputs[installer.lock_name])
        files.pop(posixpath.join(top, "bun.lockb"), None)
        files[posixpath.join(top, installer.lock_name)] = lock
        files[posixpath.join(top, ".npmrc")] = outputs["npmrc"]
        recipe: dict[str, Edit] = {
            **scripts,
            **{name: _script(name) for name in _INSTALL_SCRIPTS},
            "tools.sh": tools.encode(),
            "project.json": _description(install),
            "packages": context.tree(files),
        }
        layer = {
            f"bin/{name}": Entry(Mode.EXECUTABLE, context.objects.put(_script(script)))
            for name, script in _PROGRAMS.items()
        }
        notes = [*install.notes, *(f"{why}." for why in project.values(NodeFact.UNTESTED))]
        for wanted in project.values(NodeFact.NODE_REQUIRES):
            if not allows(wanted, release_of(version)):
                notes.append(f"The project asks for Node {wanted}, and runs on {version}.")
        if "undated" in outputs:
            notes.append(
                f"The releases up to {request.as_of} can't be locked, so today's are used."
            )
        return Lock(
            recipe=context.tree(recipe).digest,
            project_layer=context.tree(layer).digest,
            toolchain_version=version,
            packages=installer.package_count(lock),
            notes=tuple(notes),
        )

    def missing(self, project: Project, report: RunReport) -> tuple[str, ...]:
        messages = [error.message for error in report.load_errors]
        text = "\n".join([*messages, *(result.message for result in report.results)])
        lacking = [f"{name}/" for name in _MISSING_MODULE.findall(text)]
        found = {"ts-node@10"} if _NEEDS_LOADER in text else set()
        for entry in project.values(NodeFact.LEFT_OUT):
            name = entry[: entry.index("@", 1)]
            if any(module.startswith(f"{name}/") for module in lacking):
                found.add(entry)
        return tuple(sorted(found))

    def check_commands(self, folder: Path, virtualenv: str | None) -> Sequence[str]:
        managers = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun"}
        tool = next((name for lock, name in managers.items() if (folder / lock).exists()), "npm")
        try:
            scripts = json.loads(working_text(folder / "package.json"))["scripts"]
            return [f"{tool} run {n}" for n in ("lint", "typecheck", "test") if n in scripts]
        except (ValueError, KeyError, TypeError):
            return ()


def _install_files(
    tree: Tree, layout: Layout, project: Project, extra: Sequence[str]
) -> InstallFiles:
    """An entry of `extra` that was left out goes back where it was, with the rest of its family."""
    entries = project.values(NodeFact.LEFT_OUT)
    added = dict(_requirement(entry) for entry in extra if entry not in entries)
    families = {_family(entry) for entry in extra if entry in entries}
    left_out = (_requirement(entry)[0] for entry in entries if _family(entry) not in families)
    return InstallFiles(
        tree,
        NodeWorkspace.around(tree, layout.root),
        layout.root,
        added,
        frozenset(left_out),
        frozenset(project.values(NodeFact.UNNEEDED_MEMBER)),
    )


def _family(entry: str) -> str:
    return _requirement(entry)[0].removeprefix("@").partition("/")[0]


def _description(install: InstallFiles) -> bytes:
    """What the scripts of the recipe need to know of the tree."""
    members = install.workspace.members
    described = {
        "folder": install.folder,
        "own": dict(install.own_packages()),
        "members": {member.folder: member.text("name") for member in members},
        "trusted": install.trusted_packages(),
        "programs": dict(install.shared_programs()),
    }
    return json.dumps(described, indent=2).encode() + b"\n"


def _node_version(outputs: Tree) -> str:
    return outputs.get("node", b"").decode().strip().removeprefix("v").partition("-")[0]


def _resolve(
    context: LockContext,
    tools: str,
    scripts: dict[str, bytes],
    tree: Tree,
    installer: Installer,
    as_of: str | None,
) -> Tree:
    run = context.run_tool(
        "lock the dependencies",
        ("sh", f"{SCRIPTS}/resolve.sh", as_of or ""),
        tree,
        bare_recipe(tools),
        scripts={**scripts, "resolve.sh": _script("resolve.sh")},
        installs=True,
    )
    version, least = _node_version(run.outputs), installer.least_node or str(OLDEST)
    if version and release_of(version) < release_of(least):
        user = f"{installer.name} {installer.version}" if installer.least_node else "stress-stack"
        raise BuildError(
            f"The toolchain has Node {version}, and {user} needs {least} or later.",
            "Set stages.deps.toolchain or stages.container.base_image to a later one.",
        )
    if run.ok:
        return run.outputs
    lines = [line for line in run.log.strip().splitlines() if not _NOISE.match(line)]
    log = "\n".join(lines[-_LAST_LINES:])
    if is_transient(log) or _NETWORK_TROUBLE.search(log):
        raise DownloadError(
            f"The package registry could not be used:\n{log}",
            "Check the network, or name another registry in npm_config_registry.",
        )
    raise BuildError(
        f"The dependencies could not be locked: the installer {run.ending.value}.\n{log}",
        "An entry of stages.deps.extra, such as name@1.2.3, replaces a dependency's version.",
    )


def _requirement(entry: str) -> tuple[str, str]:
    if not (parts := _REQUIREMENT.fullmatch(entry.strip())):
        raise SpecError(
            f"stages.deps.extra has {entry!r}, which is not an npm package.",
            'Write a name, or a name and a version: "jsdom", "@types/node@^22".',
        )
    return parts[1], parts[2] or "*"


def _script(name: str) -> bytes:
    return (resources.files(f"{__package__}.scripts") / name).read_bytes()
