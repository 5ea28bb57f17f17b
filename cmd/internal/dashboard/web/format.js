// Amounts, written as the command line writes them.

const grouped = new Intl.NumberFormat("en-US");

export const number = (n) => grouped.format(n);

export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

export const percent = (fraction) => `${Math.floor(100 * Math.min(1, fraction))}%`;

export function bytes(n) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
  const power = Math.min(units.length - 1, Math.floor(Math.log2(Math.max(1, n)) / 10));
  const scaled = n / 1024 ** power;
  return `${scaled.toFixed(power > 0 && scaled < 10 ? 1 : 0)} ${units[power]}`;
}

export function duration(ms) {
  const seconds = Math.floor(ms / 1000);
  const two = (n) => String(Math.floor(n) % 60).padStart(2, "0");
  if (ms < 1000) return `${Math.max(0, Math.round(ms))}ms`;
  if (seconds < 60) return `${(Math.floor(ms / 100) / 10).toFixed(1)}s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m${two(seconds)}s`;
  return `${Math.floor(seconds / 3600)}h${two(seconds / 60)}m`;
}

const calendar = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

export const moment = (time) => calendar.format(new Date(time));

export const clock = (time) => new Date(time).toLocaleTimeString();

export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export const isControl = (stage) => ["plan", "commit", "settle", "cleanup"].includes(stage);

export const stageColour = (stage) => (isControl(stage) ? "control" : stage === "reduce" ? "reduce" : "map");

// isSimple tells a map and a reduce from a pipeline.
export const isSimple = (job) => job.stages.every((stage, i) => stage.name === ["map", "reduce"][i]);

function taskName({ phase, round, task }) {
  if (round) return `task ${task} of ${phase} in round ${round}`;
  if (isControl(phase)) return phase;
  return phase.includes(" ") ? `task ${task} of ${phase}` : `${phase} ${task}`;
}

// stateName replaces two terse words that scripts rely on.
export const stateName = (state) => ({ faulted: "system error", starved: "fetch failed" })[state] ?? state;

export const spanName = (span) => taskName(span) + (span.backup ? " (backup)" : "");

// visible spells out the characters that would hide or reorder the text around them.
export const visible = (text) =>
  text.replace(/(?![\n\t])[\p{Cc}\p{Bidi_Control}]/gu, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);
