// Follows jest-circus, which runs the tests of Jest 27 and later.
"use strict";
const { definitionLine } = require("./failures.cjs");
const { raisedTimeout } = require("./plan.cjs");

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

  constructor(file, realm) {
    Object.assign(this, { file, realm, unit: file.unit });
  }

  setup({ runtimeGlobals }) {
    this.file.watch(this.realm, runtimeGlobals ?? this.realm);
  }

  run_start(_, state) {
    this.file.start();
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

  /** The project's own environment may wrap a test's body, as tracers and reporters do. */
  allowWrapping({ test: entry }, handle) {
    const run = this.#runs.get(entry);
    if (!run || entry.fn !== run.body) return handle();
    const accept = () => void (run.body = entry.fn);
    const result = handle();
    return result?.then ? result.then(accept) : accept();
  }
}

function followCircus(file, environment) {
  const listener = new CircusListener(file, environment.global);
  const theirs = environment.handleTestEvent?.bind(environment);
  environment.handleTestEvent = (event, state) => {
    listener[event.name]?.(event, state);
    return theirs && listener.allowWrapping(event, () => theirs(event, state));
  };
}

module.exports = { followCircus };
