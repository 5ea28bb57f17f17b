// A job's graph of stages. Stages and labels are laid out by the browser, and the edges are then drawn between them.

import { clamp } from "./chart.js";
import { badge, bar, button, h, onAction, show } from "./dom.js";
import { bytes, count, duration, isSimple, number, percent, sentence, stageColour } from "./format.js";
import { arrange } from "./layers.js";

// The graph runs from left to right if each stage and the labels after it can have this many pixels, and otherwise downwards.
const [stageWidth, labelWidth] = [230, 150];
// A loop's chart has at most this many bars. With more rounds, each bar is the longest of several.
const mostBars = 100;

export class Graph {
  element = h("section.card", { "data-key": "Stages", tabindex: -1 });

  // choose takes { stage, round }, or nothing for the whole job.
  constructor(choose, signal) {
    onAction(this.element, signal, {
      stage: ({ stage }) => choose(this.job.chosen?.stage === Number(stage) && !this.job.chosen.round ? {} : { stage }),
      round: ({ stage, round }) => choose({ stage, round }),
      "all-stages": () => choose(),
    });
    this.element.addEventListener("change", (event) => choose({ stage: this.job.chosen.stage, round: event.target.value }), { signal });
    addEventListener("resize", () => this.job && this.update(this.job), { signal });
  }

  update(job) {
    this.job = job;
    const { layers, paths } = arrange(job.graph.nodes, job.graph.edges);
    const across = (layers.length + 1) / 2 * (stageWidth + labelWidth) - labelWidth < this.element.clientWidth - 32;
    const draw = ({ key = false, node, edge } = {}) => (node ? stageBox(job, node, key) : h(edge ? "div.edge" : "div.passing", { "data-key": key }, edge && edgeLabel(edge)));
    const step = job.state === "running" && !job.stages.some(({ name }) => name === job.phase) ? `${job.phase} phase · ` : "";
    const unplanned = job.state === "succeeded" ? "The input was empty." : job.ended ? "It ended before it was planned." : "Not planned yet.";
    show(this.element,
      h("header", h("h2", "Stages"), h("span.muted", job.started && step + duration(job.elapsed_ms))),
      layers.length === 0 ? h("p.empty", unplanned) : [
        h("div.scroll", h(`div.graph.${across ? "across" : "down"}`, h("svg.edges", { "aria-hidden": "true" }),
          layers.map((layer, i) => h(i % 2 ? "div.labels" : "div.layer", layer.map(draw))))),
        footer(job),
      ]);
    if (layers.length === 0) return;
    const graph = this.element.querySelector(".graph");
    const tracks = Array.from({ length: Math.max(...layers.map((layer) => layer.length)) }, (_, i) => layers.some((layer) => layer[i]?.node));
    // Running across, layers of stages share the width. Running down, tracks with stages do.
    const columns = across ? layers.map((_, i) => i % 2 === 0) : tracks;
    graph.style.gridTemplateColumns = columns.map((hasStages) => (hasStages ? "minmax(200px, 560px)" : "auto")).join(" ");
    graph.style.gridTemplateRows = `repeat(${across ? tracks.length : layers.length}, auto)`;
    drawEdges(graph, paths, across);
    // What a choice shows is below the graph, which may be tall.
    if (job.chosen && job.chosen.name !== this.announced) this.element.querySelector("footer").scrollIntoView({ block: "nearest" });
    this.announced = job.chosen?.name;
  }
}

function stageBox(job, node, key) {
  const amount = ({ records, bytes: size }) => `${count(records, "record")} (${bytes(size)})`;
  const share = node.work_ms / job.graph.tasks.work_ms;
  const readsStages = job.graph.edges.some(({ to }) => to === node.id);
  const state = node.fraction >= 1 ? "finished" : !job.ended && node.attempts > 0 ? "running" : "unfinished";
  return h(`div.stage.${state}`, { "data-key": key, "data-action": "stage", "data-stage": node.id },
    h("div.line",
      h("button", { type: "button", "aria-pressed": String(job.chosen?.stage === node.id) }, isSimple(job) ? sentence(node.name) : node.name),
      h("b.end", percent(node.fraction))),
    bar(node.fraction, stageColour(node.name), node.name),
    h("div.figures",
      h("span", node.round > 0 && (node.fraction < 1 ? `round ${node.round} of ${node.max_rounds} · ` : `${count(node.round, "round")} · `),
        node.round > 0 && node.fraction < 1 ? `${count(node.done, "task")} done` : `${number(node.done)} of ${count(node.total, "task")}`, node.running > 0 && `, ${number(node.running)} running`),
      node.done > 0 && node.read && h("span.muted", `read ${amount(node.read)}`, readsStages && " from files and stages"),
      node.done > 0 && node.wrote && h("span.muted", `wrote ${amount(node.wrote)}`)),
    share > 0 && h("div.meter", bar(share, "time", "share of the task time"), `${duration(node.busy_ms)} · ${share < 0.01 ? "under 1" : Math.round(100 * share)}% of task time`),
    node.rounds && loopBody(job, node),
    h("div.marks",
      node.errors > 0 && badge("failed", count(node.errors, "error")),
      node.reused > 0 && badge("restored", `${number(node.reused)} reused`),
      node.checkpointed > node.reused && badge("checkpointed", `${number(node.checkpointed - node.reused)} checkpointed`)));
}

