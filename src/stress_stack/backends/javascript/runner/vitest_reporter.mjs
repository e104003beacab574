// In vitest's main process. A reporter is the one hook that sees every project's final settings.
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";

const { emit, raisedTimeout, plan, schedule } = createRequire(import.meta.url)("./plan.cjs");

class Sequencer {
  sort(specs) {
    // Before vitest 3, a specification was a pair.
    const describe = (spec) => [spec.moduleId ?? spec[1], (spec.project ?? spec[0]).config.name];
    return schedule(specs, describe);
  }
}

/** Starting a worker costs more than most files' tests do. */
function canShareWorker(config) {
  return plan.stateless && config.environment === "node" && config.setupFiles.length === 0;
}

function settle(config) {
  const wasIsolated = config.isolate !== false;
  const isolate = wasIsolated && !canShareWorker(config);
  Object.assign(config, {
    runner: fileURLToPath(new URL("vitest_runner.mjs", import.meta.url)),
    pool: config.pool === "threads" ? "threads" : "forks",
    isolate,
    fileParallelism: false,
    minWorkers: 1,
    maxWorkers: 1,
    bail: 0,
    retry: 0,
    allowOnly: true,
    includeTaskLocation: true,
    disableConsoleIntercept: true,
    testTimeout: raisedTimeout(config.testTimeout ?? 5000),
    hookTimeout: raisedTimeout(config.hookTimeout ?? 10_000),
  });
  if (wasIsolated && !isolate) config.env = { ...config.env, TEST_RUNNER_RESET_MODULES: "1" };
  if (config.poolOptions) {
    const one = { isolate, minThreads: 1, maxThreads: 1, minForks: 1, maxForks: 1 };
    for (const pool of ["threads", "forks"])
      config.poolOptions[pool] = { ...config.poolOptions[pool], ...one };
  }
  Object.assign(config.sequence, { sequencer: Sequencer, shuffle: false, concurrent: false });
  config.snapshotOptions.updateSnapshot = "none";
  if (config.typecheck) config.typecheck.enabled = false;
}

/** The environment has no browser, and a project that fails to start one stops all the others. */
function leaveOut(config) {
  Object.assign(config, { include: [], includeSource: [] });
  config.browser.enabled = false;
  emit("note", {
    text: `The tests of ${config.name || "vitest"} are left out: they need a browser.`,
  });
}

export default class Reporter {
  onInit(vitest) {
    const projects = vitest.projects.map((project) => project.config);
    projects.filter((config) => config.browser?.enabled).forEach(leaveOut);
    new Set([vitest.config, ...projects]).forEach(settle);
  }

  onFinished(_, errors = []) {
    for (const error of errors) console.error(error.stack ?? error, error.cause ?? "");
  }

  onTestRunEnd(files, errors) {
    this.onFinished(files, errors);
  }
}
