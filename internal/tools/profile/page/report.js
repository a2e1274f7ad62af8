// Draws report.html. Names and source reach the page only as text nodes.
"use strict";

/** @typedef {Record<string, number | undefined>} Counters  those that are zero are absent */
/** @typedef {{file: string, line: number, counters: Counters}} Line */
/** @typedef {Line & {offset: number, text: string}} Instruction */
/**
 * @typedef {object} Kernel
 * @property {string} name
 * @property {number} runs
 * @property {number} lanes
 * @property {?{waves_per_simd: number, max_waves_per_simd: number, limited_by: string}} occupancy
 * @property {Counters} counters
 * @property {Line[]} lines
 * @property {Instruction[]} code
 */
/** @typedef {{kind: string, kernel: string, file: string, line: number, evidence: string, change: string, modelled_gain: number}} Advice */
/**
 * @typedef {object} Data
 * @property {number} sample
 * @property {string[]} uncounted
 * @property {string[]} queues
 * @property {number[][]} events  queue, start and end in µs, kernel (-1 for a copy), instructions or bytes
 * @property {Kernel[]} kernels
 * @property {Record<string, ?string[]>} sources
 * @property {{advice: Advice, where: string}[]} advice
 * @property {Record<string, number>} roofs  flop/s
 * @property {number} bandwidth  bytes/s
 * @property {string[]} counters
 */

const byID = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @type {Data} */
const data = JSON.parse(byID("data").textContent ?? "");
const counterMenu = /** @type {HTMLSelectElement} */ (byID("counter"));
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const short = (/** @type {number} */ n) => compact.format(n).replace("B", "G").replace("K", "k");
const colour = (/** @type {number} */ kernel) => (kernel < 0 ? "#8b949e" : `hsl(${(210 + kernel * 137.5) % 360} 60% 52%)`);
const sum = (/** @type {Kernel} */ k, /** @type {string[]} */ ...names) => names.reduce((n, name) => n + (k.counters[name] ?? 0), 0);
const flops = (/** @type {Kernel} */ k) => sum(k, "flops_f16", "flops_f32", "flops_f64");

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

