// The first page: jobs, coordinators and workers.

import { badge, bar, card, h, prose, show, table } from "./dom.js";
import { bytes, count, number } from "./format.js";
import { jobList } from "./joblist.js";

export function overviewPage(root, signal) {
  document.title = "raftmr";
  const cluster = h("div.columns", { id: "cluster" });
  root.append(h("h1.unseen", "Cluster"), jobList(signal), cluster);
  return { showCluster: (status) => show(cluster, coordinatorsCard(status), workersCard(status)) };
}

function coordinatorsCard({ coordinators, leader, term }) {
  const known = (node, n) => (node.role === "unreachable" ? "–" : number(n));
  return card("Coordinators", leader ? `${leader} leads in term ${term}` : "no leader",
    coordinators.length === 0 ? h("p.empty", "None answers.") : table([
      ["Node", (node) => [h("b.name", node.id), h("code.muted", node.address)]],
      ["Role", (node) => [badge(node.role), node.problem && h("small", node.problem)]],
      ["Term", (node) => known(node, node.term), "number"],
      ["Lag", (node) => known(node, node.lag), "number"],
    ], coordinators, (node) => node.id));
}

function workersCard({ workers, leader, hint }) {
  if (!leader) return card("Workers", "", h("p.empty", "Only a leader knows the workers."));
  if (workers.length === 0) return card("Workers", "", h("p.empty", prose(hint)));
  const total = (field) => workers.reduce((sum, worker) => sum + worker[field], 0);
  return card("Workers", `${number(total("running"))} of ${count(total("slots"), "slot")} busy`,
    table([
      ["Worker", (worker) => [h("b.name", worker.id), h("code.muted", worker.address)]],
      ["State", (worker) => [badge(worker.state), worker.problem && h("small", worker.problem)]],
      ["Busy", (worker) => h("span.meter", bar(worker.running / worker.slots || 0, "map", "busy slots"), `${worker.running}/${worker.slots}`)],
      ["Machine", (worker) => [worker.platform, worker.cpus > 0 && h("small", `${count(worker.cpus, "core")}, ${bytes(worker.memory_bytes)}`)], "roomy"],
    ], workers, (worker) => worker.id));
}
