// The top of a job's page: its name and state, and why it failed, waits or is slow.

import { cancelNotice, isCancelling } from "./cancel.js";
import { logLink } from "./cards.js";
import { badge, button, h, prose } from "./dom.js";

export function heading(job) {
  const cancellable = !job.ended && !isCancelling(job) && !["commit", "settle"].includes(job.phase);
  return h("div.heading", { "data-key": "heading", tabindex: -1 },
    h("div",
      h("nav.muted", { "aria-label": "Breadcrumb" }, h("a", { href: "#/" }, "Jobs"), " / ", h("code", job.id)),
      h("h1", h("span.name", job.name || job.id), badge(job.state), isCancelling(job) && badge("cancelling"))),
    cancellable && button("cancel", "Cancel job", "danger"));
}

function callout(kind, title, ...body) {
  return body.flat().some(Boolean) && h(`section.callout.${kind}`, { "data-key": title }, h("h2", title), body);
}

export const problems = (job) => [
  callout("warn", "Cancelling", cancelNotice(job)),
  callout("bad", "Why it failed", job.failure && failure(job)),
  callout("info", "To resume it", job.resume && resume(job.resume)),
  callout("warn", "What holds it up", !job.ended && holdups(job)),
  callout("warn", "What cost time", job.findings.map(({ problem, advice, attempt }) =>
    h("p", problem, h("span.advice", withFlags(advice), attempt && [" ", logLink(job, attempt, "Open its log")])))),
  callout("info", "Notes", job.notes.length > 0 && h("div.notes", job.notes.map((note) => h("p", prose(note))))),
];

// An exception may be at the end of stderr or amid a traceback, so its line is repeated at the top.
function failure(job) {
  const [message, ...stderr] = job.failure.split("\nstderr:\n");
  return [
    job.cause && !message.startsWith(job.cause) && h("p", h("code.cause", job.cause)),
    h("pre", prose(message)),
    stderr.length > 0 && h("div.tail", { tabindex: 0 }, h("pre", stderr.join("\nstderr:\n"))),
    job.failed_attempt && h("p", logLink(job, job.failed_attempt, "Open the failing attempt's log")),
  ];
}

const resume = ({ advice, command, discard }) => [
  h("p", prose(advice)),
  command && h("pre.command", command),
  discard && [h("p", "To discard the kept work instead:"), h("pre.command", discard)],
];

function holdups(job) {
  const links = (job.after_all ?? []).flatMap((id) => [" and ", h("a", { href: `#/jobs/${id}` }, `job ${id}`)]).slice(1);
  const declined = Object.entries(job.declined ?? {}).map(([worker, reason]) => h("p", prose(`Worker ${worker} can't run it: ${reason}`)));
  return [
    job.state === "waiting" && h("p", "It starts once ", links, links.length > 1 ? " have succeeded." : " has succeeded."),
    job.state !== "waiting" && job.waiting && h("p", prose(job.waiting)),
    job.last_error && h("p", prose(job.last_error)),
    declined.length > 0 && h("div.notes", declined),
  ];
}

// withFlags sets flags in code type.
const withFlags = (text) => text.split(/(--[a-z-]+(?: auto)?)/).map((part, i) => (i % 2 ? h("code", part) : part));
