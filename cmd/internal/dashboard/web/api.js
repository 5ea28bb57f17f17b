// Talks to `raftmr ui`, which follows the leader. Addresses are relative, so they carry the token.

import { clusterFeed, Feed } from "./feeds.js";
import { sentence } from "./format.js";

// A step that takes long, as for a huge job, is followed by a longer pause.
const [leastPauseMs, mostPauseMs] = [500, 2000];
// A connection can stall without closing, as through a tunnel, so a request that takes too long is
// made again on a new one. While other requests are answered, its limit doubles, so that a huge reply arrives in the end.
const [firstPatienceMs, mostPatienceMs] = [5000, 80_000];

// Refusal is an answer that asking again won't change.
export class Refusal extends Error {}

// Counters are 64-bit, which is more than a Number holds.
const exact = (_, value, { source } = {}) =>
  Number.isInteger(value) && !Number.isSafeInteger(value) && /^-?\d+$/.test(source) ? BigInt(source) : value;

function silent(error) {
  throw new Error(error.name === "TimeoutError"
    ? "`raftmr ui` has not answered in time. It may be suspended, or the connection to it may have stalled."
    : "`raftmr ui` doesn't answer. If it was stopped, run it again and open the new address.");
}

async function request(path, options) {
  const response = await fetch(`api/${path}`, options).catch(silent);
  const text = await response.text().catch(silent);
  if (!response.ok) throw new (response.status === 503 ? Error : Refusal)(sentence(text.trim()));
  // A reviver makes parsing slow, so only a reply with a long number gets one.
  return JSON.parse(text, /:-?\d{16}/.test(text) ? exact : undefined);
}

// poll repeats step until it returns true or signal aborts, and pauses while the tab is hidden.
// A step gets the function with which to make its request. While steps fail, the banner
// says why, and the feed's part of the page is marked as stale. A Refusal is thrown.
export async function poll(signal, step, feed = new Feed()) {
  let patienceMs = firstPatienceMs;
  const close = feed.open(signal);
  try {
    while (!signal.aborted) {
      const [began, timeout] = [performance.now(), AbortSignal.timeout(patienceMs)];
      try {
        if (await step((path, method) => request(path, { method, signal: AbortSignal.any([signal, timeout]) }))) return;
        feed.succeeded();
        patienceMs = Math.max(firstPatienceMs, 2 * (performance.now() - began));
      } catch (error) {
        if (error instanceof Refusal) throw error;
        if (signal.aborted) return;
        feed.failed(error.message);
        if (timeout.aborted && !clusterFeed.trouble) patienceMs = Math.min(2 * patienceMs, mostPatienceMs);
      }
      await pause(Math.min(leastPauseMs + 2 * (performance.now() - began), mostPauseMs));
    }
  } finally {
    close();
  }
}

async function pause(ms) {
  await new Promise((resolve) => setTimeout(resolve, ms));
  if (document.hidden) await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
}

// restarter returns a function that aborts the signal which it last returned, and returns a new one.
export function restarter(parent) {
  let life;
  return () => {
    life?.abort();
    life = new AbortController();
    return AbortSignal.any([parent, life.signal]);
  };
}
