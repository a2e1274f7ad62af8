// A kernel's source, beside its assembly.

const counterMenu = /** @type {HTMLSelectElement} */ (byID("counter"));

function fillCounterMenu() {
  counterMenu.append(
    new Option("modelled time", "time:"),
    ...Object.entries(stallNames).map(([cause, name]) => new Option(`time stalled: ${name}`, `time:${cause}`)),
    ...data.counters.map((name) => new Option(name.replaceAll("_", " "), name)));
}

/** Names what a line's waves wait for, if they do that for most of its time. @param {Line | undefined} l */
function chiefStall(l) {
  const [cause, seconds = 0] = Object.entries(l?.stalls ?? {}).sort((a, b) => (b[1] ?? 0) - (a[1] ?? 0))[0] ?? [];
  return l && cause && seconds >= l.modelled_seconds / 2 ? stallNames[cause] : "";
}

/** @param {Kernel} kernel @param {Place} [focus] */
function showCode(kernel, focus) {
  const source = byID("source"), assembly = byID("assembly"), context = 3, [kind, cause] = counterMenu.value.split(":");
  const value = (/** @type {Line | undefined} */ l) => (kind !== "time" ? l?.counters[kind] : cause ? l?.stalls?.[cause] : l?.modelled_seconds) ?? 0;
  const keyOf = (/** @type {Place} */ p) => `${p.line}:${p.file}`;
  /** @type {[HTMLElement, string][]} */
  const rows = [];
  const pick = (/** @type {string} */ key) => {
    for (const [row, own] of [...rows].reverse()) {
      const pane = /** @type {HTMLElement} */ (row.closest(".scroll"));
      const hidden = () => row.offsetTop < pane.scrollTop || row.offsetTop > pane.scrollTop + pane.clientHeight - 20;
      if (row.classList.toggle("picked", own === key) && hidden()) pane.scrollTop = row.offsetTop - 40;
    }
  };
  /** @param {HTMLElement} table @param {string} key @param {Line | undefined} l @param {number} most @param {string[]} texts */
  const add = (table, key, l, most, ...texts) => {
    const n = value(l), matters = l && l.modelled_seconds >= 0.01 * kernel.modelled_seconds;
    const row = addRow(table, [n ? (kind === "time" ? duration : short)(n) : "", matters ? chiefStall(l) : "", ...texts], ["number", "word note", "number note"]);
    row.cells[0].style.background = `rgb(var(--heat) / ${n / most})`;
    row.cells[0].title = String(n);
    row.cells[1].title = Object.entries(l?.stalls ?? {}).map(([why, t]) => `${stallNames[why]}: ${duration(t ?? 0)}`).join("\n");
    rows.push([row, key]);
    onChoose(row, () => pick(key));
  };
  const most = (/** @type {Line[]} */ lines) => lines.reduce((n, l) => Math.max(n, value(l)), Number.MIN_VALUE);
  counterMenu.onchange = () => showCode(kernel, focus);
  source.replaceChildren();
  assembly.replaceChildren();
  const lines = kernel.lines.filter((l) => l.line), hottest = most(lines), hottestCode = most(kernel.instructions);
  if (!lines.length) addRow(source, ["Build with -g to see the source."], []);
  for (const file of new Set(lines.map((l) => l.file))) {
    addRow(source, ["", "stall", file], ["", "word"], "th").cells[2].colSpan = 2;
    const own = new Map(lines.filter((l) => l.file === file).map((l) => [l.line, l])), text = data.sources[file] ?? [];
    let shown = 0;
    for (const line of own.keys()) {
      if (shown && line - context > shown + 1) addRow(source, ["", "", "⋮", ""], ["", "", "number note"]);
      for (let n = Math.max(shown + 1, line - context); n <= Math.max(line, Math.min(line + context, text.length)); shown = n++) {
        add(source, keyOf({ file, line: n }), own.get(n), hottest, String(n), text[n - 1] ?? "");
      }
    }
  }
  addRow(assembly, ["", "stall", "offset", "instruction"], ["", "word", "number"], "th");
  for (const i of kernel.instructions) add(assembly, i.line ? keyOf(i) : `at ${i.offset}`, i, hottestCode, (i.offset ?? 0).toString(16), i.text);
  const first = focus ?? lines.find((l) => value(l) === hottest);
  if (first) pick(keyOf(first));
}
