"""Layout, detection and the recipe's files: all that is read without running anything."""

import json

import pytest

from stress_stack.backends.javascript import LANGUAGE as JAVASCRIPT
from stress_stack.backends.javascript.linter import eslint_findings
from stress_stack.backends.javascript.lock import InstallFiles
from stress_stack.backends.javascript.manifests import NodeWorkspace
from stress_stack.backends.javascript.node_versions import allows
from stress_stack.backends.javascript.package_managers import Installer
from stress_stack.domain.errors import SpecError
from stress_stack.domain.runner_protocol import LoadError, RunReport

BUILD_TOOL = JAVASCRIPT.build_tool
A_TEST = 'it("works", () => {});'


def tree(files):
    texts = {
        path: text if isinstance(text, str) else json.dumps(text) for path, text in files.items()
    }
    return {path: text.encode() for path, text in texts.items()}


def detected(files):
    return BUILD_TOOL.detect(tree(files), BUILD_TOOL.layout(tree(files)))


def declared(files, folder=""):
    files = tree(files)
    return InstallFiles(
        files, NodeWorkspace.around(files, folder), folder, {}, frozenset({"husky"})
    )


def test_each_file_has_its_role():
    files = {
        "package.json": {"scripts": {"test": "jest"}},
        "jest.config.js": 'module.exports = { setupFilesAfterEnv: ["<rootDir>/src/prepare.ts"] };',
        "tsconfig.json": '{ // compiled\n"compilerOptions": {"outDir": "./lib"},}',
        "src/index.ts": 'export * from "./testing"; export * from "./test.js";',
        "src/test.ts": A_TEST,
        "tests.js": A_TEST,
    }
    roles = {
        "source": "src/index.ts src/latest.ts src/test.ts src/testing/index.ts src/a-test.ts",
        "test": "test/help.js src/a.test.ts src/__tests__/b.js src/fixtures/c.json src/prepare.ts "
        "tests.js src/__snapshots__/a.test.ts.snap",
        "runner": "package.json vite.config.mts .mocharc.yml src/.babelrc __mocks__/fs.js "
        "src/node_modules/chai/index.js",
        "other": "lib/index.js dist/x.js eslint.config.mjs examples/a.js index.d.ts .eslintrc.js",
    }
    wanted = {path: role for role, paths in roles.items() for path in paths.split()}
    layout = BUILD_TOOL.layout(tree(dict.fromkeys(wanted, "") | files))
    assert {path: layout.role(path).value for path in wanted} == wanted


@pytest.mark.parametrize(
    "top",
    [
        {"package.json": {"workspaces": ["packages/*"], "scripts": {"test": "npm test -ws"}}},
        {"package.json": {}, "pnpm-workspace.yaml": "packages:\n  # ours\n  - 'packages/**'\nx: 1"},
        {"package.json": {}, "pnpm-workspace.yaml": '\ufeffpackages: ["./packages/*"]\r\n'},
    ],
)
def test_each_member_that_can_be_tested_gets_a_command(top):
    scripts = {
        "core": {"test": "mocha"},
        "ui": {"test": "echo none", "test:unit": "vitest run"},
        "e2e": {"test": "playwright test"},
        "old": {"test": "ava"},
        "nx": {},
    }
    files = {**top, "packages/nx/jest.config.ts": "", "packages/docs/index.js": ""}
    files["packages/docs/package.json"] = {"private": True, "scripts": {"test": "jest"}}
    for name, own in scripts.items():
        files[f"packages/{name}/package.json"] = {"name": name, "scripts": own}
        files[f"packages/{name}/test/a.js"] = ""
    layout, project = BUILD_TOOL.layout(tree(files)), detected(files)
    assert (layout.root, layout.role("packages/docs/index.js")) == ("", "other")
    assert project.values("test_variable") == [
        "TEST_COMMAND=cd packages/core && mocha\ncd packages/nx && jest\ncd packages/ui && vitest"
    ]
    assert project.values("untested") == [
        "The tests that playwright runs in packages/e2e are left out, as they need a browser",
        "The tests that ava runs in packages/old are left out, as it is not supported",
    ]
    assert project.values("unneeded_member") == ["packages/docs", "packages/e2e"]


