// Numbers as people read them, and elements that hold only text.

export const none = "–";

const threeDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

function scaled(value, step, units) {
  let unit = 0;
  for (; value >= 999.5 && unit < units.length - 1; unit++) value /= step;
  return `${threeDigits.format(value)} ${units[unit]}`;
}

export const count = (n) => compact.format(n);
export const rate = (n) => `${count(n)}/s`;
export const bytes = (n) => scaled(n, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);
export const byteRate = (n) => `${bytes(n)}/s`;
export const micros = (n) => scaled(n, 1000, ["µs", "ms", "s"]);
export const percent = (share) => (Number.isFinite(share) ? `${+(100 * share).toFixed(1)}%` : none);

export function duration(seconds) {
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${Math.floor(seconds / size)} ${unit}`;
}

// Children that are strings become text nodes: nothing on the page is ever parsed as markup.
export function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}
