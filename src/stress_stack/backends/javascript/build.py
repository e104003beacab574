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
from stress_stack.backends.javascript.detection import NodeFact, detect_project
from stress_stack.backends.javascript.layout import find_layout
from stress_stack.backends.javascript.lock import (
    InstallFiles,
    package_count,
    pnpm_version,
    portable_lock,
)
from stress_stack.backends.javascript.manifests import NodeWorkspace, PackageJson
from stress_stack.backends.javascript.toolchain import (
    OLDEST,
    PREFERRED,
    allows,
    best_major,
    find_node,
)
from stress_stack.backends.recipes import bare_recipe, image_tools
from stress_stack.domain.errors import BuildError, DownloadError, SpecError
from stress_stack.domain.files import Files, Layout
from stress_stack.domain.runner_protocol import RunReport
from stress_stack.sandbox.log import is_transient
from stress_stack.sandbox.protocol import ToolchainRequest
from stress_stack.store.trees import Edit, Entry, Mode, Tree

_REQUIREMENT = re.compile(r"((?:@[\w~-][\w.~-]*/)?[\w~-][\w.~-]*)(?:@(.+))?")
_SUPPORTED = "vitest, jest, mocha and `node --test`"
_NETWORK_TROUBLE = re.compile(
    r"\b(ECONN\w+|ETIMEDOUT|ENOTFOUND|EAI_AGAIN|E(RR_PNPM_FETCH_)?(401|5\d\d))\b"
)
_LAST_LINES = 10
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
        added = dict(map(_requirement, request.extra))
        _require_framework(project, added)
        workspace = NodeWorkspace.around(tree, layout.root)
        left_out = frozenset(_requirement(entry)[0] for entry in project.values(NodeFact.LEFT_OUT))
        own = PackageJson.at(tree, layout.root)
        added = _jest_circus(project, workspace.top.declared | own.declared) | added
        install = InstallFiles(tree, workspace, layout.root, added, left_out)
        files = install.files()
        lock_path = posixpath.join(workspace.top.folder, install.lock_name)
        pnpm = pnpm_version(files.get(lock_path, b""), workspace.top.text("packageManager"))
        settings = {"top": workspace.top.folder, "pnpm": pnpm * (install.installer == "pnpm")}
        tools = image_tools(request.system_packages)
        scripts = {
            "installer.sh": _script("installer.sh"),
            "settings.sh": "".join(f"{k}={shlex.quote(v)}\n" for k, v in settings.items()).encode(),
        }

        outputs = _resolve(context, tools, scripts, context.tree(files), request.as_of)
        version = outputs["node"].decode().strip().removeprefix("v")
        major = int(version.partition(".")[0])
        if major < OLDEST:
            raise BuildError(
                f"The toolchain has Node {version}; only {OLDEST} and later are supported.",
                "Set stages.deps.toolchain or stages.container.base_image.",
            )
        files[lock_path] = portable_lock(install.lock_name, outputs[install.lock_name])
        files[posixpath.join(workspace.top.folder, ".npmrc")] = outputs["npmrc"]
        described = {"folder": layout.root, "own": dict(install.own_packages())}
        recipe: dict[str, Edit] = {
            **scripts,
            **{name: _script(name) for name in ("install.sh", "purge.cjs", "links.cjs")},
            "tools.sh": tools.encode(),
            "project.json": json.dumps(described, indent=2).encode() + b"\n",
            "packages": context.tree(files),
        }
        unmet = [
            wanted for wanted in project.values(NodeFact.NODE_REQUIRES) if not allows(wanted, major)
        ]
        notes = [f"The project asks for Node {wanted}, and runs on {version}." for wanted in unmet]
        programs = {"link-modules": "link-modules", "npm": "with-modules", "npx": "with-modules"}
        layer = {
            f"bin/{name}": Entry(Mode.EXECUTABLE, context.objects.put(_script(script)))
            for name, script in programs.items()
        }
        return Lock(
            recipe=context.tree(recipe).digest,
            project_layer=context.tree(layer).digest,
            toolchain_version=version,
            packages=package_count(install.lock_name, files[lock_path]),
            notes=(*install.notes, *notes),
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


def _resolve(
    context: LockContext, tools: str, scripts: dict[str, bytes], tree: Tree, as_of: str | None
) -> Tree:
    run = context.run_tool(
        "lock the dependencies",
        ("sh", f"{SCRIPTS}/resolve.sh", as_of or ""),
        tree,
        bare_recipe(tools),
        scripts={**scripts, "resolve.sh": _script("resolve.sh")},
        installs=True,
    )
    if run.ok:
        return run.outputs
    lines = run.log.strip().splitlines()
    log = "\n".join(line for line in lines[-_LAST_LINES:] if "complete log" not in line)
    if is_transient(log) or _NETWORK_TROUBLE.search(log):
        raise DownloadError(
            f"The package registry could not be used:\n{log}",
            "Check the network, or name another registry in npm_config_registry.",
        )
    raise BuildError(
        f"The dependencies could not be locked: the installer {run.ending.value}.\n{log}",
        "An entry of stages.deps.extra, such as name@1.2.3, replaces a dependency's version.",
    )


def _jest_circus(project: Project, declared: dict[str, str]) -> dict[str, str]:
    """The test runner takes its events from jest-circus, which Jest 24 to 26 left optional."""
    jest = re.match(r"[\^~]?(2[4-6])\.", declared.get("jest", ""))
    if jest and "jest" in project.values(NodeFact.RUNNER) and "jest-circus" not in declared:
        return {"jest-circus": jest[1]}
    return {}


def _require_framework(project: Project, added: dict[str, str]) -> None:
    for problem in project.values(CommonFact.PROBLEM):
        raise BuildError(f"{problem}.", "Mend the file, or name another folder in target.project.")
    if project.values(NodeFact.RUNNER) or added.keys() & {"vitest", "jest", "mocha"}:
        return
    other = project.values(NodeFact.UNSUPPORTED_RUNNER)
    raise BuildError(
        f"The tests are run by {other[0]}; only {_SUPPORTED} are supported."
        if other
        else f"No test runner was found; {_SUPPORTED} are supported.",
        "If one of those can run them, add it to stages.deps.extra, and give its command as "
        "TEST_COMMAND in stages.container.variables.",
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
