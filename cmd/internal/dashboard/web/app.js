// Picks the page from the address's fragment, and keeps the coordinators in view on all of them.

import { poll } from "./api.js";
import { showAttempt } from "./attempt.js";
import { h, show } from "./dom.js";
import { clusterFeed, showTrouble } from "./feeds.js";
import { sentence } from "./format.js";
import { jobPage } from "./job.js";
import { overviewPage } from "./overview.js";

const root = document.getElementById("page");
let page, cluster;

const parse = (hash) => hash.match(/^#\/jobs\/([0-9a-f]+)(?:\/attempts\/(\d+))?$/) ?? [];

function route() {
  const [, job, attempt] = parse(location.hash);
  if (!job || page?.job !== job) {
    page?.life.abort();
    root.replaceChildren();
    if (page) root.focus();
    scrollTo(0, 0);
    const life = new AbortController();
    page = { job, life, ...(job ? jobPage(root, job, life.signal) : overviewPage(root, life.signal)) };
    if (cluster) page.showCluster?.(cluster);
    showTrouble();
  }
  showAttempt(job, attempt);
}

// A link within a job's page, as to a log, adds no entry to the browser's history.
function followLink(event) {
  const hash = event.target.closest("a")?.hash;
  if (!hash || !page.job || parse(hash)[1] !== page.job || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  location.replace(hash);
}

async function refreshCluster(ask) {
  cluster = await ask("cluster");
  clusterFeed.setOutage(cluster.problem && sentence(cluster.problem));
  show(document.getElementById("quorum"),
    cluster.coordinators.map((node) => h("span.badge", { "data-state": node.role }, h("b", node.id), h("span.role", node.role))),
    cluster.leader && h("span.muted", `term ${cluster.term}`));
  page.showCluster?.(cluster);
}

// A page is empty when the browser would scroll it, so the list of jobs does that for itself.
history.scrollRestoration = "manual";
addEventListener("hashchange", route);
addEventListener("click", followLink);
route();
poll(new AbortController().signal, refreshCluster, clusterFeed).catch((refusal) => clusterFeed.failed(refusal.message));