@pytest.mark.parametrize(
    ("script", "commands"),
    [
        ("vitest", "vitest"),
        ("vitest && pnpm -r test", "vitest\ncd p/a && mocha"),
        ("turbo run build slow", "cd p/a && mocha slow"),
        ("yarn workspace a jest", "cd p/a && mocha"),
    ],
)
def test_the_top_script_decides_whether_members_run_their_own(script, commands):
    files = {
        "package.json": {"workspaces": ["p/*"], "scripts": {"test": script}},
        "p/a/package.json": {"scripts": {"test": "mocha", "slow": "mocha slow"}},
        "p/a/test/a.js": "",
    }
    assert detected(files).values("test_variable") == [f"TEST_COMMAND={commands}"]


def test_of_separate_packages_the_one_that_can_be_tested_is_taken():
    files = {
        "package.json": {"scripts": {"test": "cd server && npm test"}},
        "client/package.json": {"scripts": {"test": "ng test"}},
        "server/package.json": {"scripts": {"test": "jest"}},
        **dict.fromkeys(["client/a.spec.ts", "client/a.ts", "client/b.ts", "server/a.test.js"], ""),
    }
    assert BUILD_TOOL.layout(tree(files)).root == "server"


@pytest.mark.parametrize(
    ("scripts", "command"),
    [
        ({"test": "pnpm lint && vitest run --typecheck", "lint": "eslint --plugin jest"}, "vitest"),
        (
            {"test": "npm run a -- -t x && npm run b", "a": "jest --env node -w 2"},
            "jest --env node -t x",
        ),
        ({"test": "run-s lint test:*", "test:a": "c8 --all mocha -R dot -u tdd"}, "mocha -u tdd"),
        (
            {"test": "cross-env TZ=UTC nyc _mocha 'a b/*.js' 2>&1 | tee log"},
            "TZ=UTC mocha 'a b/*.js'",
        ),
        (
            {"test": "node --experimental-vm-modules node_modules/jest/bin/jest.js --coverage"},
            "NODE_OPTIONS=--experimental-vm-modules jest",
        ),
        ({"test": "tsx --test --test-reporter spec t/*.ts"}, "node --import tsx --test 't/*.ts'"),
        ({"test": "yarn unit -t x --bail 1", "unit": "export A=1 && jest"}, "A=1 jest -t x"),
        ({"test": "dotenv -e .env.ci -- npm run a", "a": "vitest"}, "dotenv -e .env.ci -- vitest"),
        ({"test": "node --env-file=.env node_modules/.bin/jest"}, "node --env-file=.env -- jest"),
        ({"test": "react-scripts test --watchAll=false"}, "react-scripts test"),
        ({"test": "mocha a && cd web && jest"}, "mocha a\ncd web && jest"),
        ({"test": "vitest --coverage.provider v8 && vitest bench"}, "vitest"),
        ({"test": 'A="$A --more" B=${B:-1} jest'}, "A=--more B=1 jest"),
        ({"test": "make test"}, "mocha"),
        ({"test": "npm test", "pretest": "echo 'unclosed"}, "mocha"),
    ],
)
def test_the_test_script_gives_the_command(scripts, command):
    project = detected({"package.json": {"scripts": scripts, "devDependencies": {"mocha": "11"}}})
    assert project.values("test_variable") == [f"TEST_COMMAND={command}"]


def test_a_checkout_is_set_up_as_its_instructions_say():
    files = {
        "package.json": {"scripts": {"test": "vitest", "prepare": "svelte-kit sync || echo ''"}},
        "README.md": "Run `cp .env.example .env`, and never `cp .env.gone .env.test`.",
        ".env.example": "",
    }
    assert detected(files).values("test_variable")[1] == (
        "TEST_BUILD=cp .env.example .env; (cd . && PATH=node_modules/.bin:$PATH svelte-kit sync)"
    )


