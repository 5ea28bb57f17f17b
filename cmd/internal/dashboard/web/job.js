// One job's page. Each attempt is fetched until it has ended, and then never again.

import { ask, poll } from "./api.js";
import { countersCard, detailsCard, errorsCard, heading, problems, progressCard, runningCard } from "./cards.js";
import { button, h, onAction, show } from "./dom.js";
import { visible } from "./format.js";
import { Partitions } from "./partitions.js";
import { Timeline } from "./timeline.js";

export function jobPage(root, id, signal) {
  const open = (span) => (location.hash = `#/jobs/${id}/attempts/${span.id}`);
  const timeline = new Timeline(open, signal);
  const partitions = new Partitions(open, signal);
  const [above, lists, counters, details] = [h("div.stack"), h("div.stack"), h("div.stack"), h("div")];
  // Attempt n is at n - 1.
  const spans = [];
  let job;

  onAction(root, signal, { cancel: () => confirmCancel(job, signal) });
  show(root, h("p.empty", "Loading…"));
  poll(signal, async () => {
    const unended = spans.filter((span) => span.end === undefined).map((span) => span.id);
    const first = !job;
    job = await ask(`jobs/${id}?after=${spans.length}&open=${unended}`, { signal });
    for (const span of job.spans) spans[span.id - 1] = span;
    if (first) root.replaceChildren(above, timeline.element, lists, h("div.columns", partitions.element, counters), details);
    document.title = `${visible(job.name || job.id)} · ${job.state} · raftmr`;
    show(above, heading(job), problems(job), progressCard(job));
    show(lists, errorsCard(job), runningCard(job, spans));
    show(counters, countersCard(job));
    show(details, detailsCard(job));
    timeline.update(job, spans);
    partitions.update(job, spans);
    return job.phase === "done";
  }).catch((refusal) => root.replaceChildren(h("p.empty", refusal.message, " ", h("a", { href: "#/" }, "All jobs"))));
}

function confirmCancel(job, pageSignal) {
  const dialog = document.getElementById("confirm");
  const life = new AbortController();
  const signal = AbortSignal.any([pageSignal, life.signal]);
  const render = (error) => show(dialog,
    h("h2", { id: "confirm-title" }, "Cancel this job?"),
    h("p", h("b", job.name || job.id), " will stop and leave no output. Its work so far is discarded."),
    h("footer", button("keep", "Keep it running"), button("confirm", "Cancel the job", "danger")),
    error && h("p.error", { role: "alert" }, error));
  signal.addEventListener("abort", () => dialog.close());
  dialog.addEventListener("close", () => dialog.open || life.abort(), { signal });
  onAction(dialog, signal, {
    keep: () => life.abort(),
    confirm: () => ask(`jobs/${job.id}/cancel`, { method: "POST" }).then(() => life.abort(), (error) => render(error.message)),
  });
  render();
  dialog.showModal();
}
