// The tables of kernels, advice and ranges.

/** Each has a heading, a number to sort by, and its text if that is not the number. @type {[string, (k: Kernel) => number, ((n: number, k: Kernel) => string)?][]} */
const columns = [
  ["time", (k) => k.modelled_seconds, duration],
  ["share", (k) => k.modelled_seconds / kernelSeconds, percent],
  ["runs", (k) => k.dispatches],
  ["each", (k) => k.modelled_seconds / k.dispatches, duration],
  ["bound by", (k) => k.share_of_peak[k.bound_by] ?? 0, (_, k) => boundOf(k)],
  ["launched at", (k) => -(k.launches[0]?.launched_at[0].line ?? 0), (_, k) => launchLine(k)],
  ["flops", flops],
  ["bytes", (k) => sum(k, "bytes_read", "bytes_written")],
  ["instructions", (k) => sum(k, "instructions")],
  ["active lanes", (k) => sum(k, "active_lanes") / (k.lanes * sum(k, "valu") || 1), percent],
  ["lines / fewest", (k) => sum(k, "cache_lines") / (sum(k, "fewest_cache_lines") || 1)],
  ["bank conflicts", (k) => sum(k, "lds_bank_conflicts")],
  ["scratch bytes", (k) => sum(k, "scratch_bytes")],
  ["waves a SIMD", (k) => k.occupancy?.waves_per_simd ?? 0, (_, k) => occupancyOf(k)],
];

/** The callers that lead to each line which launches kernels. @type {Map<string, Set<string>>} */
const callersOf = new Map();
for (const [at, caller] of kernels.flatMap((k) => k.launches.map((l) => l.launched_at))) {
  if (caller) callersOf.set(where(at), (callersOf.get(where(at)) ?? new Set()).add(where(caller)));
}

/** The line of a helper that is called from several places comes with its caller. @param {Kernel} k */
function launchLine(k) {
  const telling = (/** @type {Place[]} */ [at, caller]) =>
    where(at) + (caller && (callersOf.get(where(at))?.size ?? 0) > 1 ? ` from ${caller.file === at.file ? caller.line : where(caller)}` : "");
  const lines = new Set(k.launches.map((l) => telling(l.launched_at) + (l.in_graph ? " (graph)" : ""))), [first = ""] = lines;
  return lines.size > 1 ? `${first} +${lines.size - 1}` : first;
}

/** @param {Kernel} k */
function occupancyOf({ occupancy: o }) {
  return o ? `${o.waves_per_simd} of ${o.max_waves_per_simd}${o.limited_by === "hardware" ? "" : ` (${o.limited_by})`}` : "";
}

/** @param {Kernel[]} order */
function showKernels(order) {
  const table = byID("kernels"), classes = ["name", ...columns.map(([heading]) => (/ (by|at)$/.test(heading) ? "word" : "number"))];
  table.replaceChildren();
  const head = addRow(table, ["kernel", ...columns.map((c) => c[0])], classes, "th");
  columns.forEach(([, value], i) => onChoose(head.cells[i + 1], () => showKernels([...order].sort((a, b) => value(b) - value(a)))));
  for (const k of order) {
    const row = addRow(table, [k.short_name, ...columns.map(([, value, format]) => (format ?? short)(value(k), k))], classes);
    Object.assign(row.cells[0], { title: k.kernel }).style.borderLeft = `5px solid ${k.colour}`;
    addBar(row.cells[2], k.modelled_seconds / kernelSeconds);
    onChoose(row, () => goToKernel(k));
  }
}

function showAdvice() {
  const table = byID("advice"), classes = ["number", "number", "word", "name", "name"];
  addRow(table, data.advice.length ? ["gain", "saves", "kind", "kernel", "where", "evidence", "what to change"] : ["None."], data.advice.length ? classes : [], "th");
  for (const { advice: a, where: place } of data.advice) {
    const gain = a.modelled_gain ? [percent(a.modelled_gain), duration(a.modelled_seconds_saved)] : ["none", ""];
    const row = addRow(table, [...gain, a.kind, a.short_name, a.line ? where(a) : place, a.evidence, a.change], classes);
    if (!a.modelled_gain) Object.assign(row, { className: "note", title: "At this size, something else bounds the modelled time." });
    const kernel = kernels.find((k) => k.short_name === a.short_name);
    if (kernel) onChoose(row, () => goToKernel(kernel, a));
  }
}

function showRanges() {
  /** @type {Map<string, {times: number, dispatches: number, kernels: number, copies: number}>} */
  const sums = new Map(), table = byID("ranges"), classes = ["name", ...Array(5).fill("number")], most = 200;
  for (const r of data.timeline.ranges.filter((r) => !r.mark)) {
    const s = sums.get(r.name) ?? { times: 0, dispatches: 0, kernels: 0, copies: 0 };
    sums.set(r.name, { times: s.times + 1, dispatches: s.dispatches + r.dispatches, kernels: s.kernels + r.kernels, copies: s.copies + r.copies });
  }
  byID("ranged").hidden = !sums.size;
  addRow(table, ["range", "times", "kernel runs", "kernels' time", "share", "copies' time"], classes, "th");
  for (const [name, s] of [...sums].sort((a, b) => b[1].kernels - a[1].kernels).slice(0, most)) {
    const share = s.kernels / (kernelSeconds || 1);
    addBar(addRow(table, [name, short(s.times), short(s.dispatches), duration(s.kernels), percent(share), duration(s.copies)], classes).cells[4], share);
  }
  if (sums.size > most) addRow(table, [`profile.json has ${sums.size - most} more.`], ["note"]);
}