def test_a_manifest_reads_as_it_was_saved():
    text = '\ufeff{\r\n // ours\r\n "name": "a//b", "license": {"type": "ISC"},\r\n}'
    project = detected({"package.json": text})
    assert (project.name, project.values("licence")) == ("a//b", ["ISC"])
    assert "is not JSON" in detected({"package.json": "{"}).values("problem")[0]


@pytest.mark.parametrize(
    ("wanted", "majors"),
    [
        (">= 20.1", [20, 22, 24]),
        ("^18.14.0 || >=24", [18, 24]),
        (">18 <22.0.0", [20]),
        ("16 - 20", [18, 20]),
        ("22.x", [22]),
        ("*", [18, 20, 22, 24]),
    ],
)
def test_ranges_of_node(wanted, majors):
    assert [major for major in (18, 20, 22, 24) if allows(wanted, (major,))] == majors


def workflow(versions):
    steps = "steps: [{run: npm test}]"
    job = f"jobs: {{test: {{strategy: {{matrix: {{node-version: {versions}}}}}, {steps}}}}}"
    return {".github/workflows/ci.yml": job}


LOCKED_TOOL = {
    "package.json": {"devDependencies": {"tool": "1"}},
    "package-lock.json": {"packages": {"node_modules/tool": {"engines": {"node": ">=23.1"}}}},
}


@pytest.mark.parametrize(
    ("files", "major"),
    [
        ({}, 22),
        ({".nvmrc": "v20.11.0\r\n"}, 20),
        ({".nvmrc": "lts/iron", **workflow("[24]")}, 20),
        ({".node-version": "23"}, 23),
        ({".nvmrc": "14"}, 18),
        ({"mise.toml": '[tools]\nnode = "24.1"'}, 24),
        ({"package.json": {"volta": {"node": "18.20.4"}}}, 18),
        ({"package.json": {"engines": {"node": ">=23"}}}, 24),
        ({"package.json": {"devEngines": {"runtime": {"name": "node", "version": "^24"}}}}, 24),
        ({"package.json": {"packageManager": "pnpm@11.1.0"}, **workflow("[20.x]")}, 22),
        (workflow("[16, 18.x, '20']"), 20),
        (workflow("[lts/*]"), 24),
        ({"Dockerfile": "FROM node:18-alpine AS build"}, 18),
        ({**LOCKED_TOOL, **workflow("[22, 24]")}, 24),
    ],
)
def test_the_image_follows_the_project(files, major):
    project = detected({"package.json": {}, **files})
    assert BUILD_TOOL.toolchain(project, None).image == f"node:{major}-bookworm"


def test_the_spec_overrules_the_project():
    project = detected({"package.json": {}, ".nvmrc": "20"})
    assert BUILD_TOOL.toolchain(project, "18.20").image == "node:18.20-bookworm"
    with pytest.raises(SpecError, match=r"stages\.deps\.toolchain"):
        BUILD_TOOL.toolchain(project, "16")


def test_only_a_lower_bound_is_exact():
    ranges = ("^20.19 || >=22.12", "20.11.0", "<=20.1")
    assert [allows(wanted, (20, 18, 3)) for wanted in ranges] == [False, True, True]


def test_a_recipe_has_no_script_credential_or_registry():
    entry = {"version": "1.0.0", "integrity": "sha512-A"}
    address = "https://packages.example/a/-/a-1.0.0.tgz"
    files = declared(
        {
            "package.json": {
                "version": "2.0.0",
                "scripts": {"prepare": "husky"},
                "devDependencies": {"a": "^1", "husky": "9"},
            },
            ".npmrc": "registry=https://packages.example\n//x/:_authToken=t\nlegacy-peer-deps=true",
            "package-lock.json": {"packages": {"node_modules/a": {**entry, "resolved": address}}},
        }
    ).files()
    assert json.loads(files["package.json"]) == {"devDependencies": {"a": "^1"}}
    assert json.loads(files["package-lock.json"]) == {"packages": {"node_modules/a": entry}}
    assert files[".npmrc"] == b"legacy-peer-deps=true\n"
    pnpm = "  a@1.0.0:\n    resolution: {integrity: sha512-A%s}\n%s    hasBin: true\n"
    noisy = pnpm % (f", tarball: {address}", "    deprecated: |-\n      See\n\n      this.\n")
    assert Installer("pnpm").portable(noisy.encode()).decode() == pnpm % ("", "")


