// jest's own runner of files, which hands each file to jest_file.cjs.
"use strict";
const { createRequire } = require("node:module");
const { emit, plan, schedule } = require("./plan.cjs");

const INSTALLED = "/opt/env/packages";
// jest keeps much of each file's realm, so one process can't run a large suite.
const MOST_MEMORY = 2 ** 30;

function beside(...names) {
  return names.reduce((from, name) => createRequire(from).resolve(name), plan.program);
}

function baseRunner() {
  try {
    return require(beside("@jest/core", "jest-runner"));
  } catch {
    return require(beside("jest-cli", "jest-runner")); // before Jest 24
  }
}

const exported = baseRunner();
const Base = exported.default ?? exported;
const FILE_HOOK = require.resolve("./jest_file.cjs");
// It takes the project's variables away, so it must be loaded before the first environment is.
const fileHook = require(FILE_HOOK);

function projectOf({ displayName }) {
  return displayName?.name ?? displayName;
}

/** A test is judged on behaviour, so a type error does not keep it from running. */
function withoutDiagnostics([pattern, transformer, options]) {
  const isTsJest = /[\\/]ts-jest[\\/]/.test(transformer) && options;
  return [pattern, transformer, isTsJest ? { ...options, diagnostics: false } : options];
}

/** The tree's `node_modules` has only links, so `<rootDir>/node_modules/` alone matches nothing. */
function alsoInstalled(pattern) {
  const isOwnPlace = pattern.includes(`${plan.tree}/`) && pattern.includes("node_modules");
  return isOwnPlace ? [pattern, pattern.replaceAll(plan.tree, INSTALLED)] : [pattern];
}

function adapted(config) {
  const legacy = config.globals["ts-jest"];
  const ours = {
    ...config,
    testRunner: FILE_HOOK,
    transform: config.transform?.map(withoutDiagnostics),
    transformIgnorePatterns: [
      ...config.transformIgnorePatterns.flatMap(alsoInstalled),
      "/node_modules/\\.test-runner/",
    ],
    globals: legacy
      ? { ...config.globals, "ts-jest": { ...legacy, diagnostics: false } }
      : config.globals,
  };
  fileHook.testRunners.set(ours, config.testRunner);
  return ours;
}

module.exports = class Runner extends Base {
  async runTests(tests, ...rest) {
    const configs = new Map();
    const files = schedule(tests, ({ path, context }) => [path, projectOf(context.config)]);
    for (const [index, test] of files.entries()) {
      if (index > 0 && process.memoryUsage.rss() > MOST_MEMORY) {
        emit("full");
        process.exit(0);
      }
      const { config } = test.context;
      if (!configs.has(config)) configs.set(config, adapted(config));
      const unit = fileHook.begin(test.path, projectOf(config));
      await super.runTests(
        [{ ...test, context: { ...test.context, config: configs.get(config) } }],
        ...rest,
      );
      unit.finish();
    }
  }
};
