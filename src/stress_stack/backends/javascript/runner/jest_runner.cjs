// jest's own runner of files, which hands each file to jest_circus.cjs in place of jest-circus.
"use strict";
const { createRequire } = require("node:module");
const { plan, schedule } = require("./plan.cjs");

function beside(...names) {
  return names.reduce((from, name) => createRequire(from).resolve(name), plan.program);
}

const exported = require(beside("@jest/core", "jest-runner"));
const Base = exported.default ?? exported;
const CIRCUS_HOOK = require.resolve("./jest_circus.cjs");
// It takes the project's variables away, so it must be loaded before the first environment is.
const circusHook = require(CIRCUS_HOOK);

function projectOf({ displayName }) {
  return displayName?.name ?? displayName;
}

/** A test is judged on behaviour, so a type error does not keep it from running. */
function withoutDiagnostics([pattern, transformer, options]) {
  const isTsJest = /[\\/]ts-jest[\\/]/.test(transformer) && options;
  return [pattern, transformer, isTsJest ? { ...options, diagnostics: false } : options];
}

function adapted(config) {
  const isCircus = config.testRunner.includes("jest-circus");
  const circus = isCircus ? config.testRunner : beside("jest-circus/runner");
  const legacy = config.globals["ts-jest"];
  const ours = {
    ...config,
    testRunner: CIRCUS_HOOK,
    transform: config.transform.map(withoutDiagnostics),
    transformIgnorePatterns: [...config.transformIgnorePatterns, "/node_modules/\\.test-runner/"],
    globals: legacy
      ? { ...config.globals, "ts-jest": { ...legacy, diagnostics: false } }
      : config.globals,
  };
  circusHook.projects.set(ours, { circus, project: projectOf(config) });
  return ours;
}

module.exports = class Runner extends Base {
  async runTests(tests, ...rest) {
    const configs = new Map();
    for (const test of schedule(tests, ({ path, context }) => [path, projectOf(context.config)])) {
      const { config } = test.context;
      if (!configs.has(config)) configs.set(config, adapted(config));
      const unit = circusHook.begin(test.path, projectOf(config));
      await super.runTests(
        [{ ...test, context: { ...test.context, config: configs.get(config) } }],
        ...rest,
      );
      unit.finish();
    }
  }
};
