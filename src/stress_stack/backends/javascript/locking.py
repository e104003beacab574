"""Pin what the tests need, starting from the repository's own lock."""

import json
import posixpath
import re
import shlex
from importlib import resources

from stress_stack.backends.build_tool import Lock, LockContext, LockRequest, Project
from stress_stack.backends.javascript import locks
from stress_stack.backends.javascript.declarations import Declarations
from stress_stack.backends.javascript.facts import Kind
from stress_stack.backends.javascript.manifests import Manifest, Workspace
from stress_stack.backends.javascript.toolchain import OLDEST, allows
from stress_stack.backends.recipes import image_tools
from stress_stack.domain.errors import BuildError, DownloadError, SpecError
from stress_stack.domain.files import Digest, Layout
from stress_stack.sandbox.log import is_passing_trouble
from stress_stack.sandbox.process import RECIPE, Process, Recipe
from stress_stack.store.trees import Edit, Entry, Mode, Tree

_REQUIREMENT = re.compile(r"((?:@[\w~-][\w.~-]*/)?[\w~-][\w.~-]*)(?:@(.+))?")
_SUPPORTED = "vitest, jest, mocha and `node --test`"
_NETWORK_TROUBLE = re.compile(
    r"\b(ECONN\w+|ETIMEDOUT|ENOTFOUND|EAI_AGAIN|E(RR_PNPM_FETCH_)?(401|5\d\d))\b"
)
_LAST_LINES = 10


def lock(
    workshop: LockContext, tree: Tree, layout: Layout, project: Project, request: LockRequest
) -> Lock:
    added = dict(map(_requirement, request.extra))
    _check(project, added)
    workspace = Workspace.around(tree, layout.root)
    left_out = frozenset(_requirement(entry)[0] for entry in project.values(Kind.LEFT_OUT))
    own = Manifest.at(tree, layout.root)
    added = _companions(project, workspace.top.declared | own.declared) | added
    declarations = Declarations(tree, workspace, layout.root, added, left_out)
    files = declarations.files()
    lock_path = posixpath.join(workspace.top.folder, declarations.lock_name)
    pnpm = locks.pnpm_version(files.get(lock_path, b""), workspace.top.text("packageManager"))
    settings = {"top": workspace.top.folder, "pnpm": pnpm * (declarations.installer == "pnpm")}
    objects = workshop.objects
    tools = image_tools(request.system_packages).encode()
    scripts = {
        "installer.sh": _script("installer.sh"),
        "settings.sh": "".join(f"{k}={shlex.quote(v)}\n" for k, v in settings.items()).encode(),
    }

    outputs = _resolve(workshop, tools, scripts, Tree.of(objects, files).digest, request.as_of)
    version = outputs["node"].decode().strip().removeprefix("v")
    major = int(version.partition(".")[0])
    if major < OLDEST:
        raise BuildError(
            f"The toolchain has Node {version}; only {OLDEST} and later are supported.",
            "Set stages.deps.toolchain or stages.container.base_image.",
        )
    files[lock_path] = locks.portable(declarations.lock_name, outputs[declarations.lock_name])
    files[posixpath.join(workspace.top.folder, ".npmrc")] = outputs["npmrc"]
    described = {"folder": layout.root, "own": dict(declarations.own_packages())}
    recipe: dict[str, Edit] = {
        **scripts,
        **{name: _script(name) for name in ("install.sh", "purge.cjs", "links.cjs")},
        "tools.sh": tools,
        "project.json": json.dumps(described, indent=2).encode() + b"\n",
        "packages": Tree.of(objects, files),
    }
    unmet = [wanted for wanted in project.values(Kind.NODE_REQUIRES) if not allows(wanted, major)]
    notes = [f"The project asks for Node {wanted}, and runs on {version}." for wanted in unmet]
    linker = Entry(Mode.EXECUTABLE, objects.put(_script("link-modules")))
    return Lock(
        recipe=Tree.of(objects, recipe).digest,
        project_layer=Tree.of(objects, {"bin/link-modules": linker}).digest,
        toolchain_version=version,
        packages=locks.package_count(declarations.lock_name, files[lock_path]),
        notes=(*declarations.notes, *notes),
    )


def _resolve(
    workshop: LockContext, tools: bytes, scripts: dict[str, bytes], files: Digest, as_of: str | None
) -> Tree:
    objects = workshop.objects
    bare = Tree.of(objects, {"tools.sh": tools, "install.sh": b"#!/bin/sh\n"})
    mounted = Tree.of(objects, {**scripts, "resolve.sh": _script("resolve.sh")})
    place = f"{RECIPE}-scripts"
    result = workshop.run(
        Process(
            "lock the dependencies",
            ("sh", f"{place}/resolve.sh", as_of or ""),
            Recipe(workshop.toolchain, bare.digest),
            files,
            mounts=((place, mounted.digest),),
            installs=True,
            limits=workshop.limits,
        )
    )
    if result.ok:
        return Tree(objects, result.outputs)
    lines = objects.get(result.log).decode(errors="replace").strip().splitlines()
    log = "\n".join(line for line in lines[-_LAST_LINES:] if "complete log" not in line)
    if is_passing_trouble(log) or _NETWORK_TROUBLE.search(log):
        raise DownloadError(
            f"The package registry could not be used:\n{log}",
            "Check the network, or name another registry in npm_config_registry.",
        )
    raise BuildError(
        f"The dependencies could not be locked: the installer {result.ending.value}.\n{log}",
        "An entry of stages.deps.extra, such as name@1.2.3, replaces a dependency's version.",
    )


def _companions(project: Project, declared: dict[str, str]) -> dict[str, str]:
    """The kit follows jest-circus, which older jests left optional."""
    jest = re.match(r"[\^~]?(2[4-6])\.", declared.get("jest", ""))
    if jest and "jest" in project.values(Kind.RUNNER) and "jest-circus" not in declared:
        return {"jest-circus": jest[1]}
    return {}


def _check(project: Project, added: dict[str, str]) -> None:
    for problem in project.values(Kind.PROBLEM):
        raise BuildError(f"{problem}.", "Mend the file, or name another folder in target.project.")
    if project.values(Kind.RUNNER) or added.keys() & {"vitest", "jest", "mocha"}:
        return
    other = project.values(Kind.UNSUPPORTED_RUNNER)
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
    return (resources.files(f"{__package__}.recipe") / name).read_bytes()
