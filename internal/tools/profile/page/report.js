// Puts the page together.

function showSummary() {
  const runs = kernels.reduce((n, k) => n + k.dispatches, 0);
  byID("summary").textContent = [
    `${counted(runs, "dispatch", "dispatches")} of ${counted(kernels.length, "kernel")} would take ${duration(kernelSeconds)}, and copies ${duration(data.copySeconds)}.`,
    data.sample > 1 ? `Times are modelled, and counts are estimated from one group in ${data.sample}.` : "Times are modelled, and counts are exact.",
    ...(data.unpicked ? [`--kernel left out ${counted(data.unpicked, "dispatch", "dispatches")}.`] : []),
    ...data.uncounted.map((what) => `Not counted: ${what}.`),
  ].join(" ");
  Object.assign(byID("unmeasured"), { hidden: !data.unmeasured, textContent: `* Times are ${data.unmeasured}.` });
}

/** @param {Kernel} k @param {Place} [focus] */
function showKernel(k, focus) {
  const facts = Object.assign(document.createElement("small"), {
    textContent: ` ${duration(k.modelled_seconds)} in ${counted(k.dispatches, "run")}, bound by ${boundOf(k)}${k.bound_by in unitNames ? " of its peak" : ""}`,
  });
  byID("chosen").replaceChildren(k.short_name, facts);
  byID("full").textContent = k.kernel === k.short_name ? "" : k.kernel;
  byID("launches").replaceChildren(...k.launches.map((l) => Object.assign(document.createElement("li"), {
    textContent: `${counted(l.dispatches, "run")}, ${duration(l.modelled_seconds)}: ${l.in_graph ? "in a graph that is " : ""}launched at ${l.launched_at.map(where).join(", from ")}`,
    title: l.launched_at[0].file,
  })));
  showUnits(k);
  showStalls(k);
  showMemory(k);
  showCode(k, focus);
}

/** @param {Kernel} k @param {Place} [focus] */
function goToKernel(k, focus) {
  showKernel(k, focus);
  byID("details").scrollIntoView();
}

fillCounterMenu();
fillLevelMenu();
showSummary();
showKernels(kernels);
showAdvice();
showTimeline();
showRoofline();
showRanges();
if (kernels.length) showKernel(kernels[0]);
else byID("details").hidden = true;
