// What earlier stages have written for each task of a stage. Where partitions outnumber pixels, a bar shows the largest of several.

import { Chart, clamp } from "./chart.js";
import { show } from "./dom.js";
import { bytes, count, duration, number, percent, stateName } from "./format.js";

const [left, top, bottom, height] = [58, 8, 128, 146];
const leastBar = 3;

const larger = (a, b) => (!a || b.bytes > a.bytes ? b : a);

export class Partitions extends Chart {
  partitions = [];

  constructor(open, signal) {
    super("Partitions", ({ span }) => span && open(span), signal);
  }

  update(job, spans) {
    this.sizes = job.partitions;
    this.element.hidden = !this.sizes;
    this.partitions = (this.sizes?.bytes ?? []).map((bytes, task) => ({ bytes, task }));
    // A partition is shown with the attempt that finished it, or else with its latest.
    for (const span of spans) {
      const partition = span.stage === this.sizes?.stage && span.start !== undefined && this.partitions[span.task];
      if (partition && (span.state === "succeeded" || partition.span?.state !== "succeeded")) partition.span = span;
    }
    this.largest = this.partitions.reduce(larger, undefined);
    this.chosen &&= this.partitions[this.chosen.task];
    show(this.aside, this.sizes && `${count(this.partitions.length, "task")} of ${this.sizes.name}`);
    this.draw();
  }

  height() { return this.largest ? height : 0; }

  paint(pen) {
    const total = this.partitions.length;
    this.bars = new Array(clamp(Math.floor((this.width - left) / leastBar), 1, total));
    for (const partition of this.partitions) {
      const i = Math.floor((partition.task * this.bars.length) / total);
      this.bars[i] = larger(this.bars[i], partition);
    }
    const most = Math.max(1, this.largest.bytes);
    for (const share of [0, 0.5, 1]) {
      const y = bottom - share * (bottom - top);
      this.fill(pen, "line", left, y, this.width - left, 1);
      this.write(pen, "muted", "right", bytes(share * most), left - 8, y);
    }
    const pitch = (this.width - left) / this.bars.length;
    const width = Math.min(64, pitch - (pitch > 12 ? pitch / 5 : 1));
    this.bars.forEach((partition, i) => {
      const tall = Math.max(1, (partition.bytes / most) * (bottom - top));
      const colour = partition === this.chosen ? "text" : this.sizes.skewed && partition === this.largest ? "warn" : "reduce";
      this.fill(pen, colour, left + i * pitch + (pitch - width) / 2, bottom - tall, width, tall);
    });
    if (pitch >= 22) for (let i = 0; i < total; i++) this.write(pen, "muted", "center", i, left + (i + 0.5) * pitch, bottom + 11);
    else {
      this.write(pen, "muted", "left", "0", left, bottom + 11);
      this.write(pen, "muted", "right", number(total - 1), this.width, bottom + 11);
    }
  }

  itemAt(x) { return this.bars?.[Math.floor(((x - left) / (this.width - left)) * this.bars.length)]; }

  press({ key }) {
    const step = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity }[key];
    if (step && this.bars) this.choose(this.bars[clamp(this.bars.indexOf(this.chosen) + step, 0, this.bars.length - 1)]);
    return Boolean(step);
  }

  describe({ task, bytes: size, span }) {
    const parts = [`partition ${task}`, bytes(size), span?.state === "succeeded" ? duration(span.end - span.start) : stateName(span?.state ?? "not started")];
    // A task that stopped reading early has not seen which key is the hottest.
    if (span?.hot_key && span.bytes >= 0.9 * size) parts.push(`hottest key ${span.hot_key}, ${percent(span.hot_key_bytes / size)}`);
    return parts.join(" · ");
  }

  hint() {
    if (!this.largest) return "";
    const soFar = this.sizes.complete ? "" : " so far";
    if (this.partitions.length === 1) return `The only partition holds ${bytes(this.largest.bytes)}${soFar}.`;
    const mean = this.partitions.reduce((sum, partition) => sum + partition.bytes, 0) / this.partitions.length;
    return `The largest, partition ${this.largest.task}, holds ${bytes(this.largest.bytes)}${soFar}; the mean is ${bytes(mean)}.`;
  }
}
