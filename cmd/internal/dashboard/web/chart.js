// What the canvases share: size, colours, and a line that says what is pointed at.

import { h, show } from "./dom.js";

export class Chart {
  // A subclass gives paint(pen), height(), itemAt(x, y), describe(item), hint() and
  // press(event), which returns whether it used the key.
  constructor(title, open, signal) {
    this.aside = h("span.muted");
    this.canvas = h("canvas", { tabindex: 0, role: "application", "aria-label": `${title}. Arrow keys choose a task; Enter opens its log.` });
    this.readout = h("p.readout", { "aria-live": "polite" });
    this.element = h("section.card.chart", { "data-key": title, tabindex: -1 }, h("header", h("h2", title), this.aside), this.canvas, this.readout);
    this.on = (type, listener) => this.canvas.addEventListener(type, listener, { signal });
    this.on("pointermove", (event) => this.choose(this.itemAt(event.offsetX, event.offsetY)));
    this.on("pointerleave", () => this.choose());
    this.on("click", (event) => {
      const item = !this.dragged && this.itemAt(event.offsetX, event.offsetY);
      if (item) open(item);
    });
    this.on("keydown", (event) => {
      if (event.ctrlKey || event.metaKey || event.altKey) return;
      if (event.key === "Enter" && this.chosen) open(this.chosen);
      else if (!this.press(event)) return;
      event.preventDefault();
    });
    const resizes = new ResizeObserver(() => this.width !== this.canvas.clientWidth && this.draw());
    resizes.observe(this.canvas);
    signal.addEventListener("abort", () => resizes.disconnect());
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.draw(), { signal });
  }

  choose(item) {
    if (item === this.chosen) return;
    this.chosen = item;
    this.draw();
  }

  // draw paints once in the next frame, however often it is called.
  draw() {
    this.frame ??= requestAnimationFrame(() => {
      this.frame = null;
      this.width = this.canvas.clientWidth;
      const height = this.height();
      // Browsers refuse a canvas of more than about 32,000 pixels a side.
      const scale = Math.min(devicePixelRatio, 32000 / Math.max(1, height));
      this.canvas.style.height = `${height}px`;
      this.canvas.style.cursor = this.chosen ? "pointer" : "";
      this.readout.classList.toggle("empty", height === 0);
      this.canvas.tabIndex = height > 0 ? 0 : -1;
      [this.canvas.width, this.canvas.height] = [Math.round(this.width * scale), Math.round(height * scale)];
      const style = getComputedStyle(this.canvas);
      const colours = {};
      this.colour = (name) => (colours[name] ??= style.getPropertyValue(`--${name}`));
      const pen = this.canvas.getContext("2d");
      pen.scale(scale, scale);
      pen.font = `11px ${style.fontFamily}`;
      pen.textBaseline = "middle";
      if (height > 0 && this.width > 0) this.paint(pen);
      show(this.readout, this.chosen ? h("b", this.describe(this.chosen)) : this.hint());
    });
  }

  fill(pen, colour, x, y, width, height) {
    pen.fillStyle = this.colour(colour);
    pen.fillRect(x, y, width, height);
  }

  write(pen, colour, align, text, x, y) {
    [pen.fillStyle, pen.textAlign] = [this.colour(colour), align];
    pen.fillText(text, x, y);
  }
}

export const clamp = (n, least, most) => Math.min(Math.max(n, least), most);
