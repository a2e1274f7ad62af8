// What a kernel asks of each part of the card, and what its waves spend their time on.

/** @param {Kernel} k */
function showUnits(k) {
  const table = byID("units");
  table.replaceChildren();
  for (const [unit, name] of Object.entries(unitNames)) {
    const share = k.share_of_peak[unit];
    if (!share) continue;
    const row = addRow(table, [name, percent(share), ""], ["word", "number"]);
    row.classList.toggle("bound", unit === k.bound_by);
    addBar(row.cells[2], share);
  }
}

/** @param {Kernel} k */
function showStalls(k) {
  const table = byID("stalls"), stalled = Object.values(k.stalls).reduce((t = 0, more = 0) => t + more, 0) ?? 0;
  /** @type {[string, number][]} */
  const parts = [["launch", k.modelled_launch_seconds], ["issuing", k.modelled_seconds - k.modelled_launch_seconds - stalled]];
  for (const [cause, name] of Object.entries(stallNames)) parts.push([`stall: ${name}`, k.stalls[cause] ?? 0]);
  table.replaceChildren();
  for (const [name, seconds] of parts.filter((part) => part[1] > 1e-6 * k.modelled_seconds)) {
    addBar(addRow(table, [name, duration(seconds), ""], ["word", "number"]).cells[2], seconds / k.modelled_seconds);
  }
}

/** Draws a box for each level, filled as far as the level is busy. @param {Kernel} k */
function showMemory(k) {
  const svg = byID("memory"), chain = ["l1", "l2", "l3", "dram"].filter((level) => level in data.bandwidths);
  const [width, height, upper, lower, waves] = [100, 88, 6, 116, 54], step = (558 - waves) / chain.length;
  const left = (/** @type {number} */ column) => waves + step * (column + 1) - width;
  /** @param {string} level @param {number} x @param {number} y @param {number[]} from */
  const addLevel = (level, x, y, ...from) => {
    const bytes = k.modelled_bytes_served[level] ?? 0, share = k.share_of_peak[level] ?? 0;
    const group = addShape(svg, "g", { class: level === k.bound_by ? "bound" : bytes ? "" : "idle" });
    addShape(group, "polyline", { class: "link", fill: "none", points: [...from, x, y + height / 2].join(" "), "stroke-width": bytes ? 2 : 1 });
    addShape(group, "rect", { class: "fill", x, y: y + height - 10, width: width * Math.min(share, 1), height: 10 });
    addShape(group, "rect", { class: "box", x, y, width, height });
    const texts = bytes ? [amount(bytes, "B"), amount(bytes / k.modelled_seconds, "B/s"), `${percent(share)} of peak`] : ["not used"];
    [unitNames[level], ...texts].forEach((text, i) => {
      addShape(group, "text", { x: x + width / 2, y: y + 17 + 17 * i, "text-anchor": "middle", class: i < 2 ? "ink" : "" }, text);
    });
  };
  svg.replaceChildren();
  addShape(svg, "rect", { class: "box", x: 1, y: upper, width: waves - 1, height: lower + height - upper });
  addShape(svg, "text", { class: "ink", x: waves / 2, y: (upper + lower + height) / 2 + 4, "text-anchor": "middle" }, "waves");
  chain.forEach((level, i) => addLevel(level, left(i), upper, waves + step * i, upper + height / 2));
  addLevel("lds", left(0), lower, waves, lower + height / 2);
  addLevel("host", left(chain.length - 1), lower, left(1) + width / 2, upper + height, left(1) + width / 2, lower + height / 2);
}
