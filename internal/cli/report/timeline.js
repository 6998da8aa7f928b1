// A run's calls over time, for the HTML report and for the web page. It draws on one canvas
// the size of the frame, so its cost does not grow with the number of lanes. Names reach
// the page only as text.

/**
 * A call; see bar in html.go. Times are milliseconds from the run's start.
 * @typedef {{name: string, worker: string, parents?: string[], ready: number, start: number, end: number,
 *   permit?: number, rate?: number, critical?: boolean, failed?: boolean}} Bar
 */
/**
 * A group's lanes hold its calls so that none overlap; its steps count those that wait.
 * @typedef {{name: string, count: number, lanes: Bar[][], steps: {at: number, waiting: number}[],
 *   most: number, row: number, top: number, bottom: number}} Group
 */

const AXIS = 22, WAITING = 18, GAP = 8;

/** @type {(ms: number, step?: number) => string} */
const duration = (ms, step = ms / 10) =>
  ms < 1000 && step < 100 ? `${+ms.toFixed(1)} ms` : step >= 60000 ? `${+(ms / 60000).toFixed(1)} min` : `${+(ms / 1000).toFixed(3)} s`;

/** @type {<Tag extends keyof HTMLElementTagNameMap>(tag: Tag, properties: Partial<HTMLElementTagNameMap[Tag]>, ...children: (Node | string)[]) => HTMLElementTagNameMap[Tag]} */
const make = (tag, properties, ...children) => {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
};

/** @type {(colour: string, label: string) => HTMLElement} */
const makeKey = (colour, label) => {
  const key = make("span", { className: "key" }, label);
  key.style.setProperty("--colour", `var(--${colour})`);
  return key;
};

/** @type {(name: string, calls: Bar[]) => Group} */
const makeGroup = (name, calls) => {
  /** @type {Bar[][]} */
  const lanes = [];
  for (const call of calls) {
    const lane = lanes.find((l) => (l.at(-1)?.end ?? 0) <= call.start);
    if (lane) lane.push(call); else lanes.push([call]);
  }
  const changes = calls.flatMap((c) => [{ at: c.ready, by: 1 }, { at: c.start, by: -1 }]).sort((a, b) => a.at - b.at || a.by - b.by);
  let waiting = 0;
  const steps = changes.map(({ at, by }) => ({ at, waiting: waiting += by }));
  const most = steps.reduce((n, step) => Math.max(n, step.waiting), 0);
  return { name, count: calls.length, lanes, steps, most, row: lanes.length > 24 ? 4 : 9, top: 0, bottom: 0 };
};

/** @type {(call: Bar) => string} */
const describe = (call) => {
  const permit = call.permit ?? 0;
  const rate = call.rate ?? 0;
  return `${call.name} on ${call.worker}: worked ${duration(call.end - call.start)}; waited ${duration(permit)} for a permit` +
    `${call.parents ? ` (${call.parents.join(", ")})` : ""}${rate ? `, ${duration(rate)} for a rate` : ""}` +
    ` and ${duration(Math.max(call.start - call.ready - permit - rate, 0))} for a slot.`;
};

/**
 * Puts a timeline with its controls into an element. show gives it the calls, again if there are more.
 * @param {HTMLElement} root
 * @param {boolean} byParent
 * @returns {{show: (bars: Bar[]) => void, stop: () => void}}
 */
