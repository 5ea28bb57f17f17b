// Attempts over time, by worker, with failures, backups and leader changes marked.

import { Chart, clamp } from "./chart.js";
import { button, h, onAction, show } from "./dom.js";
import { bytes, count, duration, isSimple, spanName, stageColour, stateName } from "./format.js";
import { layOut, nearest } from "./lanes.js";

const [right, axisHeight] = [8, 18];
// In pixels, the least size at which one attempt can be told from the next.
const leastDistinct = 4;
const leastWindowMs = 20;
const tickSteps = [1, 2, 5, 10, 20, 50, 100, 200, 500, ...[1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 86400].map((s) => 1000 * s)];
// A click this many pixels from a mark still picks it.
const markReach = 3;
const legend = {
  map: "map", reduce: "reduce", control: "plan, commit", restored: "from a checkpoint", bad: "failed", warn: "worker lost", stopped: "stopped", backup: "backup", leader: "new leader",
};

function colourOf({ state, phase, restored }) {
  if (state === "succeeded" || state === "running") return restored ? "restored" : stageColour(phase);
  return { "worker lost": "warn", stopped: "stopped", returned: "stopped", "no checkpoint": "stopped" }[state] ?? "bad";
}

const isFailure = (span) => ["bad", "warn"].includes(colourOf(span));
const seconds = (ms) => (ms < 60_000 ? `${Math.round(ms) / 1000}s` : duration(ms));
const byStart = (a, b) => a.start - b.start || a.id - b.id;

// enlarge makes a mark large enough to see and to click, however brief its attempt was.
function enlarge(box) {
  const height = Math.max(2 * leastDistinct, box.height);
  return { ...box, y: box.y - (height - box.height) / 2, width: Math.max(leastDistinct, box.width), height };
}

export class Timeline extends Chart {
  bands = [];
  lanes = [];
  marks = [];
  // A worker that has left the cluster keeps the slots that it was last seen with.
  slots = new Map();

  constructor(open, signal) {
    super("Timeline", open, signal);
    this.legend = h("ul.legend");
    this.canvas.before(this.legend);
    onAction(this.element, signal, { whole: () => this.zoomTo(), earlier: () => this.pan(-0.5), later: () => this.pan(0.5) });
    this.on("wheel", (event) => {
      const pixels = event.shiftKey ? event.deltaX || event.deltaY : Math.abs(event.deltaX) > Math.abs(event.deltaY) && event.deltaX;
      if (!this.zoom || !pixels) return;
      event.preventDefault();
      this.pan(pixels / this.width);
    });
    this.on("pointerdown", (event) => {
      [this.drag, this.dragged] = [{ from: event.offsetX, to: event.offsetX }, false];
      this.canvas.setPointerCapture(event.pointerId);
    });
    this.on("pointermove", (event) => {
      if (!this.drag) return;
      this.drag.to = event.offsetX;
      this.dragged = Math.abs(this.drag.to - this.drag.from) > 5;
      this.draw();
    });
    this.on("pointerup", () => this.dragged && this.zoomTo(...[this.drag.from, this.drag.to].map((x) => this.timeAt(x)).sort((a, b) => a - b)));
    this.on("lostpointercapture", () => {
      this.drag = null;
      this.draw();
    });
  }

  update(job, spans) {
    const since = (time) => Date.parse(time) - Date.parse(job.submitted);
    this.job = job;
    this.stages = job.chosen && new Set(job.chosen.stages);
    for (const [worker, slots] of Object.entries(job.slots)) this.slots.set(worker, slots);
    this.changes = job.leader_changes.map((change) => ({ ...change, time: since(change.at) }));
    this.origin = job.started ? since(job.started) : 0;
    this.now = spans.reduce((last, span) => Math.max(last, span.end ?? job.now), job.ended ? since(job.ended) : job.now);
    Object.assign(this, layOut(spans, this.slots, this.top));
    this.started = this.lanes.flatMap((lane) => lane.spans);
    const kinds = new Set(this.started.map(colourOf)).add(this.started.some((span) => span.backup) && "backup").add(this.changes.length > 0 && "leader");
    // All of a pipeline's stages have the colour of a map.
    show(this.legend, Object.entries({ ...legend, map: isSimple(job) ? "map" : "task" }).map(([kind, label]) => kinds.has(kind) && h("li", { "data-kind": kind }, label)));
    this.chosen &&= spans[this.chosen.id - 1];
    this.draw();
  }

  get narrow() { return this.width < 480; }
  get left() { return this.narrow ? 56 : 100; }
  get top() { return this.changes.length > 0 ? 28 : 4; }
  get from() { return this.zoom?.from ?? this.origin; }
  get to() { return this.zoom?.to ?? Math.max(this.now, this.origin + leastWindowMs); }
  timeAt(x) { return this.from + ((x - this.left) / (this.width - this.left - right)) * (this.to - this.from); }
  height() { return this.lanes.length > 0 ? this.bottom + axisHeight : 0; }

