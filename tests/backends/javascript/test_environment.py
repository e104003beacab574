"""Locking and installing, in a real sandbox and from the real registry."""

import json

import pytest

from stress_stack.backends.build_tool import LockContext, LockRequest
from stress_stack.backends.javascript import LANGUAGE as JAVASCRIPT
from stress_stack.domain.errors import BuildError
from stress_stack.domain.runner_protocol import Outcome
from stress_stack.environment.run_tests import TestEnvironment, read_run, verifier_process
from stress_stack.sandbox.process import Limits, Recipe
from stress_stack.sandbox.protocol import SandboxSettings
from support.locked_project import solver_sh
from support.sandboxes import Rig, require

BUILD_TOOL = JAVASCRIPT.build_tool
# is-odd depends on a release of is-number, which is this project's name.
MANIFEST = {"name": "is-number", "version": "9.0.0", "scripts": {"test": "node --test"}}
TEST = """\
const { test } = require("node:test");
const assert = require("node:assert");
test("sibling", () => assert.equal(require("sibling"), "from the tree"));
test("loads", () => assert.equal(typeof require("is-odd"), "function"));
test("uses", () => require("is-odd")(1));
"""


class Built:
    def __init__(self, folder, files):
        require("bwrap", "node", "npm")
        texts = {p: (t if isinstance(t, str) else json.dumps(t)).encode() for p, t in files.items()}
        layout = BUILD_TOOL.layout(texts)
        project = BUILD_TOOL.detect(texts, layout)
        host = BUILD_TOOL.toolchain(project, None).find_on_host()
        self.rig = rig = Rig.open(folder, SandboxSettings(backend="bubblewrap"), host)
        self.tree = rig.tree(texts)
        context = LockContext(rig.objects, rig.toolchain, Limits(), rig.sandbox.run)
        self.lock = lock = BUILD_TOOL.lock(context, self.tree, layout, project, LockRequest(""))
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
    ("top", "version", "source", "message"),
    [
        ({"package.json": {"workspaces": ["p/*"]}}, "*", "index.js", "in the tree"),
        (
            {"package.json": {}, "pnpm-workspace.yaml": "packages:\n  - p/*\n"},
            *("workspace:*", "src/index.ts", "is the project under test"),
        ),
    ],
    ids=["npm", "pnpm"],
)
def test_a_workspace_runs_offline_with_no_copy_of_itself(tmp_path, top, version, source, message):
    needs = {"devDependencies": {"is-odd": "3.0.1", "sibling": version}}
    built = Built(
        tmp_path,
        {
            **top,
            "p/main/package.json": {**MANIFEST, **needs},
            f"p/main/{source}": """module.exports = () => { throw new Error("in the tree"); };""",
            "p/main/test/a.js": TEST,
            "p/sibling/package.json": {"name": "sibling", "version": "1.0.0"},
            "p/sibling/index.js": 'module.exports = "from the tree";',
        },
    )
    report = built.report()
    assert report.having(Outcome.PASSED) == {f"p/main/test/a.js::{n}" for n in ("sibling", "loads")}
    assert message in report.by_id["p/main/test/a.js::uses"].message
    assert built.sh("grep -rl 'jonschlinkert/is-number>' /opt/env") == ""
    assert "# pass 2" in built.sh("cd p/main; npm test -- --test-reporter=tap")
    recipe = type(built.tree)(built.rig.objects, built.lock.recipe)
    assert [path for path, text in recipe.items() if b"https://" in text] == []
    assert built.lock.notes == ("The repository has no lock file, so its version ranges decided.",)


@pytest.mark.parametrize(
    ("manifest", "cause"),
    [
        ({"scripts": {"test": "xo && c8 ava"}}, "run by ava; only vitest, jest, mocha"),
        ({"scripts": {"test": "bun test"}}, "run by bun test"),
        ({}, "No test runner was found"),
        ("{", "package.json is not JSON"),
        ({**MANIFEST, "dependencies": {"is-odd": "99"}}, "(?s)could not be locked.*is-odd@99"),
    ],
)
def test_what_cannot_work_is_refused_with_the_reason(tmp_path, manifest, cause):
    with pytest.raises(BuildError, match=cause):
        Built(tmp_path, {"package.json": manifest, "test/a.js": ""})
