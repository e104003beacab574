// The lines that ran since it was last asked, from V8's block counters.
"use strict";
const { Session } = require("node:inspector");
const { pointsOf } = require("./mapping.cjs");
const { emit, inTree, plan } = require("./plan.cjs");

const wanted = new Set(plan.cover);
const scripts = new Map();
const session = new Session();

/** A session on its own thread answers at once. */
function ask(method, parameters) {
  let answer;
  session.post(method, parameters, (_, result) => (answer = result));
  return answer;
}

function byPath(points) {
  const lines = {};
  for (const { path, line } of points) (lines[path] ??= new Set()).add(line);
  return Object.fromEntries(Object.entries(lines).map(([path, set]) => [path, [...set]]));
}

function pointsIn({ scriptId, url }) {
  if (!scripts.has(scriptId)) {
    const path = /^(\/|file:\/\/\/)/.test(url) ? inTree(url) : "..";
    const isOwn = !path.startsWith("..") && !path.split("/").includes("node_modules");
    const text = isOwn ? ask("Debugger.getScriptSource", { scriptId })?.scriptSource : "";
    const points = text ? pointsOf(path, text, wanted) : [];
    scripts.set(scriptId, points);
    if (points.length > 0) emit("compiled", { lines: byPath(points) });
  }
  return scripts.get(scriptId);
}

function firstFrom(points, offset) {
  let [low, high] = [0, points.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (points[middle].offset < offset) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Ranges nest, and the innermost one decides. */
function reached(points, functions) {
  const size = (range) => range.endOffset - range.startOffset;
  const ranges = functions.flatMap(({ ranges }) => ranges).sort((a, b) => size(b) - size(a));
  const ran = new Uint8Array(points.length);
  for (const { startOffset, endOffset, count } of ranges) {
    ran.fill(Number(count > 0), firstFrom(points, startOffset), firstFrom(points, endOffset));
  }
  return ran;
}

/** With no `tests`, a line must have run whole: importing `f = () => 1` does not run its body. */
function credit(tests) {
  const hit = [];
  for (const script of ask("Profiler.takePreciseCoverage").result) {
    const points = pointsIn(script);
    if (points.length === 0) continue;
    const ran = reached(points, script.functions);
    const place = ({ path, line }) => `${line} ${path}`;
    const partly = new Set(tests.length > 0 ? [] : points.filter((_, n) => !ran[n]).map(place));
    hit.push(points.filter((point, n) => ran[n] && !partly.has(place(point))));
  }
  const lines = byPath(hit.flat());
  if (Object.keys(lines).length > 0) emit("ran", { tests: tests.length > 0 ? tests : [""], lines });
}

session.connect();
ask("Debugger.enable");
ask("Debugger.setSkipAllPauses", { skip: true });
ask("Profiler.enable");
ask("Profiler.startPreciseCoverage", { callCount: true, detailed: true });

module.exports = { credit };
