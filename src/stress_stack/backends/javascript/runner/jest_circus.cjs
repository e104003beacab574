// jest-circus, with its events followed from outside the tests' realm.
"use strict";
const { definitionLine } = require("./failures.cjs");
const guard = require("./guard.cjs");
const { raisedTimeout } = require("./plan.cjs");
const { TestFile } = require("./test_file.cjs");

const GLOBALS = ["expect", "test", "it", "describe"];
const projects = new Map();
let current;

function* testsOf(block, titles = []) {
  for (const child of new Set([...block.children, ...(block.tests ?? [])])) {
    if (child.children) yield* testsOf(child, [...titles, child.name]);
    else yield [child, [...titles, child.name]];
  }
}

function firstError({ errors: [first] }) {
  return Array.isArray(first) ? (first[0] ?? first[1]) : first;
}

class CircusListener {
  #runs = new Map();

  constructor(unit) {
    this.unit = unit;
    this.hasStarted = false;
  }

  setup({ runtimeGlobals }) {
    const realm = this.realm;
    const { expect, test } = runtimeGlobals ?? realm;
    guard.watchRealm(realm, GLOBALS);
    guard.watchExpect(realm, expect);
    const assertion = () => void (realm.expect ?? expect)(1).toEqual(2);
    for (const [name, body] of this.unit.tripwires(assertion)) test(name, body);
  }

  run_start(_, state) {
    this.hasStarted = true;
    this.unit.loaded();
    state.testTimeout = raisedTimeout(state.testTimeout);
    for (const [entry, titles] of testsOf(state.rootDescribeBlock)) {
      const test = this.unit.define(
        titles,
        definitionLine(entry.asyncError, this.unit.path),
        entry.parent,
      );
      Object.assign(entry, { concurrent: false, timeout: raisedTimeout(entry.timeout) });
      if (test.isWanted) this.#runs.set(entry, { test, body: entry.fn });
      else entry.mode = "skip";
    }
  }

  test_start({ test: entry }) {
    const run = this.#runs.get(entry);
    if (run && !run.test.isOver) this.unit.start(run.test);
  }

  test_fn_start({ test: entry }) {
    const run = this.#runs.get(entry);
    if (run && entry.errors.length === 0) run.hasBegun = entry.fn === run.body;
  }

  test_fn_success({ test: entry }) {
    const run = this.#runs.get(entry);
    if (run) run.hasReturned = run.hasBegun;
  }

  hook_failure({ test: entry }) {
    const run = this.#runs.get(entry);
    if (run) run.hasBadHook = true;
  }

  /** By `test_done`, jest has rewritten an error of node:assert, and dropped its stack. */
  test_fn_failure({ test: entry, error }) {
    const run = this.#runs.get(entry);
    if (run && error?.stack) run.thrown = error;
  }

  test_skip({ test: entry }) {
    const run = this.#runs.get(entry);
    if (run) this.unit.skipped(run.test);
  }

  test_todo(event) {
    this.test_skip(event);
  }

  test_done({ test: entry }) {
    const { test, hasBegun, hasReturned, hasBadHook, thrown } = this.#runs.get(entry) ?? {};
    if (!test || test.isOver) return;
    if (entry.failing) this.unit.skipped(test);
    else if (entry.errors.length > 0) {
      const error = thrown ?? firstError(entry);
      this.unit.failed(test, error, !hasBegun || (hasBadHook && !thrown));
    } else if (hasReturned) this.unit.passed(test);
    else this.unit.forged(test);
  }
}

function circusHook(globalConfig, config, environment, ...rest) {
  const listener = Object.assign(current, { realm: environment.global });
  const theirs = environment.handleTestEvent?.bind(environment);
  environment.handleTestEvent = (event, state) => {
    listener[event.name]?.(event, state);
    return theirs?.(event, state);
  };
  const circus = require(projects.get(config).circus);
  return (circus.default ?? circus)(globalConfig, config, environment, ...rest);
}

function begin(file, project) {
  current = new CircusListener(new TestFile(file, project));
  current.unit.enter();
  return current.unit;
}

function failed(error) {
  if (!current.hasStarted) current.unit.broken(error);
}

module.exports = Object.assign(circusHook, { begin, failed, projects });
