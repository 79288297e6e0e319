import { element, none } from "./format.js";

const height = 128, top = 10, bottom = 108, left = 66;

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

// ceiling returns a round number that is at least value, in units that grow by step.
function ceiling(value, step) {
  const unit = step ** Math.floor(Math.log(value) / Math.log(step));
  return unit * [1, 2, 4, 6, 10, 20, 40, 60, 100, 200, 400, 600, step].find((n) => n * unit >= value);
}

// A Chart draws series over time in a figure. A series has a name, and a
// function from a point to its value, which is NaN where there is none.
export class Chart {
  #points = [];
  #pointer = null;

  constructor(figure, { series, format, step = 1000, most }) {
    Object.assign(this, { series, format, step, most });
    this.svg = shape("svg", { role: "img", "aria-label": figure.parentElement.querySelector("h2").textContent });
    this.legend = element("figcaption");
    figure.append(this.svg, this.legend);
    const point = (x) => { this.#pointer = x; this.#draw(); };
    this.svg.addEventListener("pointermove", (e) => point(e.clientX - this.svg.getBoundingClientRect().left));
    this.svg.addEventListener("pointerleave", () => point(null));
    addEventListener("resize", () => this.#draw());
  }

  show(points) {
    this.#points = points;
    this.#draw();
  }

  #draw() {
    const points = this.#points, last = points.at(-1), right = this.svg.getBoundingClientRect().width - 2;
    if (!last) return;
    const start = Math.min(points[0].Time, last.Time - 60);
    const values = this.series.flatMap((s) => points.map(s.value)).filter(Number.isFinite);
    const most = this.most?.(values) ?? ceiling(Math.max(2, ...values), this.step);
    const x = (time) => left + (right - left) * (time - start) / (last.Time - start);
    const y = (value) => bottom - (bottom - top) * value / most;
    const clock = (time) => new Date(time * 1000).toLocaleTimeString([], { hourCycle: "h23" });

    const parts = [0, most / 2, most].flatMap((value) => [
      shape("line", { x1: left, x2: right, y1: y(value), y2: y(value) }),
      shape("text", { x: left - 6, y: y(value) + 4, "text-anchor": "end" }, this.format(value)),
    ]);
    parts.push(
      shape("text", { x: left, y: height - 5 }, clock(start)),
      shape("text", { x: right, y: height - 5, "text-anchor": "end" }, clock(last.Time)));
    this.series.forEach((s, i) => {
      // A stretch opens with a line of no length, so that a lone point shows.
      const d = points.map((p, j) => {
        if (!Number.isFinite(s.value(p))) return "";
        const at = `${x(p.Time).toFixed(1)} ${y(s.value(p)).toFixed(1)}`;
        return j > 0 && Number.isFinite(s.value(points[j - 1])) ? `L${at}` : `M${at}h0`;
      });
      parts.push(shape("path", { d: d.join(""), class: s.style ?? `c${i}` }));
    });

    let shown = last;
    if (this.#pointer !== null) {
      const distance = (p) => Math.abs(x(p.Time) - this.#pointer);
      shown = points.reduce((a, b) => (distance(b) < distance(a) ? b : a));
      parts.push(shape("line", { class: "cursor", x1: x(shown.Time), x2: x(shown.Time), y1: top, y2: bottom }));
    }
    this.svg.replaceChildren(...parts);
    this.legend.replaceChildren(...this.series.map((s, i) =>
      element("span", `key ${s.style ?? `c${i}`}`, `${s.name} ${Number.isFinite(s.value(shown)) ? this.format(s.value(shown)) : none}`)));
    if (shown !== last) this.legend.append(`at ${clock(shown.Time)}`);
  }
}
