// Follows jest-jasmine2, which runs the tests of Jest 26 and earlier.
"use strict";
const { definitionLine } = require("./failures.cjs");
const { raisedTimeout } = require("./plan.cjs");

function* specsOf(suite, titles = []) {
  for (const child of suite.children) {
    const path = [...titles, String(child.description)];
    if (child.children) yield* specsOf(child, path);
    else yield [child, path, suite];
  }
}

function raiseTimeouts(suite) {
  const hooks = [suite.beforeFns, suite.afterFns, suite.beforeAllFns, suite.afterAllFns].flat();
  for (const step of [...hooks, ...suite.children.map((child) => child.queueableFn)]) {
    const timeout = step?.timeout;
    if (timeout) step.timeout = () => raisedTimeout(timeout());
  }
  suite.children.filter((child) => child.children).forEach(raiseTimeouts);
}

function before(owner, name, act) {
  const original = owner[name];
  owner[name] = function (...values) {
    act(...values);
    return original.apply(this, values);
  };
}

/** By now jest has made every body take a callback, whatever its author wrote. */
function watchBody(step, run) {
  const body = step.fn;
  step.fn = function (next) {
    const done = (error, ...rest) => {
      if (error) run.errors.push(error);
      else run.hasReturned = true;
      run.isInHook ||= run.errors.length === 0;
      return next(error, ...rest);
    };
    done.fail = (...values) => (run.errors.push(values[0] ?? "failed"), next.fail(...values));
    run.isInHook = run.errors.length > 0;
    try {
      return body.call(this, done);
    } catch (error) {
      Object.assign(run, { hasReturned: false, isInHook: false });
      throw error;
    }
  };
}

function followSpec(unit, test, spec) {
  const run = { errors: [], hasReturned: false, isInHook: true };
  watchBody(spec.queueableFn, run);
  before(spec, "onStart", () => unit.start(test));
  // jest rewrites an error of node:assert, and drops its stack, between these two calls.
  before(spec, "onException", (error) => run.errors.push(error));
  before(spec, "addExpectationResult", (hasPassed, { error, message }) => {
    if (!hasPassed) run.errors.push(error ?? message);
  });
  before(spec, "resultCallback", ({ status }) => {
    if (status === "failed") unit.failed(test, run.errors[0], run.isInHook);
    else if (status !== "passed") unit.skipped(test);
    else if (run.hasReturned) unit.passed(test);
    else unit.forged(test);
  });
}

function followFile(file, env) {
  const { unit } = file;
  before(env, "execute", () => {
    file.start();
    raiseTimeouts(env.topSuite());
    for (const [spec, titles, suite] of specsOf(env.topSuite())) {
      const test = unit.define(titles, definitionLine(spec.initError, unit.path), suite);
      if (test.isWanted) followSpec(unit, test, spec);
      else spec.disable();
    }
  });
}

/** jest-jasmine2 has no events until it runs, but it loads a module once its globals are set. */
function followJasmine(file, environment, runtime) {
  const realm = environment.global;
  let isFollowed = false;
  before(runtime, "requireModule", () => {
    if (isFollowed || !realm.jasmine?.getEnv || !realm.expect) return;
    isFollowed = true;
    file.watch(realm, realm);
    followFile(file, realm.jasmine.getEnv());
  });
}

module.exports = { followJasmine };
