// What the driver asks of this process, and the way back to it.
"use strict";
const { openSync, readFileSync, writeSync } = require("node:fs");
const { relative, resolve } = require("node:path");
const { fileURLToPath } = require("node:url");

const { stringify } = JSON;
const { secret, ...plan } = JSON.parse(readFileSync(process.env.KIT_PLAN, "utf8"));
const channel = openSync(process.env.KIT_CHANNEL, "w");
const finished = new Set(plan.finished);

/** Written at once, so that the driver knows where a process was when it died. */
function emit(event, fields) {
  const line = Buffer.from(`${secret}${stringify({ event, ...fields })}\n`);
  for (let sent = 0; sent < line.length; ) sent += writeSync(channel, line, sent);
}

function inTree(file) {
  const path = file.startsWith("file:") ? fileURLToPath(file) : file.replace(/\?.*/, "");
  return relative(plan.tree, resolve(path));
}

/** A test file, as one of the runner's projects sees it. Its name begins each of its tests' ids. */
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
    .filter(([name]) => !finished.has(name))
    .sort(([a], [b]) => (a < b ? -1 : Number(a > b)));
  emit("planned", { units: named.map(([name]) => name) });
  return named.map(([, item]) => item);
}

/** A runner's own time limit goes by the clock, so a busy machine must not come near it. */
function generous(milliseconds) {
  return milliseconds > 0 ? Math.max(milliseconds, 30_000) : milliseconds;
}

module.exports = { emit, generous, inTree, plan, schedule, unitName };