export function mountTimeline(root, byParent = false) {
  const byWorker = make("input", { type: "radio", name: "by", value: "worker", checked: !byParent, oninput: layOut });
  const filter = make("input", { id: "filter", type: "search", placeholder: "Find a resource", ariaLabel: "Find a resource", oninput: layOut });
  const canvas = make("canvas", { id: "timeline", role: "img", tabIndex: 0, ariaLabel: "The run's calls over time" });
  const content = make("div", {}, canvas);
  const frame = make("div", { id: "frame", onscroll: draw }, content);
  const detail = make("p", { id: "detail" });
  const controls = make("div", { className: "controls" },
    make("label", {}, byWorker, " By worker"),
    make("label", {}, make("input", { type: "radio", name: "by", value: "parent", checked: byParent, oninput: layOut }), " By parent"),
    filter,
    make("button", { type: "button", onclick: () => zoom(0.5, (from + to) / 2) }, "Zoom in"),
    make("button", { type: "button", onclick: () => move(first, last - first) }, "Show all"),
    makeKey("working", "working"), makeKey("critical", "critical path"), makeKey("failed", "failed"), makeKey("waiting", "calls waiting"));
  root.append(controls, frame, detail);
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));

  /** @type {Bar[]} */
  let bars = [];
  /** @type {Group[]} */
  let groups = [];
  /** @type {number | null} */
  let dragging = null;
  /** @type {Map<string, string>} */
  const colours = new Map();
  // The calls last from first to last, of which the part from "from" to "to" is shown.
  let first = 0, last = 0, from = 0, to = 0;
  // The sizes of the whole picture, and of the column of names.
  let width = 0, height = 0, labels = 0;

  const plotWidth = () => width - labels - 10;
  /** @type {(t: number) => number} */
  const xOf = (t) => labels + (t - from) / (to - from) * plotWidth();
  /** @type {(x: number) => number} */
  const timeAt = (x) => from + (x - labels) / plotWidth() * (to - from);

  /** Takes up a colour of report.css, as the present theme has it. @param {string} name */
  function dip(name) {
    if (!colours.has(name)) {
      canvas.style.color = `var(--${name})`;
      colours.set(name, getComputedStyle(canvas).color);
    }
    pen.fillStyle = colours.get(name) ?? "";
  }

  function layOut() {
    const wanted = filter.value.toLowerCase();
    /** @type {Map<string, Bar[]>} */
    const calls = new Map();
    for (const bar of bars.filter((b) => b.name.toLowerCase().includes(wanted))) {
      for (const name of byWorker.checked ? [bar.worker] : bar.parents ?? ["(no limit)"]) {
        if (!calls.has(name)) calls.set(name, []);
        calls.get(name)?.push(bar);
      }
    }
    groups = [...calls].map(([name, list]) => makeGroup(name, list)).sort((a, b) => b.most - a.most || a.name.localeCompare(b.name));
    height = AXIS;
    for (const g of groups) {
      g.top = height + GAP;
      g.bottom = height = g.top + Math.max(WAITING + g.lanes.length * g.row + 2, 32) + GAP;
    }
    content.style.height = `${height}px`;
    detail.textContent = `${groups.reduce((n, g) => n + g.count, 0)} calls in ${groups.length} groups. ` +
      "Point at a call to see it. Drag, or press ← and →, to move; Ctrl and the wheel, or + and −, zoom.";
    draw();
  }

  /** @param {Group} g @param {number} top */
  function drawGroup(g, top) {
    dip("waiting");
    pen.beginPath();
    let y = top + WAITING - 2;
    pen.moveTo(xOf(first), y);
    for (const step of g.steps) {
      pen.lineTo(xOf(step.at), y);
      pen.lineTo(xOf(step.at), y = top + (WAITING - 2) * (1 - step.waiting / Math.max(g.most, 1)));
    }
    pen.fill();
    g.lanes.forEach((lane, i) => {
      for (const call of lane.filter((c) => c.end >= from && c.start <= to)) {
        const length = xOf(call.end) - xOf(call.start);
        dip(call.failed ? "failed" : call.critical ? "critical" : "working");
        pen.fillRect(xOf(call.start), top + WAITING + i * g.row, Math.max(length - (length > 3 ? 1 : 0), 1), g.row - 1);
      }
    });
    dip("paper");
    pen.fillRect(0, top - GAP, labels, g.bottom - g.top + GAP);
    dip("ink");
    pen.fillText(g.name.length > 32 ? `${g.name.slice(0, 15)}…${g.name.slice(-16)}` : g.name, 8, top + 11, labels - 16);
    dip("faint");
    pen.fillText(`${g.count} calls, up to ${g.most} waiting`, 8, top + 27, labels - 16);
    dip("rule");
    pen.fillRect(0, top + g.bottom - g.top - 1, width, 1);
  }

  function draw() {
    const visible = Math.min(height, frame.clientHeight), scale = window.devicePixelRatio;
    width = frame.clientWidth;
    labels = Math.min(210, 0.4 * width);
    colours.clear();
    Object.assign(canvas, { width: width * scale, height: visible * scale });
    Object.assign(canvas.style, { width: `${width}px`, height: `${visible}px` });
    pen.scale(scale, scale);
    pen.font = "12px system-ui, sans-serif";
    for (const g of groups.filter((g) => g.bottom > frame.scrollTop && g.top < frame.scrollTop + visible)) drawGroup(g, g.top - frame.scrollTop);
    dip("shade");
    pen.fillRect(0, 0, width, AXIS);
    dip("faint");
    const least = (to - from) / Math.max(plotWidth() / 110, 2);
    const step = [1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10(least))).find((s) => s >= least) ?? least;
    for (let t = Math.ceil(from / step) * step; t < to; t += step) {
      pen.fillRect(xOf(t), AXIS - 6, 1, 6);
      pen.fillText(duration(t, step), xOf(t) + 4, 15);
    }
  }

  /** @param {number} start @param {number} span */
  function move(start, span) {
    span = Math.min(Math.max(span, 1), last - first);
    from = Math.min(Math.max(start, first), last - span);
    to = from + span;
    draw();
  }
  /** @type {(factor: number, at: number) => void} */
  const zoom = (factor, at) => move(at - (at - from) * factor, (to - from) * factor);

  /** @param {number} x @param {number} y */
  function point(x, y) {
    const g = groups.find((g) => y >= g.top && y < g.bottom), t = timeAt(x), slack = 2 * (to - from) / plotWidth();
    const call = g?.lanes[Math.floor((y - g.top - WAITING) / g.row)]?.find((c) => c.start - slack <= t && t <= c.end + slack);
    if (call) detail.textContent = describe(call);
  }

  const stopped = new AbortController();
  const { signal } = stopped;
  canvas.addEventListener("wheel", (e) => {
    if (!e.ctrlKey) return;
    e.preventDefault();
    zoom(e.deltaY > 0 ? 1.25 : 0.8, timeAt(e.offsetX));
  }, { passive: false });
  canvas.addEventListener("keydown", ({ key }) => {
    const span = to - from;
    if (key === "ArrowLeft" || key === "ArrowRight") move(from + span * (key === "ArrowLeft" ? -0.1 : 0.1), span);
    if (key === "+" || key === "-") zoom(key === "+" ? 0.8 : 1.25, from + span / 2);
  });
  canvas.addEventListener("pointerdown", (e) => { dragging = timeAt(e.offsetX); });
  canvas.addEventListener("pointermove", (e) =>
    dragging === null ? point(e.offsetX, e.offsetY + frame.scrollTop) : move(from + dragging - timeAt(e.offsetX), to - from));
  window.addEventListener("pointerup", () => { dragging = null; }, { signal });
  window.addEventListener("resize", draw, { signal });
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw, { signal });

  return {
    show(all) {
      const whole = to - from >= last - first;
      bars = all.toSorted((a, b) => a.start - b.start);
      first = bars.reduce((t, b) => Math.min(t, b.ready), bars[0]?.ready ?? 0);
      last = bars.reduce((t, b) => Math.max(t, b.end), first + 1);
      if (whole) {
        from = first;
        to = last;
      }
      layOut();
    },
    stop: () => stopped.abort(),
  };
}
