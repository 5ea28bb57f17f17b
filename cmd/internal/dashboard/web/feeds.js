// Keeps track of which parts of the page are up to date, and shows the one banner that says why some are not.

import { h, prose, show } from "./dom.js";
import { clock } from "./format.js";

// The feeds that are being fetched, by the signal that ends the fetching.
const open = new Map();

// Feed is a part of the page that is fetched again and again.
export class Feed {
  // selector matches the elements that show its data.
  constructor(selector) {
    this.selector = selector;
  }

  // open returns the function that closes the feed. So does the signal.
  open(signal) {
    const close = () => open.delete(signal) && showTrouble();
    open.set(signal, this);
    signal.addEventListener("abort", close, { once: true });
    showTrouble();
    return close;
  }

  succeeded() {
    [this.updated, this.problem] = [new Date(), null];
    showTrouble();
  }

  failed(problem) {
    this.problem = problem;
    showTrouble();
  }
}

// ClusterFeed needs no leader, so it knows best why the other feeds fail.
class ClusterFeed extends Feed {
  // setOutage takes the reason why the cluster has no leader, or nothing if it has one.
  setOutage(outage) {
    // What the other feeds met with during the trouble is no longer news.
    if (this.trouble && !outage) for (const feed of open.values()) feed.problem = null;
    this.outage = outage;
  }

  get trouble() { return this.problem ?? this.outage; }
}

export const clusterFeed = new ClusterFeed("#quorum, #cluster");

export function showTrouble() {
  const stale = [...open.values()].filter((feed) => feed.problem || (feed !== clusterFeed && clusterFeed.trouble));
  const shown = stale.filter((feed) => feed.selector && feed.updated);
  const elements = new Set(shown.flatMap((feed) => [...document.querySelectorAll(feed.selector)]));
  for (const element of [...document.querySelectorAll(".stale"), ...elements]) element.classList.toggle("stale", elements.has(element));
  const problem = clusterFeed.trouble ?? stale[0]?.problem;
  const since = shown.length > 0 && h("b", ` What is greyed out is not live: it dates from ${clock(Math.min(...shown.map((feed) => feed.updated)))}.`);
  show(document.getElementById("trouble"), problem && h("p", prose(problem.replace(/\.?$/, ".")), since));
}
