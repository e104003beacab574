"""Runs the JavaScript test runner on a small project, with each of the real test frameworks."""

import hashlib
import json
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path
from textwrap import dedent

from stress_stack.backends.javascript import LANGUAGE as JAVASCRIPT
from stress_stack.domain.runner_protocol import RunReport
from stress_stack.store.values import typed
from support.product import shared_folder
from support.sandboxes import require

PACKAGES = {
    "vitest": {"vitest": "4.0.17", "vite": "7.3.1"},
    "jest": {"jest": "30.0.5", "ts-jest": "29.4.0", "typescript": "5.8.3"},
    "jasmine2": {"jest": "23.6.0"},
    "mocha": {"mocha": "11.7.5"},
    "node": {},
}
_IMPORTS = {
    "vitest": 'import { describe, it, beforeEach, afterEach, expect } from "vitest";',
    "node": 'const { describe, it, beforeEach, afterEach } = require("node:test");',
}
_COMMANDS = {
    "node": "node --test",
    "mocha": "mocha 'test/*.test.js'",
    "jasmine2": "jest --env=node",
}


def write(root, files):
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(text if isinstance(text, bytes) else dedent(text).encode())


def _installed(manifest):
    """Its `node_modules`. Installing costs more than all the runs, so it is kept."""
    key = hashlib.sha256(manifest.read_bytes() + subprocess.check_output(["node", "--version"]))
    folder = shared_folder().with_name(f"npm-{key.hexdigest()[:12]}")
    if not folder.exists():
        partial = Path(tempfile.mkdtemp(dir=folder.parent))
        try:
            shutil.copy(manifest, partial)
            quiet = ["--no-audit", "--no-fund", "--ignore-scripts", "--prefer-offline"]
            subprocess.run(["npm", "install", *quiet], cwd=partial, check=True, capture_output=True)
            with suppress(OSError):  # Another test process got there first.
                partial.rename(folder)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
    return folder / "node_modules"


class NodeProject:
    """The framework is linked into a folder above each run's tree."""

    def __init__(self, root, framework, packages=None):
        require("node", "npm")
        self.root, self.framework, self.runs = root, framework, 0
        packages = PACKAGES[framework] if packages is None else packages
        write(root, {"package.json": json.dumps({"devDependencies": packages})})
        if packages:
            (root / "node_modules").symlink_to(_installed(root / "package.json"))
        write(root / "verifier", JAVASCRIPT.runner.files())

    def tests(self, body, **modules):
        """A test file. All imports share its first line, so `body` starts on line 2."""
        form = 'import {} from "{}";' if self.framework == "vitest" else 'const {} = require("{}");'
        modules = {"assert": "assert", **modules}
        imports = (form.format(name, path) for name, path in modules.items())
        return _IMPORTS.get(self.framework, "") + "".join(imports) + dedent(body)

    def module(self, body, *names):
        form = (
            "export default {{ {} }};"
            if self.framework == "vitest"
            else "module.exports = {{ {} }};"
        )
        return f"{dedent(body).lstrip()}\n{form.format(', '.join(names))}\n"

    def run(self, files, command=None, **request):
        self.runs += 1
        tree, out = self.root / f"tree{self.runs}", self.root / f"out{self.runs}"
        write(tree, {"package.json": "{}", **files})
        command = command or _COMMANDS.get(self.framework, self.framework)
        request["variables"] = [["TEST_COMMAND", command]]
        write(self.root, {"verifier/request.json": json.dumps(request)})
        argv = ["sh", self.root / "verifier/run.sh", tree, out]
        process = subprocess.run(argv, capture_output=True, text=True, timeout=600)
        print(process.stdout, process.stderr)
        assert process.returncode in (0, 1)
        self.accepted = process.returncode == 0
        return typed(RunReport, json.loads((out / "report.json").read_bytes()))


def outcomes(report):
    """By the part of each id after its file."""
    return {r.id.partition("::")[2]: r.outcome.value for r in report.results}
