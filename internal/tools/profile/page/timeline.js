// The timeline of each GPU.

function showTimeline() {
  const canvas = /** @type {HTMLCanvasElement} */ (byID("timeline")), pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  const { rows, bars, ranges } = data.timeline, [ofKernel, ofCopy] = [0, 1], font = "12px system-ui";
  pen.font = font;
  const margin = Math.ceil(rows.reduce((w, name) => Math.max(w, pen.measureText(name).width), 0)) + 12, row = 24, height = row * (rows.length + 1);
  const whole = bars.reduce((t, bar) => Math.max(t, bar[2]), 1);
  let from = 0, span = whole;
  const perPixel = () => span / (canvas.clientWidth - margin);

  /** Writes as much of a name as fits in a bar. @param {string} text @param {number} x @param {number} y @param {number} room */
  const write = (text, x, y, room) => {
    const fits = Math.floor((text.length * (room - 8)) / pen.measureText(text).width);
    if (fits >= Math.min(text.length, 5)) pen.fillText(fits >= text.length ? text : text.slice(0, fits - 2) + "…", x + 4, y, room - 6);
  };
  /** @param {number} width */
  const drawAxis = (width) => {
    const least = 110 * perPixel(), power = 10 ** Math.floor(Math.log10(least)), step = power * ([1, 2, 5].find((n) => n * power >= least) ?? 10);
    const [unit, size] = step >= 1e8 ? ["s", 1e9] : step >= 1e5 ? ["ms", 1e6] : ["µs", 1e3];
    for (let tick = Math.ceil(from / step), x; (x = margin + (tick * step - from) / perPixel()) < width - 50; tick++) {
      pen.fillRect(x, height - row, 1, 6);
      pen.fillText(`${Number(((tick * step) / size).toFixed(4))} ${unit}${data.unmeasured ? "*" : ""}`, x, height - 6);
    }
  };
  const draw = () => {
    const width = canvas.clientWidth, scale = perPixel(), drawn = rows.map(() => new Uint8Array(width + 1)), style = getComputedStyle(document.body);
    const [ink, faint, picked] = ["--ink", "--faint", "--picked"].map((name) => style.getPropertyValue(name));
    Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio }).style.height = `${height}px`;
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = font;
    // Marks come last, so that no range hides one.
    for (const instants of [false, true]) {
      for (const [own, start, end, kind, what] of bars) {
        const left = Math.max((start - from) / scale, 0), right = Math.min((end - from) / scale, width - margin), pixel = Math.floor(left);
        if (instants !== (start === end) || right < left || (right - left < 1 && drawn[own][pixel] > Number(instants))) continue; // one bar a pixel is enough
        drawn[own][pixel] = 1 + Number(instants);
        pen.fillStyle = kind === ofKernel ? kernels[what].colour : kind === ofCopy ? "#8b949e" : instants ? ink : right - left < 4 ? faint : picked;
        pen.fillRect(Math.min(margin + left, width - 2), row * own + 2, instants ? 2 : Math.max(right - left - 1, 1), row - 4);
        if (right - left < 24) continue;
        pen.fillStyle = kind > ofCopy ? ink : "#000";
        write(kind === ofKernel ? kernels[what].short_name : kind === ofCopy ? "copy" : ranges[what].name, margin + left, row * own + 16, right - left);
      }
    }
    pen.fillStyle = faint;
    rows.forEach((name, i) => name !== rows[i - 1] || !name.endsWith("roctx") ? pen.fillText(name, 0, row * i + 16) : 0);
    if (bars.length) drawAxis(width);
  };

  /** @param {number[]} bar */
  const describe = ([, start, end, kind, what]) => {
    const took = duration((end - start) / 1e9), r = ranges[what];
    if (kind === ofKernel) return `${kernels[what].short_name}: ${took}`;
    if (kind === ofCopy) return `${what ? `a copy or fill of ${what} bytes` : "a copy or fill by one of the runtime's kernels"}: ${took}`;
    return r.mark ? `mark: ${r.name}` : `${r.name}: ${duration(r.kernels)} in ${counted(r.dispatches, "kernel run")}, and ${duration(r.copies)} in copies`;
  };
  const move = (/** @type {number} */ to) => ((from = Math.min(Math.max(to, 0), whole - span)), draw());
  const timeAt = (/** @type {MouseEvent} */ e) => from + (e.offsetX - margin) * perPixel();
  const under = (/** @type {MouseEvent} */ e) => {
    const time = timeAt(e), slack = 2 * perPixel(), near = bars.filter((b) => b[0] === Math.floor(e.offsetY / row) && b[1] - slack <= time && time <= b[2] + slack);
    return near.find((b) => b[1] === b[2]) ?? near.find((b) => b[1] <= time && time <= b[2]) ?? near[0];
  };
  canvas.onwheel = (e) => {
    e.preventDefault();
    const time = timeAt(e);
    span = Math.min(Math.max(span * 2 ** (e.deltaY / 200), 1000), whole);
    move(time - (e.offsetX - margin) * perPixel());
  };
  canvas.onpointermove = (e) => {
    if (e.buttons) move(from - e.movementX * perPixel());
    const bar = under(e);
    if (bar) byID("pointed").textContent = describe(bar);
  };
  canvas.onclick = (e) => {
    const bar = under(e);
    if (bar?.[3] === ofKernel) showKernel(kernels[bar[4]]);
  };
  addEventListener("resize", draw);
  matchMedia("(prefers-color-scheme: dark)").onchange = draw;
  draw();
}
