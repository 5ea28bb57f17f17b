// Lays attempts out in rows: a band for each worker, and in it a lane for each attempt at once.

import { clamp } from "./chart.js";
import { isControl } from "./format.js";

// A start is known only to within the delay of the worker's report, so attempts
// that seem to overlap a little ran one after the other.
const [leastJitterMs, mostJitterMs] = [20, 400];
const bandGap = 8;
const minBand = 18;
// Lanes get thinner until the bands together come near this height.
const preferredHeight = 420;

// layOut returns the bands, all their lanes from top to bottom, and the height that they take.
// slots has the slots of those workers for which they are known.
export function layOut(spans, slots, top) {
  const byWorker = Map.groupBy(spans.filter((span) => span.start !== undefined), (span) => span.worker);
  const bands = [...byWorker.keys()].sort().map((worker) => ({ worker, lanes: pack(byWorker.get(worker), slots.get(worker)) }));
  const laneHeight = clamp(preferredHeight / bands.reduce((sum, band) => sum + band.lanes.length, 0), 1, 18);
  let y = top;
  for (const band of bands) {
    Object.assign(band, { y, height: Math.max(minBand, Math.floor(laneHeight) * band.lanes.length) });
    const height = band.height / band.lanes.length;
    band.lanes = band.lanes.map((spans, i) => ({ spans, y: y + i * height, height }));
    y += band.height + bandGap;
  }
  return { bands, lanes: bands.flatMap((band) => band.lanes), bottom: y };
}

const follows = (span, last) =>
  last.end !== undefined && last.end - span.start <= clamp((last.end - last.start) / 2, leastJitterMs, mostJitterMs);

// pack opens no more lanes for the job's tasks than the worker has slots, however late its reports came.
function pack(spans, slots = Infinity) {
  const [lanes, ends] = [[], []];
  for (const span of spans.sort((a, b) => a.start - b.start || a.id - b.id)) {
    let i = ends.findIndex((end) => end <= span.start);
    if (i < 0) {
      i = ends.indexOf(Math.min(...ends));
      const full = lanes.length >= slots && !isControl(span.phase) && ends[i] < Infinity;
      if (i < 0 || !(full || follows(span, lanes[i].at(-1)))) i = lanes.push([]) - 1;
    }
    lanes[i].push(span);
    ends[i] = span.end ?? Infinity;
  }
  return lanes;
}

// nearest returns the span of a lane that is closest to a time, and how far away it is.
export function nearest(lane, time, now) {
  let best = { distance: Infinity };
  for (const span of lane.spans) {
    const distance = Math.max(0, span.start - time, time - (span.end ?? now));
    if (distance <= best.distance) best = { span, distance };
  }
  return best;
}
