// Where in a script, as V8 compiled it, each line of the project's own files went.
"use strict";
const { readFileSync } = require("node:fs");
const { dirname, resolve } = require("node:path");
const { inTree, plan } = require("./plan.cjs");

const DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
const MAP_COMMENT = /^\/\/[#@] sourceMappingURL=(\S+)/gm;
// What vitest and jest put before the first line, unknown to the map.
const WRAPPER = /^('use strict';async \(.*?\)=>\{\{|\(\{"Object\.<anonymous>":function\(.*?\)\{)/;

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

/** Points of `{offset, path, line}` in the files that are `wanted`, by offset. */
function pointsOf(path, text, wanted) {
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

module.exports = { pointsOf };
