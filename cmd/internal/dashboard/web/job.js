// One job's page. Each attempt is fetched until it has ended, and then never again.

import { poll, restarter } from "./api.js";
import { confirmCancel, dismissQuestion } from "./cancel.js";
import { countersCard, detailsCard, errorsCard, tasksCard } from "./cards.js";
import { h, onAction, prose, show } from "./dom.js";
import { Feed } from "./feeds.js";
import { visible } from "./format.js";
import { Graph } from "./graph.js";
import { Partitions } from "./partitions.js";
import { heading, problems } from "./problems.js";
import { Timeline } from "./timeline.js";

// Jobs wait briefly all the time, as between stages. Showing that would only make the page jump.
const briefWaitMs = 1000;

export function jobPage(root, id, signal) {
  const open = (span) => location.replace(`#/jobs/${id}/attempts/${span.id}`);
  const graph = new Graph(choose, signal);
  const timeline = new Timeline(open, signal);
  const partitions = new Partitions(open, signal);
  const [above, lists, below] = [h("div.stack"), h("div.stack"), h("div.columns")];
  const [restart, feed] = [restarter(signal), new Feed("#job")];
  // Attempt n is at n - 1.
  const spans = [];
  let job, waitingSince, counterSearch = "";

  function render() {
    if (signal.aborted) return;
    document.title = `${visible(job.name || job.id)} · ${job.state} · raftmr`;
    if (job.ended) dismissQuestion();
    show(above, heading(job), problems(job));
    show(lists, errorsCard(job), tasksCard(job, spans));
    show(below, countersCard(job, counterSearch), detailsCard(job));
    for (const part of [graph, timeline, partitions]) part.update(job, spans);
  }

  // choose narrows the page to a stage, a loop or a round, and follows the job from then on.
  function choose(choice = {}) {
    poll(restart(), async (ask) => {
      const unended = spans.filter((span) => span.end === undefined).map((span) => span.id);
      const first = !job;
      job = await ask(`jobs/${id}?after=${spans.length}&open=${unended}&${new URLSearchParams(choice)}`);
      for (const span of job.spans) spans[span.id - 1] = span;
      // A wait is taken to have begun when an attempt last started or ended, which may be long before the page opened.
      waitingSince = job.waiting ? waitingSince ?? spans.reduce((last, span) => Math.max(last, span.end ?? span.start ?? 0), 0) : undefined;
      if (job.now - waitingSince < briefWaitMs) job.waiting = "";
      if (first) root.replaceChildren(h("div.stack", { id: "job" }, above, graph.element, timeline.element, lists, partitions.element, below));
      render();
      return job.ended && job.phase === "done";
    }, feed).catch((refusal) => root.replaceChildren(h("p.empty", prose(refusal.message), " ", h("a", { href: "#/" }, "All jobs"))));
  }

  onAction(root, signal, { cancel: () => confirmCancel(job, render, signal) });
  below.addEventListener("input", (event) => {
    counterSearch = event.target.value;
    render();
  });
  show(root, h("p.empty", "Loading…"));
  choose();
}
