"""Locking and installing, in a real sandbox and from the real registry."""

import json
import subprocess

import pytest

from stress_stack.backends.build_tool import LockContext, LockRequest
from stress_stack.backends.javascript import LANGUAGE as JAVASCRIPT
from stress_stack.domain.errors import BuildError
from stress_stack.domain.runner_protocol import Outcome
from stress_stack.environment.run_tests import TestEnvironment, read_run, verifier_process
from stress_stack.sandbox.process import Limits, Recipe
from stress_stack.sandbox.protocol import SandboxSettings
from support.locked_project import solver_sh
from support.node import write
from support.sandboxes import Rig, require

BUILD_TOOL = JAVASCRIPT.build_tool
# is-odd depends on a release of is-number, which is this project's name.
MANIFEST = {"name": "is-number", "version": "9.0.0", "scripts": {"test": "node --test"}}
TEST = """\
const { test } = require("node:test");
const assert = require("node:assert");
test("sibling", () => assert.equal(require("is-even"), "from the tree"));
test("loads", () => assert.equal(typeof require("is-odd"), "function"));
test("uses", () => require("is-odd")(1));
"""
# The registry has a release in the range that asks for it, and the member's version is outside.
SIBLING = {
    "p/sibling/package.json": {
        "name": "is-even",
        "version": "9.0.0",
        "main": "dist/index.js",
        "scripts": {"build": "yarn run -s make", "make": "mkdirp dist && cp index.js dist"},
        "devDependencies": {"mkdirp": "3.0.1"},
    },
    "p/sibling/index.js": 'module.exports = "from the tree";',
}
WORKSPACES = {"package.json": {"workspaces": ["p/*"]}}


class Built:
    def __init__(self, folder, files, as_of=None):
        require("bwrap", "node", "npm")
        texts = {p: json.dumps(t) if isinstance(t, dict) else t for p, t in files.items()}
        texts = {p: t.encode() if isinstance(t, str) else t for p, t in texts.items()}
        layout = BUILD_TOOL.layout(texts)
        project = BUILD_TOOL.detect(texts, layout)
        host = BUILD_TOOL.toolchain(project, None).find_on_host()
        self.rig = rig = Rig.open(folder, SandboxSettings(backend="bubblewrap"), host)
        self.tree = rig.tree(texts)
        context = LockContext(rig.objects, rig.toolchain, Limits(), rig.sandbox.run)
        request = LockRequest("", as_of=as_of)
        self.lock = lock = BUILD_TOOL.lock(context, self.tree, layout, project, request)
        variables = tuple(tuple(v.split("=", 1)) for v in project.values("test_variable"))
        recipe, runner = (
            Recipe(rig.toolchain, lock.recipe),
            rig.tree(JAVASCRIPT.runner.files()).digest,
        )
        self.environment = TestEnvironment(
            "javascript", recipe, lock.project_layer, runner, layout, Limits(), variables=variables
        )

    def report(self):
        environment, objects = self.environment, self.rig.objects
        verifier = environment.verifier(objects, environment.whole_suite(self.tree), None).digest
        process = verifier_process(
            environment.recipe,
            environment.project_layer,
            verifier,
            self.tree.digest,
            environment.limits,
        )
        return read_run(objects, self.rig.sandbox.run(process)).load(objects)

    def sh(self, script):
        return solver_sh(self.rig.sandbox, self.environment, self.tree, script)


@pytest.mark.parametrize(
    ("top", "source", "message"),
    [
        (WORKSPACES, "index.js", "in the tree"),
        (
            {"package.json": {}, "pnpm-workspace.yaml": "packages:\n  - p/*\n"},
            *("src/index.ts", "is the project under test"),
        ),
        ({**WORKSPACES, "yarn.lock": "# yarn lockfile v1\n"}, "index.js", "in the tree"),
        ({**WORKSPACES, "yarn.lock": "__metadata:\n  version: 8\n"}, "index.js", "in the tree"),
    ],
    ids=["npm", "pnpm", "yarn", "berry"],
)
def test_a_workspace_runs_offline_with_no_copy_of_itself(tmp_path, top, source, message):
    needs = {"devDependencies": {"is-odd": "3.0.1", "is-even": "1.0.0"}}
    built = Built(
        tmp_path,
        {
            **top,
            **SIBLING,
            "p/main/package.json": {**MANIFEST, **needs},
            f"p/main/{source}": """module.exports = () => { throw new Error("in the tree"); };""",
            "p/main/test/a.js": TEST,
        },
    )
    report = built.report()
    assert report.having(Outcome.PASSED) == {f"p/main/test/a.js::{n}" for n in ("sibling", "loads")}
    assert message in report.by_id["p/main/test/a.js::uses"].message
    assert built.sh("grep -rl 'jonschlinkert/is-number>' /opt/env/packages") == ""
    by_hand = "pnpm --filter is-number... build; cd p/main; npm test -- --test-reporter=tap"
    assert "# pass 2" in built.sh(by_hand)
    recipe = type(built.tree)(built.rig.objects, built.lock.recipe)
    assert [path for path, text in recipe.items() if b"https://" in text] == []


