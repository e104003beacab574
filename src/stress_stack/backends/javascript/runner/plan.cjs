// What the supervisor asks of this process, and the way to send it events.
"use strict";
const { openSync, readFileSync, writeSync } = require("node:fs");
const { relative, resolve } = require("node:path");
const { fileURLToPath } = require("node:url");

const { stringify } = JSON;
const { key, ...plan } = JSON.parse(readFileSync(process.env.TEST_RUNNER_PLAN, "utf8"));
const channel = openSync(process.env.TEST_RUNNER_CHANNEL, "w");
const completed = new Set(plan.completed);

/** Written at once, so that the supervisor knows where a process was when it died. */
function emit(event, fields) {
  const line = Buffer.from(`${key}${stringify({ event, ...fields })}\n`);
  for (let sent = 0; sent < line.length; ) sent += writeSync(channel, line, sent);
}

function inTree(file) {
  const path = file.startsWith("file:") ? fileURLToPath(file) : file.replace(/\?.*/, "");
  return relative(plan.tree, resolve(path));
}

/** A test file, as one of the framework's projects sees it. The name begins its tests' ids. */
function unitName(file, project) {
  return `${inTree(file)}::${project ? `[${project}] ` : ""}`;
}

function isAsked(file) {
  const path = inTree(file);
  const holds = (place) => !place || path === place || path.startsWith(`${place}/`);
  return plan.paths.length === 0 || plan.paths.some(holds);
}

/** The items that are still to run, by name. `describe` gives an item's file and project. */
function schedule(items, describe) {
  const named = items
    .filter((item) => isAsked(describe(item)[0]))
    .map((item) => [unitName(...describe(item)), item])
    .filter(([name]) => !completed.has(name))
    .sort(([a], [b]) => (a < b ? -1 : Number(a > b)));
  emit("planned", { units: named.map(([name]) => name) });
  return named.map(([, item]) => item);
}

/** A framework's own time limit goes by the clock, so a busy machine must not come near it. */
function raisedTimeout(milliseconds) {
  return milliseconds > 0 ? Math.max(milliseconds, 30_000) : milliseconds;
}

module.exports = { emit, raisedTimeout, inTree, plan, schedule, unitName };