@pytest.mark.parametrize(
    ("lock", "theirs", "ours"),
    [
        (
            "yarn.lock",
            '  resolved "https://me:pw@packages.example/npm/@x/a/-/@x/a-1.0.0.tgz#0f"',
            '  resolved "registry:/@x/a/-/a-1.0.0.tgz#0f"',
        ),
        (
            "yarn.lock",
            '__metadata:\n  version: 8\n  resolution: "a@npm:1::__archiveUrl=https%3A%2F%2Fx"',
            '__metadata:\n  version: 8\n  resolution: "a@npm:1"',
        ),
        ("bun.lock", '["a@1", "https://x.example/a/-/a-1.tgz", {}]', '["a@1", "", {}]'),
    ],
)
def test_other_locks_lose_their_registry_too(lock, theirs, ours):
    assert declared({"package.json": {}, lock: theirs}).files()[lock].decode() == ours


@pytest.mark.parametrize(("wanted", "is_settled"), [("^1", True), ("^2", False)])
def test_a_lock_of_yarn_is_resolved_again_only_if_it_lacks_an_entry(wanted, is_settled):
    files = {
        "package.json": {"dependencies": {"@x/a": wanted}, "devDependencies": {"husky": "9"}},
        "yarn.lock": '"@x/a@1", "@x/a@^1":\r\n  version "1.2.3"\r\n',
    }
    assert declared(files).is_settled() is is_settled


@pytest.mark.parametrize(
    ("script", "obstacle"),
    [
        ("xo && c8 tap", "its tests are run by tap"),
        ("playwright install && playwright test", "its tests need a browser"),
        ("node test/a.js", "no script starts a known test framework"),
    ],
)
def test_tests_that_cannot_be_run_are_an_obstacle(script, obstacle):
    project = detected({"package.json": {"scripts": {"test": script}}, "test/a.js": ""})
    assert (project.values("obstacle"), project.values("test_variable")) == ([obstacle], [])


@pytest.mark.parametrize(
    ("files", "trusted"),
    [
        ({}, None),
        ({".npmrc": "ignore-scripts=true"}, []),
        ({"pnpm-workspace.yaml": "allowBuilds: {'@x/a@1': true, b: false}"}, ["@x/a"]),
        ({"pnpm-lock.yaml": "lockfileVersion: '6.0'"}, None),
    ],
)
def test_install_scripts_run_only_where_the_project_lets_them(files, trusted):
    assert declared({"package.json": {}, **files}).trusted_packages() == trusted


def test_a_tool_that_was_left_out_returns_if_a_test_needs_it():
    project = detected({"package.json": {"devDependencies": {"typedoc": "^0.28", "np": "10"}}})
    errors = [LoadError("a.js", f"Cannot find module '{name}'") for name in ("typedoc/x", "other")]
    assert BUILD_TOOL.missing(project, RunReport(load_errors=tuple(errors))) == ("typedoc@^0.28",)


def test_findings_are_read_from_among_warnings():
    messages = [{"ruleId": "no-var", "line": 3, "message": "No."}, {"message": "File ignored."}]
    report = json.dumps([{"filePath": "/testbed/a.js", "messages": messages}], separators=",:")
    (finding,) = eslint_findings(f"(node:7) Warning: old\n{report}(node:7) Warning: new\n")
    assert (finding.path, finding.line, finding.rule) == ("/testbed/a.js", 3, "no-var")
