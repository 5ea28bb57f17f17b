// The dialog that shows one attempt and its stderr, live while it runs.

import { ask, poll } from "./api.js";
import { badge, button, facts, h, onAction, show } from "./dom.js";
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
  poll(signal, async () => {
    const log = await ask(`jobs/${job}/attempts/${attempt}`, { signal });
    // The log's end stays in view, unless the reader has scrolled away from it.
    const before = dialog.querySelector(".log");
    const atEnd = !before || before.scrollHeight - before.scrollTop - before.clientHeight < 2;
    render([sentence(log.task), log.backup && " (backup)", badge(log.state)], describe(log));
    if (atEnd) dialog.querySelector(".log")?.scroll(0, 1e9);
    return log.state !== "running" && log.state !== "held";
  }).catch((refusal) => render(`Attempt ${attempt}`, h("p.empty", refusal.message)));
}

const describe = (log) => [
  facts([
    ["Attempt", log.id],
    ["Worker", h("code", log.worker)],
    log.started && ["Time", duration(log.ran_ms)],
    log.state === "succeeded" && ["Data", `${bytes(log.bytes_in)} in, ${bytes(log.bytes_out)} out`],
  ]),
  log.message && [h("h3", "Error"), h("pre", { tabindex: 0 }, log.message)],
  h("h3", "Standard error"),
  log.stderr ? h("pre.log", { tabindex: 0 }, log.stderr) : h("p.muted", sentence(log.problem ?? "it wrote nothing") + "."),
];