function showAdvice() {
  const table = byID("advice"), classes = ["number", "name", "name", "name"];
  addRow(table, data.advice.length ? ["gain", "kind", "kernel", "where", "evidence", "what to change"] : ["None."], data.advice.length ? classes : [], "th");
  for (const { advice: a, where } of data.advice) {
    const row = addRow(table, [a.modelled_gain < 0.001 ? "<0.1%" : `${(100 * a.modelled_gain).toFixed(1)}%`, a.kind, a.kernel, where.replace(/.*\//, ""), a.evidence, a.change], classes);
    const kernel = data.kernels.find((k) => k.name === a.kernel);
    if (kernel) onChoose(row, () => (showCode(kernel, a), byID("chosen").scrollIntoView()));
  }
}

/** @type {[string, (k: Kernel) => number, ((k: Kernel, n: number) => string)?][]} */
const columns = [
  ["runs", (k) => k.runs],
  ["instructions", (k) => sum(k, "instructions")],
  ["active lanes", (k) => sum(k, "active_lanes") / (k.lanes * sum(k, "valu") || 1), (_, n) => `${Math.round(100 * n)}%`],
  ["flops", flops],
  ["bytes", (k) => sum(k, "bytes_read", "bytes_written")],
  ["lines / fewest", (k) => sum(k, "cache_lines") / (sum(k, "fewest_cache_lines") || 1)],
  ["bank conflicts", (k) => sum(k, "lds_bank_conflicts")],
  ["scratch bytes", (k) => sum(k, "scratch_bytes")],
  ["L2 bytes (modelled)", (k) => sum(k, "modelled_l2_bytes")],
  ["DRAM bytes (modelled)", (k) => sum(k, "modelled_dram_bytes")],
  ["waves a SIMD", (k) => k.occupancy?.waves_per_simd ?? 0, (k, n) => (k.occupancy ? `${n} of ${k.occupancy.max_waves_per_simd} (${k.occupancy.limited_by})` : "")],
];

/** @param {Kernel[]} kernels */
function showKernels(kernels) {
  const table = byID("kernels"), classes = ["name", ...columns.map(() => "number")];
  table.replaceChildren();
  const head = addRow(table, ["kernel", ...columns.map((c) => c[0])], classes, "th");
  columns.forEach(([, value], i) => onChoose(head.cells[i + 1], () => showKernels([...kernels].sort((a, b) => value(b) - value(a)))));
  for (const k of kernels) {
    const row = addRow(table, [k.name, ...columns.map(([, value, format]) => format?.(k, value(k)) ?? short(value(k)))], classes);
    row.cells[0].style.borderLeft = `5px solid ${colour(data.kernels.indexOf(k))}`;
    onChoose(row, () => showCode(k));
  }
}

/** Shows a kernel's source beside its assembly. @param {Kernel} kernel @param {{file: string, line: number}} [focus] */
function showCode(kernel, focus) {
  const source = byID("source"), assembly = byID("assembly"), context = 3;
  const value = (/** @type {Line | undefined} */ l) => l?.counters[counterMenu.value] ?? 0;
  /** @type {[HTMLElement, string][]} */
  const rows = [];
  const pick = (/** @type {string} */ key) => {
    for (const [row, own] of [...rows].reverse()) {
      const pane = /** @type {HTMLElement} */ (row.closest(".scroll"));
      const hidden = () => row.offsetTop < pane.scrollTop || row.offsetTop > pane.scrollTop + pane.clientHeight - 20;
      if (row.classList.toggle("picked", own === key) && hidden()) pane.scrollTop = row.offsetTop - 40;
    }
  };
  /** @param {HTMLElement} table @param {string} key @param {number} n @param {number} most @param {string[]} texts */
  const add = (table, key, n, most, ...texts) => {
    const row = addRow(table, [n ? short(n) : "", ...texts], ["number", "number note"]);
    row.cells[0].style.background = `rgb(var(--heat) / ${n / most})`;
    row.cells[0].title = String(n);
    rows.push([row, key]);
    onChoose(row, () => pick(key));
  };
  const most = (/** @type {Line[]} */ lines) => lines.reduce((n, l) => Math.max(n, value(l)), 1);
  byID("chosen").textContent = kernel.name;
  counterMenu.onchange = () => showCode(kernel, focus);
  source.replaceChildren();
  assembly.replaceChildren();
  const lines = kernel.lines.filter((l) => l.line), hottest = most(lines), hottestCode = most(kernel.code);
  if (!lines.length) addRow(source, ["Build with -g to see the source."], []);
  for (const file of new Set(lines.map((l) => l.file))) {
    addRow(source, [file], [], "th").cells[0].colSpan = 3;
    const own = new Map(lines.filter((l) => l.file === file).map((l) => [l.line, l])), text = data.sources[file] ?? [];
    let shown = 0;
    for (const line of own.keys()) {
      for (let n = Math.max(shown + 1, line - context); n <= Math.max(line, Math.min(line + context, text.length)); shown = n++) {
        add(source, `${n}:${file}`, value(own.get(n)), hottest, String(n), text[n - 1] ?? "");
      }
    }
  }
  for (const i of kernel.code) add(assembly, `${i.line || -i.offset}:${i.file}`, value(i), hottestCode, i.offset.toString(16), i.text);
  if (focus) pick(`${focus.line}:${focus.file}`);
}

function showTimeline() {
  const canvas = /** @type {HTMLCanvasElement} */ (byID("timeline")), pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  const margin = 96, row = 26, height = row * (data.queues.length + 1);
  const first = data.events.reduce((t, e) => Math.min(t, e[1]), Infinity), whole = data.events.reduce((t, e) => Math.max(t, e[2] - first), 1);
  let from = first, span = whole;
  const perPixel = () => span / (canvas.clientWidth - margin);
  const draw = () => {
    const width = canvas.clientWidth, scale = perPixel(), drawn = data.queues.map(() => new Uint8Array(width + 1));
    Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio }).style.height = `${height}px`;
    pen.scale(devicePixelRatio, devicePixelRatio);
    for (const [queue, start, end, kernel] of data.events) {
      const left = Math.max(Math.floor((start - from) / scale), 0), right = Math.min((end - from) / scale, width);
      if (right < left || (right - left < 2 && drawn[queue][left])) continue; // one bar a pixel is enough
      drawn[queue][left] = 1;
      pen.fillStyle = colour(kernel);
      pen.fillRect(margin + left, row * queue + 2, Math.max(right - left - 0.5, 1), row - 4);
    }
    Object.assign(pen, { fillStyle: getComputedStyle(byID("pointed")).color, font: "12px system-ui" });
    data.queues.forEach((name, i) => pen.fillText(name, 0, row * i + 17));
    for (let x = margin; x < width - 50 && data.events.length; x += 110) {
      pen.fillRect(x, height - row, 1, 6);
      pen.fillText(`${((from - first + (x - margin) * scale) / 1000).toFixed(span < 1e5 ? 3 : 0)} ms`, x, height - 6);
    }
  };
  const move = (/** @type {number} */ to) => ((from = Math.min(Math.max(to, first), first + whole - span)), draw());
  const timeAt = (/** @type {MouseEvent} */ e) => from + (e.offsetX - margin) * perPixel();
  const under = (/** @type {MouseEvent} */ e) => {
    const time = timeAt(e), slack = perPixel(), queue = Math.floor(e.offsetY / row);
    return data.events.find((x) => x[0] === queue && x[1] - slack <= time && time <= x[2] + slack);
  };
  canvas.onwheel = (e) => {
    e.preventDefault();
    const time = timeAt(e);
    span = Math.min(Math.max(span * 2 ** (e.deltaY / 200), 10), whole);
    move(time - (e.offsetX - margin) * perPixel());
  };
  canvas.onpointermove = (e) => {
    if (e.buttons) move(from - e.movementX * perPixel());
    const [, , , kernel, n] = under(e) ?? [];
    if (kernel >= 0) byID("pointed").textContent = `${data.kernels[kernel].name}: ${short(n)} instructions`;
    if (kernel < 0) byID("pointed").textContent = n ? `a copy or fill of ${n} bytes` : "a copy or fill by one of the runtime's kernels";
  };
  canvas.onclick = (e) => {
    const kernel = data.kernels[under(e)?.[3] ?? -1];
    if (kernel) showCode(kernel);
  };
  addEventListener("resize", draw);
  matchMedia("(prefers-color-scheme: dark)").onchange = draw;
  draw();
}

function showRoofline() {
  const svg = byID("roofline"), [left, right, top, bottom] = [48, 440, 10, 240], [least, most] = [-2, 4];
  /** @param {string} tag @param {Record<string, string | number>} attributes @param {Element} parent */
  const add = (tag, attributes, text = "", parent = svg) => {
    const shape = parent.appendChild(document.createElementNS(svg.namespaceURI, tag));
    for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, String(value));
    return Object.assign(shape, { textContent: text });
  };
  const low = Math.floor(Math.log10(data.bandwidth) + least), high = Math.ceil(Math.log10(Math.max(...Object.values(data.roofs))));
  const x = (/** @type {number} */ v) => left + ((right - left) * (Math.log10(v) - least)) / (most - least);
  const y = (/** @type {number} */ v) => bottom - ((bottom - top) * (Math.log10(v) - low)) / (high - low);
  for (let power = least; power <= most; power++) {
    add("line", { class: "grid", x1: x(10 ** power), x2: x(10 ** power), y1: top, y2: bottom });
    add("text", { x: x(10 ** power), y: bottom + 14, "text-anchor": "middle" }, short(10 ** power));
  }
  for (let power = low; power <= high; power++) {
    add("line", { class: "grid", x1: left, x2: right, y1: y(10 ** power), y2: y(10 ** power) });
    add("text", { x: left - 5, y: y(10 ** power) + 4, "text-anchor": "end" }, short(10 ** power));
  }
  add("text", { x: (left + right) / 2, y: bottom + 32, "text-anchor": "middle" }, `flop/s against flops a byte of DRAM, at ${short(data.bandwidth)}B/s`);
  let label = 0;
  for (const [name, peak] of Object.entries(data.roofs).sort((a, b) => b[1] - a[1])) {
    add("polyline", { class: "roof", points: `${left},${y(data.bandwidth * 10 ** least)} ${x(peak / data.bandwidth)},${y(peak)} ${right},${y(peak)}` });
    add("text", { x: right + 6, y: (label = Math.max(label + 12, y(peak) + 4)) }, `${name}: ${short(peak)}`);
  }
  data.kernels.forEach((k, i) => {
    if (!flops(k)) return;
    let seconds = 0; // at the peak of each type
    for (const type of ["f16", "f32", "f64"]) {
      const matrix = sum(k, `matrix_flops_${type}`), vector = data.roofs[`vector ${type}`];
      seconds += (sum(k, `flops_${type}`) - matrix) / vector + matrix / (data.roofs[`matrix ${type}`] ?? vector);
    }
    const intensity = Math.min(Math.max(flops(k) / sum(k, "modelled_dram_bytes"), 10 ** least), 10 ** most);
    const limit = Math.min(flops(k) / seconds, intensity * data.bandwidth);
    const dot = add("circle", { cx: x(intensity), cy: y(limit), r: 5, fill: colour(i) });
    add("title", {}, `${k.name}: ${short(intensity)} flops a byte, at most ${short(limit)}flop/s`, dot);
    dot.addEventListener("click", () => showCode(k));
  });
}

const runs = data.kernels.reduce((n, k) => n + k.runs, 0);
byID("summary").textContent = `${runs} dispatches of ${data.kernels.length} kernels. ` +
  (data.sample > 1 ? `Counts are estimated from one group in ${data.sample}.` : "Counts are exact, but for those marked as modelled.") +
  data.uncounted.map((what) => ` Not counted: ${what}.`).join("");
counterMenu.append(...data.counters.map((name) => new Option(name.replaceAll("_", " "), name)));
showAdvice();
showTimeline();
showRoofline();
showKernels(data.kernels);
if (data.kernels.length) showCode(data.kernels[0]);
