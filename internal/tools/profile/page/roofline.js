// The roofline. A dot is a kernel's flops over its modelled time, and over the bytes that one level of memory has served it.

const levelMenu = /** @type {HTMLSelectElement} */ (byID("level"));
const computing = kernels.filter((k) => flops(k) && k.modelled_seconds);

/** Begins with the furthest level that serves most of the kernels, since warm caches may leave nothing for DRAM. */
function fillLevelMenu() {
  const levels = ["dram", "l3", "l2", "l1"].filter((level) => level in data.bandwidths);
  levelMenu.append(...levels.map((level) => new Option(unitNames[level], level)));
  levelMenu.value = levels.find((level) => computing.filter((k) => k.modelled_bytes_served[level]).length >= 0.9 * computing.length) ?? "l2";
  levelMenu.onchange = showRoofline;
}

/** Joins the names of roofs that are of one height, or nearly. The highest comes first. @returns {{peak: number, names: string[]}[]} */
function mergedRoofs() {
  /** @type {{peak: number, names: string[]}[]} */
  const roofs = [];
  for (const [name, peak] of Object.entries(data.roofs).sort((a, b) => b[1] - a[1])) {
    const last = roofs[roofs.length - 1];
    if (last && peak > 0.98 * last.peak) last.names.push(name);
    else roofs.push({ peak, names: [name] });
  }
  return roofs;
}

function showRoofline() {
  const svg = byID("roofline"), [left, right, top, bottom] = [56, 645, 10, 360], level = levelMenu.value, bandwidth = data.bandwidths[level];
  svg.replaceChildren();
  byID("beyond").hidden = true;
  if (!computing.length) return void addShape(svg, "text", { x: 0, y: 20 }, "No kernel has any flops.");
  const roofs = mergedRoofs(), dots = computing.map((k) => ({ k, speed: flops(k) / k.modelled_seconds, intensity: flops(k) / (k.modelled_bytes_served[level] ?? 0) }));
  const powers = (/** @type {number[]} */ values) => values.map(Math.log10).filter(Number.isFinite);
  const speeds = powers([...dots.map((d) => d.speed), ...roofs.map((r) => r.peak)]), highest = 10 ** Math.max(...speeds);
  const intensities = powers([...dots.map((d) => d.intensity), (30 * highest) / bandwidth, 1]);
  // Dots that lie further out than this are drawn at the edge.
  const high = Math.log10(highest) + 0.35, low = Math.max(Math.floor(Math.min(...speeds, high - 2) - 0.1), Math.ceil(high - 6));
  const least = Math.max(Math.floor(Math.min(...intensities) - 0.1), -3), most = Math.min(Math.ceil(Math.max(...intensities)), 6);
  const scale = (/** @type {number} */ v, /** @type {number} */ from, /** @type {number} */ to) => Math.min(Math.max((Math.log10(v) - from) / (to - from), 0), 1);
  const x = (/** @type {number} */ v) => left + (right - left) * scale(v, least, most), y = (/** @type {number} */ v) => bottom - (bottom - top) * scale(v, low, high);

  for (let power = least; power <= most; power++) {
    addShape(svg, "line", { class: "grid", x1: x(10 ** power), x2: x(10 ** power), y1: top, y2: bottom });
    addShape(svg, "text", { x: x(10 ** power), y: bottom + 16, "text-anchor": "middle" }, short(10 ** power));
  }
  for (let power = low; power <= high; power++) {
    addShape(svg, "line", { class: "grid", x1: left, x2: right, y1: y(10 ** power), y2: y(10 ** power) });
    addShape(svg, "text", { x: left - 7, y: y(10 ** power) + 4, "text-anchor": "end" }, short(10 ** power));
  }
  addShape(svg, "text", { x: (left + right) / 2, y: bottom + 34, "text-anchor": "middle" }, `flops for each byte that ${unitNames[level]} serves`);
  addShape(svg, "text", { transform: `translate(11 ${(top + bottom) / 2}) rotate(-90)`, "text-anchor": "middle" }, data.unmeasured ? "flop/s*" : "flop/s");

  const foot = Math.max(10 ** least, 10 ** low / bandwidth), [x1, y1, x2, y2] = [x(foot), y(foot * bandwidth), x(highest / bandwidth), y(highest)];
  addShape(svg, "line", { class: "roof", x1, y1, x2, y2 });
  const along = `translate(${(x1 + x2) / 2} ${(y1 + y2) / 2}) rotate(${(Math.atan2(y2 - y1, x2 - x1) * 180) / Math.PI})`;
  addShape(svg, "text", { transform: along, y: -6, "text-anchor": "middle" }, `${unitNames[level]}: ${amount(bandwidth, "B/s")}`);

  /** @type {{x: number, y: number, width: number, height: number}[]} */
  const taken = [];
  /** Keeps a label only if it is in the drawing, and covers nothing. @param {SVGGraphicsElement} label */
  const keep = (label) => {
    const b = label.getBBox(), covers = taken.some((t) => b.x < t.x + t.width && t.x < b.x + b.width && b.y + 2 < t.y + t.height && t.y + 2 < b.y + b.height);
    if (covers || b.x < left || b.x + b.width > right + 12) label.remove();
    else taken.push(b);
    return label.isConnected;
  };
  for (const { peak, names } of roofs) {
    addShape(svg, "line", { class: "roof", x1: x(peak / bandwidth), x2: right, y1: y(peak), y2: y(peak) });
    const put = (/** @type {number} */ dy) => addShape(svg, "text", { x: right - 8, y: y(peak) + dy, "text-anchor": "end" }, `${names.join(", ")}: ${amount(peak, "flop/s")}`);
    if (!keep(put(-3))) taken.push(put(12).getBBox());
  }
  for (const { k, speed, intensity } of [...dots].reverse()) {
    const dot = addShape(svg, "circle", { cx: x(intensity), cy: y(speed), r: 4 + 6 * Math.sqrt(k.modelled_seconds / kernelSeconds), fill: k.colour });
    const beyond = speed < 10 ** low || intensity < 10 ** least || intensity > 10 ** most;
    dot.classList.toggle("beyond", beyond);
    byID("beyond").hidden &&= !beyond;
    const traffic = Number.isFinite(intensity) ? `${short(intensity)} flops a byte` : `nothing from ${unitNames[level]}`;
    addShape(dot, "title", {}, `${k.short_name}: ${amount(speed, "flop/s")}${data.unmeasured ? "*" : ""}, ${traffic}`);
    dot.addEventListener("click", () => goToKernel(k));
    taken.push(dot.getBBox());
  }
  for (const { k, speed, intensity } of dots.slice(0, 12)) {
    const [cx, cy] = [x(intensity), y(speed)];
    const [dx, dy] = [[13, 0], [-13, 0], [22, -20], [22, 20], [-22, 20], [-22, -20]].find(([dx, dy]) =>
      keep(addShape(svg, "text", { class: "label", x: cx + dx, y: cy + dy + 4, "text-anchor": dx > 0 ? "start" : "end" }, k.short_name))) ?? [0, 0];
    if (dy) addShape(svg, "line", { x1: cx, y1: cy, x2: cx + 0.9 * dx, y2: cy + 0.9 * dy, stroke: k.colour });
  }
}
