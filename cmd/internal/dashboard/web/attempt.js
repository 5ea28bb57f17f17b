// The dialog that shows one attempt and its stderr, live while it runs.

import { poll } from "./api.js";
import { badge, button, facts, h, onAction, prose, show } from "./dom.js";
import { Feed } from "./feeds.js";
import { bytes, duration, sentence } from "./format.js";

const dialog = document.getElementById("attempt");
let life;

// showAttempt opens the dialog on an attempt, or closes it if there is none.
export function showAttempt(job, attempt) {
  life?.abort();
  if (!attempt) {
    dialog.close();
    return;
  }
  life = new AbortController();
  const { signal } = life;
  const render = (title, ...body) =>
    show(dialog, h("header", h("h2", { id: "attempt-title", tabindex: -1, autofocus: "" }, title), button("close", "Close")), body);
  dialog.addEventListener("close", () => dialog.open || location.replace(`#/jobs/${job}`), { signal });
  onAction(dialog, signal, { close: () => dialog.close() });
  render(`Attempt ${attempt}`, h("p.empty", "Loading…"));
  if (!dialog.open) dialog.showModal();
  poll(signal, async (ask) => {
    const log = await ask(`jobs/${job}/attempts/${attempt}`);
    render([sentence(log.task), log.backup && " (backup)", badge(log.restored ? "restored" : log.state)], describe(log));
    return log.state !== "running" && log.state !== "held";
  }, new Feed("#attempt .tail")).catch((refusal) => render(`Attempt ${attempt}`, h("p.empty", prose(refusal.message))));
}

const describe = (log) => [
  facts([
    ["Attempt", log.id],
    ["Worker", h("code", log.worker)],
    log.started && ["Time", duration(log.ran_ms)],
    log.state === "succeeded" && ["Data", `${bytes(log.bytes_in)} in, ${bytes(log.bytes_out)} out`],
  ]),
  log.message && [h("h3", "Error"), h("div.tail.brief", { tabindex: 0 }, h("pre", prose(log.message)))],
  h("h3", "Standard error"),
  log.stderr ? h("div.tail", { tabindex: 0 }, h("pre.log", log.stderr)) : h("p.muted", sentence(log.problem ?? "it wrote nothing") + "."),
];
