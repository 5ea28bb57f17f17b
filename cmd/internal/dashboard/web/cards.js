// The tables of a job's page. Those of errors and tasks show only the chosen stage, if there is one.

import { badge, bar, card, facts, h, prose, searchBox, table } from "./dom.js";
import { bytes, count, duration, isControl, isSimple, moment, number, percent, spanName, stageColour } from "./format.js";

const [shownTasks, shownCounters] = [8, 200];
// With more counters than this, the card scrolls and can be searched.
const fewCounters = 10;

export const logLink = (job, attempt, label) => h("a", { href: `#/jobs/${job.id}/attempts/${attempt}` }, label);

const inChoice = (job) => (job.chosen ? ` of ${job.chosen.name}` : "");

export function errorsCard(job) {
  const shown = job.errors.length < job.error_count ? `the first ${job.errors.length} of ` : "";
  return job.error_count > 0 && card("Errors", shown + count(job.error_count, "attempt") + inChoice(job),
    table([
      ["Task", (attempt) => logLink(job, attempt.id, attempt.task), isSimple(job) ? "tight" : "third"],
      ["Outcome", (attempt) => badge(attempt.state), "tight.roomy"],
      ["Worker", (attempt) => h("code", attempt.worker), "tight.roomy"],
      ["Message", (attempt) => prose(attempt.message ?? "")],
    ], job.errors, (attempt) => attempt.id));
}

// A pipeline's stages have long names, which go below the link, and only if the list may have several.
function taskCell(job, span) {
  if (isSimple(job) || isControl(span.phase)) return logLink(job, span.id, spanName(span));
  const label = [`task ${span.task}`, span.round && ` in round ${span.round}`, span.backup && " (backup)"];
  return [logLink(job, span.id, label), job.chosen?.stages.length !== 1 && h("small.excerpt", span.phase)];
}

// tasksCard lists the running attempts. For a chosen stage, its slowest finished ones follow.
export function tasksCard(job, spans) {
  const stages = job.chosen && new Set(job.chosen.stages);
  const listed = spans.filter((span) => (stages ? stages.has(span.stage) && ["running", "succeeded"].includes(span.state) : span.state === "running"));
  const [running, time] = [(span) => span.state === "running", (span) => (span.end ?? job.now) - span.start];
  const fraction = (span) => job.progress[span.id]?.fraction ?? 0;
  const outcome = (span) => badge(span.restored ? "restored" : span.state);
  listed.sort((a, b) => running(b) - running(a) || time(b) - time(a));
  const title = stages ? "Tasks" : "Running now";
  if (listed.length === 0 && stages) return card(title, "", h("p.empty", `No task${inChoice(job)} is running, or on record as finished.`));
  if (listed.length === 0) return job.state === "running" && card(title, "", h("p.empty", "No task is running."));
  const shown = listed.length > shownTasks ? `the ${shownTasks} longest of ` : "";
  return card(title, shown + count(listed.length, "attempt") + inChoice(job),
    table([
      ["Task", (span) => taskCell(job, span), isSimple(job) ? "tight" : ""],
      ["Worker", (span) => h("code", span.worker), "tight.roomy"],
      ["State", (span) => (running(span) ? h("span.meter", bar(fraction(span), stageColour(span.phase), "progress"), percent(fraction(span))) : outcome(span)), "tight"],
      ["Detail", (span) => h("span.excerpt", running(span) ? job.progress[span.id]?.status : !span.restored && `read ${bytes(span.bytes ?? 0)}`), "roomy"],
      ["Time", (span) => duration(time(span)), "number"],
    ], listed.slice(0, shownTasks), (span) => span.id));
}

export function countersCard(job, search) {
  const all = Object.entries(job.counters);
  if (all.length === 0) return false;
  const found = all.filter(([name]) => name.toLowerCase().includes(search.toLowerCase()));
  const shown = found.slice(0, shownCounters);
  return card("Counters", all.length > fewCounters && (shown.length < all.length ? `${shown.length} of ` : "") + number(all.length),
    all.length > fewCounters && searchBox("Find a counter"),
    h("div.bounded", table([["Name", ([name]) => name], ["Count", ([, n]) => number(n), "number"]], shown, ([name]) => `counter ${name}`)));
}

export const detailsCard = (job) => card("Details", "", facts([
  ["Program", h("code", job.program)],
  ["Input", [h("div.notes", job.inputs.map((input) => h("div", h("code", input)))),
    job.input_files > 0 && h("span.muted", `${count(job.input_files, "file")}, ${bytes(job.input_bytes)}`)]],
  ["Output", h("code", job.output)],
  ["Submitted", moment(job.submitted)],
  job.ended && ["Ended", moment(job.ended)],
  job.leader_changes.length > 0 && ["Leader changes",
    h("div.notes", job.leader_changes.map((change) => h("div", `${change.leader} took over in term ${change.term}, ${moment(change.at)}`)))],
]));
