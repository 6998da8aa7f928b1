"use strict";
// Draws on one canvas the size of the frame, so the page's cost does not grow with
// the number of lanes. Names reach the page only as text.
(() => {
  const byId = (id) => document.getElementById(id);
  const bars = JSON.parse(byId("bars").textContent).sort((a, b) => a.start - b.start);
  const frame = byId("frame"), canvas = byId("timeline"), detail = byId("detail");
  const pen = canvas.getContext("2d");
  const LABELS = 210, AXIS = 22, WAITING = 18, GAP = 8;
  const first = bars.reduce((t, b) => Math.min(t, b.ready), Infinity);
  const last = bars.reduce((t, b) => Math.max(t, b.end), first + 1);
  let from = first, to = last, groups = [], height = 0, dragging = null;

  const duration = (ms, step = ms / 10) =>
    ms < 1000 && step < 100 ? `${+ms.toFixed(1)} ms` : step >= 60000 ? `${+(ms / 60000).toFixed(1)} min` : `${+(ms / 1000).toFixed(3)} s`;
  const plotWidth = () => frame.clientWidth - LABELS - 10;
  const xOf = (t) => LABELS + (t - from) / (to - from) * plotWidth();
  const timeAt = (x) => from + (x - LABELS) / plotWidth() * (to - from);

  // A group's lanes hold its calls so that none overlap; its steps count those that wait.
  function makeGroup(name, calls) {
    const lanes = [];
    for (const call of calls) {
      const lane = lanes.find((l) => l.at(-1).end <= call.start);
      if (lane) lane.push(call); else lanes.push([call]);
    }
    const steps = calls.flatMap((c) => [{ at: c.ready, by: 1 }, { at: c.start, by: -1 }]).sort((a, b) => a.at - b.at || a.by - b.by);
    let waiting = 0, most = 0;
    for (const step of steps) most = Math.max(most, step.waiting = waiting += step.by);
    return { name, count: calls.length, lanes, steps, most, row: lanes.length > 24 ? 4 : 9 };
  }

  function layOut() {
    const byWorker = document.querySelector("input[name=by]:checked").value === "worker";
    const wanted = byId("filter").value.toLowerCase();
    const calls = new Map();
    for (const bar of bars.filter((b) => b.name.toLowerCase().includes(wanted))) {
      for (const name of byWorker ? [bar.worker] : bar.parents ?? ["(no limit)"]) {
        if (!calls.has(name)) calls.set(name, []);
        calls.get(name).push(bar);
      }
    }
    groups = [...calls].map(([name, list]) => makeGroup(name, list)).sort((a, b) => b.most - a.most || a.name.localeCompare(b.name));
    height = AXIS;
    for (const g of groups) {
      g.top = height + GAP;
      g.bottom = height = g.top + Math.max(WAITING + g.lanes.length * g.row + 2, 32) + GAP;
    }
    byId("content").style.height = `${height}px`;
    detail.textContent = `${groups.reduce((n, g) => n + g.count, 0)} calls in ${groups.length} groups. Point at a call to see it; drag to move; Ctrl and the wheel zoom.`;
    draw();
  }

  function drawGroup(g, top) {
    pen.fillStyle = "#f0c070";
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
        const width = xOf(call.end) - xOf(call.start);
        pen.fillStyle = call.failed ? "#c8372d" : call.critical ? "#173f6e" : "#6fa3d8";
        pen.fillRect(xOf(call.start), top + WAITING + i * g.row, Math.max(width - (width > 3 ? 1 : 0), 1), g.row - 1);
      }
    });
    pen.fillStyle = "#fff";
    pen.fillRect(0, top - GAP, LABELS, g.bottom - g.top + GAP);
    pen.fillStyle = "#1d2733";
    pen.fillText(g.name.length > 32 ? `${g.name.slice(0, 15)}…${g.name.slice(-16)}` : g.name, 8, top + 11);
    pen.fillStyle = "#4b5a6b";
    pen.fillText(`${g.count} calls, up to ${g.most} waiting`, 8, top + 27, LABELS - 16);
    pen.fillStyle = "#e6ebf0";
    pen.fillRect(0, top + g.bottom - g.top - 1, frame.clientWidth, 1);
  }

  function draw() {
    const width = frame.clientWidth, visible = Math.min(height, frame.clientHeight), scale = window.devicePixelRatio;
    Object.assign(canvas, { width: width * scale, height: visible * scale });
    Object.assign(canvas.style, { width: `${width}px`, height: `${visible}px` });
    pen.scale(scale, scale);
    pen.font = "12px system-ui, sans-serif";
    for (const g of groups.filter((g) => g.bottom > frame.scrollTop && g.top < frame.scrollTop + visible)) drawGroup(g, g.top - frame.scrollTop);
    pen.fillStyle = "#f4f6f9";
    pen.fillRect(0, 0, width, AXIS);
    pen.fillStyle = "#4b5a6b";
    const step = [1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10((to - from) / 8))).find((s) => s >= (to - from) / 8);
    for (let t = Math.ceil(from / step) * step; t < to; t += step) {
      pen.fillRect(xOf(t), AXIS - 6, 1, 6);
      pen.fillText(duration(t, step), xOf(t) + 4, 15);
    }
  }

  function show(start, span) {
    span = Math.min(Math.max(span, 1), last - first);
    from = Math.min(Math.max(start, first), last - span);
    to = from + span;
    draw();
  }
  const zoom = (factor, at) => show(at - (at - from) * factor, (to - from) * factor);

  function describe(x, y) {
    const g = groups.find((g) => y >= g.top && y < g.bottom), t = timeAt(x), slack = 2 * (to - from) / plotWidth();
    const call = g?.lanes[Math.floor((y - g.top - WAITING) / g.row)]?.find((c) => c.start - slack <= t && t <= c.end + slack);
    if (!call) return;
    const permit = call.permit ?? 0;
    const rate = call.rate ?? 0;
    detail.textContent = `${call.name} on ${call.worker}: worked ${duration(call.end - call.start)}; waited ${duration(permit)} for a permit` +
      `${call.parents ? ` (${call.parents.join(", ")})` : ""}${rate ? `, ${duration(rate)} for a rate` : ""}` +
      ` and ${duration(Math.max(call.start - call.ready - permit - rate, 0))} for a slot.`;
  }

  canvas.addEventListener("wheel", (e) => {
    if (!e.ctrlKey) return;
    e.preventDefault();
    zoom(e.deltaY > 0 ? 1.25 : 0.8, timeAt(e.offsetX));
  }, { passive: false });
  canvas.addEventListener("pointerdown", (e) => { dragging = timeAt(e.offsetX); });
  canvas.addEventListener("pointermove", (e) =>
    dragging === null ? describe(e.offsetX, e.offsetY + frame.scrollTop) : show(from + dragging - timeAt(e.offsetX), to - from));
  window.addEventListener("pointerup", () => { dragging = null; });
  window.addEventListener("resize", draw);
  frame.addEventListener("scroll", draw);
  byId("zoom-in").addEventListener("click", () => zoom(0.5, (from + to) / 2));
  byId("reset").addEventListener("click", () => show(first, last - first));
  for (const input of document.querySelectorAll("input")) input.addEventListener("input", layOut);
  if (location.hash === "#parent") document.querySelector("input[value=parent]").checked = true;
  layOut();
})();
