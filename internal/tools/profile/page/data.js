// The page's data, and what all its parts use. Names and source reach the page only as text nodes.
"use strict";

/** @typedef {Record<string, number | undefined>} Numbers  those that are zero are absent */
/** @typedef {{file: string, line: number}} Place */
/** @typedef {Place & {counters: Numbers, modelled_seconds: number, stalls?: Numbers}} Line */
/** @typedef {Line & {offset?: number, text: string}} Instruction */
/**
 * @typedef {object} Described  a kernel as profile.json has it
 * @property {string} kernel
 * @property {string} short_name
 * @property {number} dispatches
 * @property {Numbers} counters
 * @property {number} modelled_seconds
 * @property {number} modelled_launch_seconds
 * @property {string} bound_by
 * @property {Numbers} share_of_peak
 * @property {Numbers} modelled_bytes_served
 * @property {Numbers} stalls
 * @property {{launched_at: Place[], in_graph?: boolean, dispatches: number, modelled_seconds: number}[]} launches
 * @property {Line[]} lines
 * @property {Instruction[]} instructions
 */
/** @typedef {{lanes: number, occupancy: ?{waves_per_simd: number, max_waves_per_simd: number, limited_by: string}}} Shape */
/** @typedef {Described & Shape & {colour: string}} Kernel */
/** @typedef {Place & {kind: string, short_name: string, evidence: string, change: string, modelled_gain: number, modelled_seconds_saved: number}} Advice */
/** @typedef {{name: string, mark: boolean, dispatches: number, kernels: number, copies: number}} Marked  a range or a mark, with seconds of work */
/**
 * @typedef {object} Timeline
 * @property {string[]} rows
 * @property {number[][]} bars  row, start and end in ns, kind, and then a kernel's index (kind 0), a copy's bytes (1) or a range's index (2)
 * @property {Marked[]} ranges
 */
/**
 * @typedef {object} Data
 * @property {number} sample
 * @property {number} unpicked
 * @property {string} unmeasured
 * @property {string[]} uncounted
 * @property {number} copySeconds
 * @property {(Shape & {kernel: Described})[]} kernels
 * @property {Record<string, ?string[]>} sources
 * @property {{advice: Advice, where: string}[]} advice
 * @property {string[]} counters
 * @property {Timeline} timeline
 * @property {Record<string, number>} roofs  flop/s
 * @property {Record<string, number>} bandwidths  bytes/s
 */

const byID = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @type {Data} */
const data = JSON.parse(byID("data").textContent ?? "");
/** @type {Kernel[]} */
const kernels = data.kernels.map((k, i) => ({ ...k, ...k.kernel, colour: `hsl(${(210 + i * 137.5) % 360} 60% ${[52, 64, 44][i % 3]}%)` }));
const kernelSeconds = kernels.reduce((t, k) => t + k.modelled_seconds, 0);

/** @type {Record<string, string>} */
const unitNames = {
  vector: "vector ALU", matrix: "matrix unit", scalar: "scalar ALU", lds: "LDS", l1: "L1", l2: "L2", l3: "L3", dram: "DRAM",
  host: "host link", atomics: "atomics", dispatcher: "dispatcher",
};
/** @type {Record<string, string>} */
const stallNames = { alu: "busy ALU", memory: "memory", scalar_memory: "scalar memory", lds: "LDS", barrier: "barrier" };

const significant = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
/** Gives a number with the SI prefix that suits it. @param {number} n @param {string[]} prefixes  for each power of 1000 */
function prefixed(n, prefixes) {
  const power = Math.min(Math.max(Math.floor(Math.log10(n * 1.0005) / 3), 0), prefixes.length - 1);
  return significant.format(n / 1000 ** power) + prefixes[power];
}
const short = (/** @type {number} */ n) => prefixed(n, ["", "k", "M", "G", "T", "P", "E"]);
const amount = (/** @type {number} */ n, /** @type {string} */ unit) => prefixed(n, [" ", " k", " M", " G", " T", " P", " E"]) + unit;
/** A star leads to the note that the card has not been measured. */
const duration = (/** @type {number} */ seconds) => (seconds ? prefixed(seconds * 1e9, [" ns", " µs", " ms", " s"]) + (data.unmeasured ? "*" : "") : "0");
const percent = (/** @type {number} */ share) => (share > 0 && share < 0.001 ? "<0.1%" : `${(100 * share).toFixed(share && share < 0.0995 ? 1 : 0)}%`);
const counted = (/** @type {number} */ n, /** @type {string} */ one, many = one + "s") => `${n} ${n === 1 ? one : many}`;
const where = (/** @type {Place} */ p) => `${p.file.replace(/.*\//, "")}:${p.line}`;
const sum = (/** @type {Kernel} */ k, /** @type {string[]} */ ...names) => names.reduce((n, name) => n + (k.counters[name] ?? 0), 0);
const flops = (/** @type {Kernel} */ k) => sum(k, "flops_f16", "flops_f32", "flops_f64", "matrix_other_ops", "dot_other_ops");
const boundOf = (/** @type {Kernel} */ k) => (k.bound_by in unitNames ? `${unitNames[k.bound_by]}, ${percent(k.share_of_peak[k.bound_by] ?? 0)}` : k.bound_by);

/** @param {HTMLElement} target @param {() => void} action */
function onChoose(target, action) {
  target.tabIndex = 0;
  target.onclick = action;
  target.onkeydown = (event) => event.key === "Enter" && action();
}

/** Adds a row of text to a table. @param {HTMLElement} table @param {string[]} texts @param {string[]} classes */
function addRow(table, texts, classes, tag = "td") {
  const row = table.appendChild(document.createElement("tr"));
  texts.forEach((text, i) => {
    Object.assign(row.appendChild(document.createElement(tag)), { textContent: text, className: classes[i] ?? "", title: classes[i] === "name" ? text : "" });
  });
  return row;
}

/** Draws a bar behind a cell's text. @param {HTMLElement} cell @param {number} share */
function addBar(cell, share) {
  cell.classList.add("bar");
  cell.style.setProperty("--share", `${100 * Math.min(share, 1)}%`);
}

/** Adds an element to a drawing. @param {Element} parent @param {string} tag @param {Record<string, string | number>} attributes */
function addShape(parent, tag, attributes, text = "") {
  const shape = /** @type {SVGGraphicsElement} */ (parent.appendChild(document.createElementNS(parent.namespaceURI, tag)));
  for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, String(value));
  return Object.assign(shape, { textContent: text });
}
