// Cancelling a job: the question, and the request, which stays pending until the cluster has answered it.

import { poll } from "./api.js";
import { button, h, onAction, prose, show } from "./dom.js";
import { count } from "./format.js";

const dialog = document.getElementById("confirm");
// By job, the requests that have been sent. One that was turned down has a refusal.
const requests = new Map();

export const isCancelling = (job) => !job.ended && requests.has(job.id) && !requests.get(job.id).refusal;

// cancelNotice says what has become of the request to cancel a job.
export function cancelNotice(job) {
  const refusal = requests.get(job.id)?.refusal;
  if (refusal) return h("p", "The job was not cancelled. ", prose(refusal));
  return isCancelling(job) && h("p", { role: "status" }, prose(
    "The request to cancel this job is pending, and can't be withdrawn. If the cluster has no leader, `raftmr ui` goes on asking until it has one."));
}

export const dismissQuestion = () => dialog.close();

// confirmCancel calls changed when the request is sent, and again if it is refused.
export function confirmCancel(job, changed, pageSignal) {
  const life = new AbortController();
  const signal = AbortSignal.any([pageSignal, life.signal]);
  show(dialog,
    h("h2", { id: "confirm-title" }, "Cancel this job?"),
    h("p", h("b", job.name || job.id), prose(" will stop and leave no output. Finished work that was costly is kept for `--resume`.")),
    job.dependents.length > 0 && [
      h("p", `${count(job.dependents.length, "other job")} will fail, as a result of waiting for it:`),
      h("ul.notes", job.dependents.map(({ id, name }) => h("li", h("b", name), " ", h("code.muted", id)))),
    ],
    h("footer", button("keep", "Keep it running"), button("confirm", "Cancel the job", "danger")));
  signal.addEventListener("abort", () => dialog.close());
  dialog.addEventListener("close", () => dialog.open || life.abort(), { signal });
  onAction(dialog, signal, {
    keep: () => life.abort(),
    confirm: () => {
      life.abort();
      send(job.id, changed);
    },
  });
  dialog.showModal();
}

// send goes on when the reader leaves the job's page.
function send(id, changed) {
  requests.set(id, {});
  changed();
  poll(new AbortController().signal, (ask) => ask(`jobs/${id}/cancel`, "POST")).catch((refusal) => {
    requests.set(id, { refusal: refusal.message });
    changed();
  });
}
