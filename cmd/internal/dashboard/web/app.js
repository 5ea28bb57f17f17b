// Picks the page from the address's fragment, and keeps the coordinators in view on all of them.

import { ask, complain, poll } from "./api.js";
import { showAttempt } from "./attempt.js";
import { h, show } from "./dom.js";
import { sentence } from "./format.js";
import { jobPage } from "./job.js";
import { overviewPage } from "./overview.js";

const root = document.getElementById("page");
let page, cluster;

function route() {
  const [, job, attempt] = location.hash.match(/^#\/jobs\/([0-9a-f]+)(?:\/attempts\/(\d+))?$/) ?? [];
  if (!page || page.job !== job) {
    page?.life.abort();
    root.replaceChildren();
    if (page) root.focus();
    scrollTo(0, 0);
    const life = new AbortController();
    page = { job, life, ...(job ? jobPage(root, job, life.signal) : overviewPage(root, life.signal)) };
    if (cluster) page.showCluster?.(cluster);
  }
  showAttempt(job, attempt);
}

async function refreshCluster() {
  cluster = await ask("cluster");
  complain("cluster", cluster.problem && sentence(cluster.problem));
  show(document.getElementById("quorum"),
    cluster.coordinators.map((node) => h("span.badge", { "data-state": node.role }, h("b", node.id), h("span.role", node.role))),
    cluster.leader && h("span.muted", `term ${cluster.term}`));
  page.showCluster?.(cluster);
}

addEventListener("hashchange", route);
route();
poll(new AbortController().signal, refreshCluster).catch((refusal) => complain("cluster", refusal.message));
