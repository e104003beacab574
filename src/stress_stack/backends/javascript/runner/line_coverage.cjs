// The lines that each test ran: V8's block counters, followed back through source maps.
"use strict";
const { readFileSync } = require("node:fs");
const { Session } = require("node:inspector");
const { dirname, resolve } = require("node:path");
const { emit, inTree, plan } = require("./plan.cjs");

const DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
const MAP_COMMENT = /^\/\/[#@] sourceMappingURL=(\S+)/gm;
// What vitest and jest put before the first line, unknown to the map.
const WRAPPER = /^('use strict';async \(.*?\)=>\{\{|\(\{"Object\.<anonymous>":function\(.*?\)\{)/;

const wanted = new Set(plan.cover);
const scripts = new Map();
const session = new Session();

/** A session on its own thread answers at once. */
function ask(method, parameters) {
  let answer;
  session.post(method, parameters, (_, result) => (answer = result));
  return answer;
}

/** Decodes the base 64 numbers of one segment of a source map. */
function numbers(segment) {
  const found = [];
  let [value, shift] = [0, 0];
  for (const letter of segment) {
    const digit = DIGITS.indexOf(letter);
    value += (digit & 31) << shift;
    shift += 5;
    if (digit < 32) {
      found.push(value & 1 ? -(value >>> 1) : value >>> 1);
      [value, shift] = [0, 0];
    }
  }
  return found;
}

function mapOf(file, text) {
  const address = [...text.matchAll(MAP_COMMENT)].at(-1)?.[1];
  if (!address) return undefined;
  try {
    const json = address.startsWith("data:")
      ? Buffer.from(address.slice(address.indexOf(",") + 1), "base64")
      : readFileSync(resolve(dirname(file), address));
    return JSON.parse(json);
  } catch {
    return undefined; // published code often names a map that was left behind
  }
}

function* segments(map, starts) {
  let [source, line] = [0, 0];
  for (const [index, group] of map.mappings.split(";").entries()) {
    let column = 0;
    for (const fields of group.split(",").filter(Boolean).map(numbers)) {
      column += fields[0];
      if (fields.length < 4 || index >= starts.length) continue;
      source += fields[1];
      line += fields[2];
      yield { offset: starts[index] + column, source, line: line + 1 };
    }
  }
}

/** Where each line of the wanted files went in a script: `{offset, path, line}`, by offset. */
function pointsOf(path, text) {
  const file = resolve(plan.tree, path);
  const lines = [...text.matchAll(/(?<=^|\n)[^\n]*/g)];
  const starts = lines.map((line) => line.index);
  starts[0] = WRAPPER.exec(text)?.[0].length ?? 0;
  const map = mapOf(file, text);
  if (typeof map?.mappings !== "string") {
    const indent = (start) => /^[ \t]*/.exec(text.slice(start, start + 200))[0].length;
    const points = starts.map((start, n) => ({ offset: start + indent(start), path, line: n + 1 }));
    return wanted.has(path) ? points : [];
  }
  const named = (source) =>
    inTree(
      source.startsWith("file:") ? source : resolve(dirname(file), map.sourceRoot ?? "", source),
    );
  // Transformers disagree on what a source's name is relative to, but they work in place.
  const isInPlace = map.sources.length === 1 && wanted.has(path);
  const paths = isInPlace ? [path] : map.sources.map((source) => named(source ?? ""));
  return [...segments(map, starts)]
    .map(({ offset, source, line }) => ({ offset, path: paths[source], line }))
    .filter((point) => wanted.has(point.path))
    .sort((a, b) => a.offset - b.offset);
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
    const points = text ? pointsOf(path, text) : [];
    scripts.set(scriptId, points);
    if (points.length > 0) emit("statements", { lines: byPath(points) });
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

/**
 * Credits `tests` with the lines that ran since the last call. With no tests, a line counts only if
 * all of it ran: importing `f = () => 1` does not run its body.
 */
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
  if (Object.keys(lines).length > 0) emit("lines", { tests: tests.length ? tests : [""], lines });
}

session.connect();
ask("Debugger.enable");
ask("Debugger.setSkipAllPauses", { skip: true });
ask("Profiler.enable");
ask("Profiler.startPreciseCoverage", { callCount: true, detailed: true });

module.exports = { credit };