  // scale returns the function from a time to its pixel.
  scale() {
    const [from, left, perMs] = [this.from, this.left, (this.width - this.left - right) / (this.to - this.from)];
    return (time) => Math.round(left + (time - from) * perMs);
  }

  // zoomTo shows a stretch of time, or the whole job if given none.
  zoomTo(from, to) {
    const length = Math.max(leastWindowMs, to - from);
    from = clamp(from, this.origin, this.now - length);
    this.zoom = length < this.now - this.origin ? { from, to: from + length } : null;
    this.draw();
  }

  // pan moves a zoomed view by a share of its length.
  pan(share) {
    const shift = share * (this.to - this.from);
    if (this.zoom) this.zoomTo(this.from + shift, this.to + shift);
  }

  paint(pen) {
    const view = `${seconds(this.from - this.origin)} to ${seconds(this.to - this.origin)}`;
    show(this.aside, this.zoom ? [button("earlier", "Earlier"), button("later", "Later"), button("whole", "Show the whole job"), view] : count(this.started.length, "attempt"));
    for (const band of this.bands) {
      this.fill(pen, "well", this.left, band.y - 2, this.width - this.left - right, band.height + 4);
      this.write(pen, "muted", "left", band.worker.slice(0, this.narrow ? 6 : 13), 0, band.y + band.height / 2);
    }
    this.paintAxis(pen);
    pen.beginPath();
    pen.rect(this.left, 0, this.width - this.left - right, this.bottom);
    pen.clip();
    // Failures are painted last, so that nothing hides them.
    const boxes = this.lanes.flatMap((lane) => this.paintLane(pen, lane)).map(enlarge).sort((a, b) => isFailure(a.span) - isFailure(b.span));
    for (const box of boxes) this.paintMark(pen, box);
    this.marks = boxes.filter(({ span }) => isFailure(span) || span.backup);
    this.paintLeaders(pen);
    if (this.drag && this.dragged) this.fill(pen, "veil", this.drag.from, this.top - 2, this.drag.to - this.drag.from, this.bottom - this.top);
  }

  paintAxis(pen) {
    const least = ((this.to - this.from) * 80) / (this.width - this.left - right);
    const step = tickSteps.find((ms) => ms >= least) ?? Math.ceil(least / tickSteps.at(-1)) * tickSteps.at(-1);
    for (let ms = Math.ceil((this.from - this.origin) / step) * step; ms <= this.to - this.origin; ms += step) {
      const x = this.scale()(this.origin + ms);
      const label = step < 1000 || ms < 60_000 ? `${ms / 1000}s` : duration(ms);
      this.fill(pen, "line", x, this.top - 2, 1, this.bottom - this.top);
      this.write(pen, "muted", x > this.width - 30 ? "right" : "center", label, x, this.bottom + 8);
    }
  }

  // paintLane draws the ordinary attempts, joining those too small to tell apart,
  // and returns the boxes of those that must stand out.
  paintLane(pen, lane) {
    const [y, height] = [Math.round(lane.y), Math.round(lane.height) - (lane.height >= leastDistinct ? 1 : 0)];
    const [from, to, xOf] = [this.from, this.to, this.scale()];
    const [runs, marks] = [[], []];
    for (const [i, span] of lane.spans.entries()) {
      const until = Math.min(span.end ?? this.now, lane.spans[i + 1]?.start ?? Infinity);
      if (until < from || span.start > to) continue;
      const x = xOf(span.start);
      const length = xOf(until) - x;
      const distinct = length >= leastDistinct && lane.height >= leastDistinct;
      const box = { span, colour: colourOf(span), x, y, width: Math.max(1, distinct ? length - 1 : length), height };
      const last = runs.at(-1);
      if (isFailure(span) || span.backup || span === this.chosen) marks.push(box);
      else if (!distinct && last?.colour === box.colour && this.opacity(last.span) === this.opacity(span) && x <= last.x + last.width) last.width = x + box.width - last.x;
      else runs.push(box);
    }
    for (const run of runs) this.paintBox(pen, run);
    return marks;
  }

  // Attempts outside the chosen stage are faint, and running ones are pale.
  opacity(span) { return this.stages && !this.stages.has(span.stage) ? 0.18 : span.state === "running" ? 0.5 : 1; }

  paintBox(pen, { span, colour, x, y, width, height }) {
    pen.globalAlpha = this.opacity(span);
    this.fill(pen, colour, x, y, width, height);
    pen.globalAlpha = 1;
  }