function loopBody(job, node) {
  const longest = (rounds) => rounds.reduce((most, round) => (round.busy_ms > most.busy_ms ? round : most));
  const perBar = Math.ceil(node.rounds.length / mostBars);
  const bars = [...Map.groupBy(node.rounds, (_, i) => Math.floor(i / perBar)).values()];
  const top = longest(node.rounds);
  const drawBar = (rounds, x) => {
    const { number: round, busy_ms, errors, reused } = longest(rounds);
    const height = Math.max(0.06, busy_ms / Math.max(1, top.busy_ms));
    const chosen = job.chosen?.stage === node.id && rounds.some(({ number }) => number === job.chosen.round);
    const kind = chosen ? "chosen" : rounds.some((round) => round.errors > 0) ? "bad" : reused ? "restored" : busy_ms > 0 ? "ran" : "ahead";
    return h("g", { "data-action": "round", "data-stage": node.id, "data-round": round },
      h("title", `Round ${round}: ${reused ? "reused" : duration(busy_ms)}`, errors > 0 && `, ${count(errors, "error")}`),
      h("rect.reach", { x, y: 0, width: 1, height: 1 }), h(`rect.${kind}`, { x: x + 0.1, y: 1 - height, width: 0.8, height }));
  };
  return h("div.loop",
    h("ul", { "aria-label": "The stages of each round" }, node.body.map((name) => h("li", name))),
    node.internal.records > 0 && h("div.muted", `↻ ${count(node.internal.records, "record")} (${bytes(node.internal.bytes)}) passed within the loop`),
    h("svg.rounds", { viewBox: `0 0 ${Math.max(bars.length, 10)} 1`, preserveAspectRatio: "none", role: "img", "aria-label": "The time of each round" }, bars.map(drawBar)),
    top.busy_ms > 0 && h("small", `Time by round. The longest, round ${top.number}, took ${duration(top.busy_ms)}.`));
}

const edgeLabel = ({ kind, records, bytes: size }) => [h("b", kind), records > 0 && [h("span", count(records, "record")), h("span", bytes(size))]];

// timeSpent accounts for the job's time. Stages that run side by side each show all of theirs.
function timeSpent({ elapsed_ms, graph: { tasks, control } }) {
  const idle = elapsed_ms - tasks.busy_ms - control.busy_ms;
  return tasks.busy_ms > 0 && `Tasks ran for ${duration(tasks.busy_ms)}, and planning and committing for ${duration(control.busy_ms)}. ${
    idle > elapsed_ms / 10 ? `For ${duration(idle)} nothing ran. ` : ""}`;
}

function footer(job) {
  const { chosen, graph } = job;
  if (!chosen) return h("footer.muted", timeSpent(job), "Choose a stage to see its tasks, partitions and errors.");
  const rounds = graph.nodes.find(({ id }) => id === chosen.stage).rounds;
  const option = (value, label) => h("option", { value, selected: value === chosen.round && "" }, label);
  return h("footer.line", h("span", "Below are the tasks, partitions and errors of ", h("b", chosen.name), "."),
    rounds && h("select", { "aria-label": "Round", "data-key": `rounds of ${chosen.stage}` }, option(0, "All rounds"), rounds.map(({ number }) => option(number, `Round ${number}`))),
    button("all-stages", "Show all stages"));
}

function drawEdges(graph, paths, across) {
  const origin = graph.getBoundingClientRect();
  const boxes = new Map([...graph.querySelectorAll(":scope > div > *")].map((item) => [item.dataset.key, item]));
  // A place is measured along the graph's direction and across it.
  const measure = (element, towards) => {
    const { left, right, top, bottom } = element.getBoundingClientRect();
    const [x, y] = [[left - origin.left, right - origin.left], [top - origin.top, bottom - origin.top]];
    const [[start, end], [near, far]] = across ? [x, y] : [y, x];
    // An edge meets a stage as near as it can to where the edge is going.
    const margin = Math.min(30, (far - near) / 2);
    return { start, end, middle: towards && element.matches(".stage") ? clamp(towards.middle, near + margin, far - margin) : (near + far) / 2 };
  };
  const point = (along, aside) => (across ? `${along},${aside}` : `${aside},${along}`);
  show(graph.querySelector(".edges"), paths.map(({ edge, keys }) => {
    const [first, ...rest] = keys.map((key) => boxes.get(key));
    let at = measure(first, measure(rest[0]));
    let line = `M${point(at.end, at.middle)}`;
    for (const item of rest) {
      // A line bends only between layers, so it can't cross a stage that is longer than its neighbours.
      const [layer, { start, middle }] = [measure(item.parentNode), measure(item, at)];
      const from = measure(item.parentNode.previousSibling).end;
      const bend = (from + layer.start) / 2;
      line += `L${point(from, at.middle)}C${point(bend, at.middle)} ${point(bend, middle)} ${point(layer.start - 6, middle)}`;
      at = { start, middle };
    }
    const head = `M${point(at.start, at.middle)}L${point(at.start - 7, at.middle - 4)}L${point(at.start - 7, at.middle + 4)}Z`;
    return h("g", { "data-kind": edge.kind }, h("path.line", { d: `${line}L${point(at.start - 6, at.middle)}` }), h("path.head", { d: head }));
  }));
}