@pytest.mark.parametrize("manager", ["npm@10.0.0", "pnpm@9.0.0"])
def test_with_no_lock_a_day_decides(tmp_path, manager):
    """is-odd 3.0.0 came out on that day, and 3.0.1 on the next."""
    manifest = {"packageManager": manager, "dependencies": {"is-odd": "^3"}}
    built = Built(tmp_path, {"package.json": manifest}, as_of="2018-05-30")
    recipe = type(built.tree)(built.rig.objects, built.lock.recipe)
    (lock,) = (text for path, text in recipe.items() if "-lock." in path)
    assert b"3.0.0" in lock and b"3.0.1" not in lock
    assert built.lock.notes == ("The repository has no lock file, so its version ranges decided.",)


def packed(folder, files):
    """A package as `npm pack` would make it."""
    write(folder / "package", files)
    return subprocess.check_output(["tar", "-cz", "package"], cwd=folder)


ADDON = """\
#include <node_api.h>
NAPI_MODULE_INIT() { napi_value seven; napi_create_int32(env, 7, &seven); return seven; }
"""
BUNDLE = """\
//#region ../node_modules/own/dist/index.mjs
function taken$1() {}
//#region ../node_modules/other/index.js
function foreign() {}
"""


def test_another_framework_gets_its_node_and_all_that_installs_do(tmp_path):
    require("make", "g++")
    major = 22 if subprocess.check_output(["node", "--version"]).startswith(b"v24") else 24
    failing = {
        "package.json": '{"version": "1.0.0", "scripts": {"install": "exit 1"}}',
        "b.js": BUNDLE,
    }
    native = {
        "package.json": '{"version": "1.0.0", "main": "build/Release/addon.node"}',
        "binding.gyp": '{"targets": [{"target_name": "addon", "sources": ["addon.c"]}]}',
        "addon.c": ADDON,
    }
    needs = {"failing": "file:failing.tgz", "native": "file:native.tgz", "uvu": "0.5.6"}
    files = {
        "package.json": {"name": "own", "scripts": {"test": "uvu test"}, "dependencies": needs},
        ".nvmrc": str(major),
        "failing.tgz": packed(tmp_path / "failing", failing),
        "native.tgz": packed(tmp_path / "native", native),
        "test/a.js": 'console.log(`got ${require("native")} on ${process.version}`);',
    }
    built = Built(tmp_path, files)
    assert f"got 7 on v{major}." in built.sh("with-modules uvu test")
    assert built.sh("cat /opt/env/copies.js").strip() == "// irremovable copy: taken;"
    assert "stages.container.command" in built.report().load_errors[0].message
    # `grade` knows only the version that the task records.
    recorded = built.lock.toolchain_version.rpartition(".")[0]
    assert f"node-{recorded}." in BUILD_TOOL.toolchain(None, recorded).find_on_host().fingerprint


def test_vitest_works_from_outside_the_tree(tmp_path):
    """vite treats `web.mjs` as it does jsdom."""
    matchers = {"package.json": '{"version": "1.0.0"}', "setup.mjs": "globalThis.isReady = true;"}
    needs = {"vitest": "3.2.4", "vite": "6.3.5", "typescript": "5.8.3", "more": "file:more.tgz"}
    settings = {"environment": "./web.mjs", "setupFiles": ["more/setup.mjs"], "globals": True}
    web = '{ name: "web", transformMode: "web", setup: () => ({ teardown() {} }) }'
    files = {
        "package.json": {"scripts": {"test": "vitest run"}, "devDependencies": needs},
        "more.tgz": packed(tmp_path, matchers),
        "vitest.config.mjs": f"export default {json.dumps({'test': settings})};",
        "web.mjs": f"export default {web};",
        "tsconfig.json": {"compilerOptions": {"types": [], "lib": ["es5"]}},
        "a.test.js": 'it("is set up", () => { isReady; });',
        "a.test-d.ts": 'declare const it: Function; it("has types", () => {});',
    }
    built = Built(tmp_path, files)
    assert built.report().having(Outcome.PASSED) == {"a.test.js::is set up"}
    assert built.sh("npm test -- --typecheck.only 2>&1 && echo accepted").endswith("accepted\n")


@pytest.mark.parametrize(
    ("manifest", "cause"),
    [
        ("{", "package.json is not JSON"),
        ({**MANIFEST, "dependencies": {"is-odd": "99"}}, "(?s)could not be locked.*is-odd@99"),
    ],
)
def test_what_cannot_work_is_refused_with_the_reason(tmp_path, manifest, cause):
    with pytest.raises(BuildError, match=cause):
        Built(tmp_path, {"package.json": manifest, "test/a.js": ""})