  paintMark(pen, box) {
    const { span, x, y, width, height } = box;
    const middle = y + height / 2;
    this.paintBox(pen, box);
    if (span.backup) this.write(pen, "text", "center", "◆", Math.max(this.left, x) + Math.min(7, width / 2), middle);
    if (box.colour === "bad" && width >= 10 && height >= 10) this.write(pen, "card", "center", "✕", x + width - Math.min(8, width / 2), middle + 0.5);
    if (span === this.chosen) {
      [pen.strokeStyle, pen.lineWidth] = [this.colour("text"), 2];
      pen.strokeRect(x, y, width, height);
    }
  }

  paintLeaders(pen) {
    let taken = 0;
    for (const change of this.changes.filter(({ time }) => time >= this.from && time <= this.to)) {
      const x = this.scale()(change.time);
      for (let y = 18; y < this.bottom; y += 7) this.fill(pen, "text", x - 1, y, 2, 4);
      const label = `${change.leader} leads, term ${change.term}`;
      const width = pen.measureText(label).width + 14;
      const start = clamp(x - width / 2, this.left, this.width - right - width);
      if (start < taken) continue;
      pen.beginPath();
      pen.roundRect(start, 0, width, 19, 5);
      pen.fill();
      this.write(pen, "card", "left", label, start + 7, 10);
      taken = start + width + 4;
    }
  }

  itemAt(x, y) {
    // A mark covers its neighbours, so it is picked before them.
    const markWithin = (reach) => this.marks.findLast((box) =>
      x >= Math.max(this.left, box.x - reach) && x <= box.x + box.width + reach && y >= box.y && y <= box.y + box.height);
    const mark = markWithin(0) ?? markWithin(markReach);
    if (mark) return mark.span;
    const lane = x >= this.left && this.lanes.find((lane) => y >= lane.y && y < lane.y + lane.height);
    const { span, distance } = lane ? nearest(lane, this.timeAt(x), this.now) : {};
    return distance <= this.timeAt(3) - this.timeAt(0) ? span : undefined;
  }

  middle(span) { return (span.start + (span.end ?? this.now)) / 2; }
  centre(time, length) { this.zoomTo(time - length / 2, time + length / 2); }

  press({ key, shiftKey }) {
    const length = this.to - this.from;
    const factor = { "+": 0.5, "=": 0.5, "-": 2, 0: Infinity }[key];
    const share = shiftKey && { ArrowLeft: -0.5, ArrowRight: 0.5 }[key];
    const span = !share && this.lanes.length > 0 && this.spanFor(key);
    if (factor) this.centre(this.chosen ? this.middle(this.chosen) : this.from + length / 2, length * factor);
    if (share) this.pan(share);
    if (span) {
      this.choose(span);
      if (this.middle(span) < this.from || this.middle(span) > this.to) this.centre(this.middle(span), length);
    }
    return Boolean(factor || share || span);
  }

  // spanFor returns the attempt to which a key leads, if it leads to one.
  spanFor(key) {
    if (key === "Home" || key === "End") return this.started.toSorted(byStart).at(key === "Home" ? 0 : -1);
    if (key === "n" || key === "p") {
      const direction = key === "n" ? 1 : -1;
      const failures = this.started.filter(isFailure).sort((a, b) => direction * byStart(a, b));
      return failures.find((span) => this.chosen && direction * byStart(span, this.chosen) > 0) ?? failures[0];
    }
    const [across, down] = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[key] ?? [];
    if (across === undefined) return undefined;
    const row = this.lanes.findIndex((lane) => lane.spans.includes(this.chosen));
    const lane = this.lanes[clamp(row + down, 0, this.lanes.length - 1)];
    if (row < 0 || down) return nearest(lane, row < 0 ? this.from : this.middle(this.chosen), this.now).span;
    return lane.spans[lane.spans.indexOf(this.chosen) + across] ?? this.chosen;
  }

  describe(span) {
    const parts = [spanName(span), span.restored ? "from a checkpoint" : stateName(span.state), span.worker];
    if (span.end !== undefined) parts.push(duration(span.end - span.start));
    if (span.bytes) parts.push(`${bytes(span.bytes)} read`);
    return parts.join(" · ");
  }

  hint() {
    if (this.lanes.length > 0 && this.narrow) return "Tap an attempt for its log; drag to zoom.";
    if (this.lanes.length > 0) return "Click an attempt for its log; drag to zoom. Keys: arrows, Home, End and Enter; n and p for failures; +, − and 0 to zoom; Shift and an arrow to pan.";
    return this.job?.maps.attempts > 0 ? "The job is too old: its attempts are no longer on record." : "No attempt has started.";
  }
}
