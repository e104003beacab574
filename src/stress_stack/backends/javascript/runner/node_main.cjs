// Runs one file of `node --test`. Its reporters hear of a test too late to say which one hung, so
// this follows the runner's own Test objects, which announce themselves as async resources.
"use strict";
const assert = require("node:assert");
const { createHook } = require("node:async_hooks");
const nodeTest = require("node:test");
const { pathToFileURL } = require("node:url");
const { definitionLine } = require("./failures.cjs");
const guard = require("./guard.cjs");
const { raisedTimeout, plan } = require("./plan.cjs");
const { TestFile } = require("./test_file.cjs");

const [file] = process.argv.splice(1, 2, process.argv[2]).slice(1);
const unit = new TestFile(file);
const lines = new WeakMap();
const runs = new Map();
const isKind = (entry, kind) => entry.constructor.name === kind;
let isFollowed = false;
let isLoaded = false;

function titlesOf(entry) {
  return entry.parent ? [...titlesOf(entry.parent), entry.name] : [];
}

function runOf(entry) {
  if (!isKind(entry, "Test") || !entry.parent) return undefined;
  if (!runs.has(entry)) {
    const test = unit.define(titlesOf(entry), lines.get(entry), entry.parent);
    const isNeeded = plan.tests?.some((id) => id.startsWith(`${test.id} > `));
    // A test passes only with all of its subtests, whichever are asked for.
    test.isWanted ||= !test.isDone && (isNeeded || runs.has(entry.parent));
    runs.set(entry, { test, hasStarted: false, hasReturned: false });
  }
  return runs.get(entry);
}

function start(entry, run) {
  if (!run.test.isWanted) {
    entry.fn = () => {};
    return entry.skip();
  }
  const body = entry.fn;
  entry.timeout = raisedTimeout(entry.timeout);
  entry.fn = new Proxy(body, {
    apply(_, context, values) {
      const result = Reflect.apply(body, context, values);
      run.hasReturned = true;
      if (result instanceof Promise) result.catch(() => (run.hasReturned = false));
      return result;
    },
  });
  run.hasStarted = true;
  unit.loaded(); // tests begin while their file is still being imported
  unit.start(run.test);
}

function end(entry, { test, hasReturned }) {
  const { error } = entry;
  if (entry.skipped || entry.isTodo || entry.expectFailure) unit.skipped(test);
  else if (!entry.passed) {
    const isInHook = ["hookFailed", "cancelledByParent"].includes(error?.failureType);
    const cause = (error?.failureType === "cancelledByParent" && entry.parent.error) || error;
    unit.failed(test, cause?.cause ?? cause, isInHook);
  } else if (hasReturned) unit.passed(test);
  else unit.forged(test);
}

function follow(prototype) {
  const { run: runTest, postRun } = prototype;
  const closing = [];
  const close = (entry) => {
    const run = entry && runOf(entry);
    if (run?.test.isWanted && !run.test.isOver) end(entry, run);
  };
  prototype.run = function (...rest) {
    close(closing.at(-1)); // the last thing that a test does is to start the next
    const run = runOf(this);
    if (run) start(this, run);
    return runTest.apply(this, rest);
  };
  prototype.postRun = function (...rest) {
    closing.push(this);
    const result = postRun.apply(this, rest);
    close(closing.pop());
    return result;
  };
  guard.watch("the tests of node:test", prototype);
}

createHook({
  init(_, type, __, entry) {
    if (type !== "Test") return;
    if (!isFollowed && isKind(entry, "Test")) {
      isFollowed = true;
      follow(Object.getPrototypeOf(entry));
    }
    lines.set(entry, definitionLine(new Error(), unit.path));
  },
}).enable();

function giveUp(error) {
  unit.broken(error);
  process.exit(1);
}

function isRunning() {
  return [...runs.values()].some((run) => run.hasStarted && !run.test.isOver);
}

process.once("beforeExit", () => {
  // A test that waits for nothing would have the runner cancel all the later ones.
  if (isRunning()) process.exit(1);
});
// `--test-force-exit` ends the process with no `beforeExit`.
process.once("exit", () => {
  if (isLoaded && !isRunning()) unit.finish();
});

guard.watchRealm(globalThis, []);
guard.watch(
  "node:test",
  nodeTest,
  ["test", "it", "describe", "suite"].filter((name) => name in nodeTest),
);
unit.enter();
import(pathToFileURL(file)).then(() => {
  isLoaded = true;
  unit.loaded();
  for (const [name, body] of unit.tripwires(() => assert.equal(1, 2))) nodeTest.test(name, body);
}, giveUp);
