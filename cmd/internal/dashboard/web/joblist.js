// The list of jobs. Its search is kept in the address, and the reader's place in the browser's history, so that Back returns to both.

import { poll, restarter } from "./api.js";
import { isCancelling } from "./cancel.js";
import { badge, bar, button, h, onAction, prose, searchBox, show, table } from "./dom.js";
import { Feed } from "./feeds.js";
import { duration, moment, number, sentence } from "./format.js";

const firstJobs = 15;
const states = ["running", "waiting", "succeeded", "failed", "cancelled"];

export function jobList(signal) {
  const query = new URLSearchParams(location.hash.split("?")[1]);
  const search = searchBox("Name, id or path");
  const state = h("select", { "aria-label": "State" }, h("option", { value: "" }, "Any state"), states.map((word) => h("option", { value: word }, sentence(word))));
  const [aside, rows] = [h("span.muted"), h("div", h("p.empty", "Loading…"))];
  const element = h("section.card", { id: "jobs", "data-key": "Jobs", tabindex: -1 }, h("header", h("h2", "Jobs"), aside), h("div.filters", search, state), rows);
  const [restart, feed] = [restarter(signal), new Feed("#jobs")];
  let place = history.state;

  function follow() {
    poll(restart(), async (ask) => {
      const list = await ask(`jobs?${query}&limit=${query.has("all") ? 0 : firstJobs}`);
      const counted = (word) => [list.jobs.filter((job) => job.state === word).length, word];
      show(aside, ["running", "waiting"].map(counted).filter(([n]) => n > 0).map(([n, word]) => `${number(n)} ${word}`).join(", "));
      show(rows, list.jobs.length > 0 ? jobTable(list) : h("p.empty", query.has("search") || query.has("state") ? "No job matches." : prose(list.hint)));
      if (place) {
        scrollTo(0, place.scrollY);
        [...rows.querySelectorAll("a")].find((link) => link.hash === place.link)?.focus({ preventScroll: true });
      }
      place = null;
    }, feed).catch((refusal) => show(rows, h("p.empty", prose(refusal.message))));
  }

  function set(name, value) {
    if (value) query.set(name, value);
    else query.delete(name);
    history.replaceState(null, "", query.size > 0 ? `#/?${query}` : "#/");
    follow();
  }

  [search.value, state.value] = [query.get("search") ?? "", query.get("state") ?? ""];
  search.addEventListener("input", () => set("search", search.value));
  state.addEventListener("change", () => set("state", state.value));
  onAction(element, signal, { all: () => set("all", "1") });
  rows.addEventListener("click", (event) => history.replaceState({ scrollY, link: event.target.closest("a")?.hash }, ""));
  follow();
  return element;
}

const currentStage = (job) => job.state === "running" && job.stages.find(({ name, fraction }) => name === job.phase && fraction < 1);

function tasks(job) {
  const [done, total, stage] = [job.maps.done + job.reduces.done, job.maps.total + job.reduces.total, currentStage(job)];
  // The tasks of a loop's later rounds may not have been planned yet.
  if (stage?.round) return h("span.meter", bar(stage.fraction, "map", "finished rounds"), `${number(done)} done`);
  return total === 0 ? h("span.muted", "–") : h("span.meter", bar(done / total, "map", "finished tasks"), `${number(done)}/${number(total)}`);
}

// position says where a running job has got to.
function position(job) {
  const stage = currentStage(job);
  if (stage?.round) return `round ${stage.round} of ${stage.max_rounds}`;
  return stage && job.maps.running + job.reduces.running === 0 ? `waiting to run ${job.phase}` : job.phase;
}

const jobTable = ({ jobs, more }) => [
  table([
    ["Job", (job) => [h("a.name", { href: `#/jobs/${job.id}` }, job.name || job.id), h("code.muted", job.id)]],
    ["State", (job) => [badge(isCancelling(job) ? "cancelling" : job.state), job.state === "running" && h("small.excerpt", position(job))]],
    ["Tasks", tasks, "roomy"],
    ["Time", (job) => (job.started ? duration(job.elapsed_ms) : "–"), "number"],
    ["Submitted", (job) => moment(job.submitted), "number.roomy"],
  ], jobs, (job) => job.id),
  more && h("footer", button("all", "Show all jobs")),
];
