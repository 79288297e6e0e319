import { Chart } from "./chart.js";
import { byteRate, bytes, count, duration, element, micros, none, percent, rate } from "./format.js";

const refreshMillis = 2000, slotCount = 16384, colours = 6;
const find = (selector) => document.querySelector(selector);
const hitRatio = (hits, misses) => hits / (hits + misses);
const field = (name, key) => ({ name, value: (p) => p[key] });
const latency = (name, key) => ({ name, value: (p) => p[key] || NaN });

// Each chart's headline is a large figure and the words that follow it.
const charts = Object.entries({
  space: {
    series: [field("used", "Used"), { ...field("limit", "Limit"), style: "c5 dashed" }],
    format: bytes, most: (values) => Math.max(...values),
    headline: (p) => [bytes(p.Used), `of ${bytes(p.Limit)} (${percent(p.Used / p.Limit)})`],
  },
  hits: {
    series: [{ name: "hit ratio", value: (p) => hitRatio(p.Hits, p.Misses) }],
    format: percent, most: () => 1,
    headline: (p) => [percent(hitRatio(p.Hits, p.Misses)), p.Hits + p.Misses ? `of ${count(p.Hits + p.Misses)} reads/s` : "no reads"],
  },
  bytes: {
    series: [field("read from clients", "Read"), field("written to them", "Written")],
    format: byteRate, step: 1024,
    headline: (p) => [byteRate(p.Read + p.Written), "both ways"],
  },
  removals: {
    series: [field("evicted", "Evicted"), field("expired", "Expired")],
    format: rate,
    headline: (p) => [rate(p.Evicted), "evicted"],
  },
  latency: {
    series: [latency("p50", "P50"), latency("p99", "P99"), latency("p99.9", "P999")],
    format: micros,
    headline: (p) => (p.P99 ? [micros(p.P99), "at p99"] : [none, "no requests"]),
  },
  protocols: {
    series: [field("RESP", "RESP"), field("memcached", "Memcache")],
    format: rate,
    headline: (p) => [percent(p.RESP / (p.RESP + p.Memcache)), p.RESP + p.Memcache ? "on RESP" : "no requests"],
  },
}).map(([id, options]) => ({ id, headline: options.headline, chart: new Chart(find(`#${id} figure`), options) }));

const note = (text) => element("p", "quiet", text);
const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
const keyName = ({ Name, DB }) => element("span", "", element("code", "", Name), DB ? element("span", "quiet", ` db ${DB}`) : "");

function table(headings, rows) {
  const row = (tag, cells) => element("tr", "", ...cells.map((cell) => element(tag, "", cell)));
  return element("table", "", row("th", headings), ...rows.map((cells) => row("td", cells)));
}

function stretch(colour, from, share) {
  const node = element("div", `c${colour % colours}`);
  Object.assign(node.style, { left: `${100 * from}%`, width: `${100 * share}%` });
  return node;
}

const bar = (share, colour = 0) => element("div", "bar", stretch(colour, 0, share));
const hiddenKeys = "Key names are shown only to users who may read and list every key.";

// Each panel returns its content for an overview.
const panels = {
  curve: ({ Advice, Curve }) => !Curve ? [note(Advice)] : [
    element("p", "", Advice),
    table(["Limit", "", "Hits in the last hour"], Curve.map((p) =>
      [`${bytes(p.Limit)} (${p.Factor === 1 ? "now" : `${p.Factor}×`})`, bar(p.HitRatio, p.Factor === 1 ? 0 : 5), percent(p.HitRatio)])),
  ],
  hot({ KeysHidden, HotKeys }) {
    if (!HotKeys?.length) return [note(KeysHidden ? hiddenKeys : "No key stands out.")];
    return [table(["Key", "", "Accesses"], HotKeys.map((k) => [keyName(k), bar(k.PerSecond / HotKeys[0].PerSecond), rate(k.PerSecond)]))];
  },
  prefixes({ KeysHidden, Prefixes }) {
    if (!Prefixes?.length) return [note(KeysHidden ? hiddenKeys : "The cache is empty.")];
    const total = Prefixes.reduce((sum, p) => sum + p.Bytes, 0);
    return [table(["Prefix", "", "Items", "Memory"], Prefixes.map((p) => [keyName(p), bar(p.Bytes / total), count(p.Items), bytes(p.Bytes)]))];
  },
  clients({ ClientsHidden, MemcacheClients: clients, MemcacheAddresses }) {
    if (ClientsHidden) return [note("Addresses are shown only to users who may list clients.")];
    if (!clients?.length) return [note("Nobody has used the memcached port in the last hour.")];
    return [
      table(["Address", "Open", "Requests", "Last"], clients.map((c) =>
        [element("code", "", c.Address), count(c.Connections), count(c.Requests), c.IdleSeconds < 10 ? "now" : `${duration(c.IdleSeconds)} ago`])),
      MemcacheAddresses > clients.length ? note(`and ${MemcacheAddresses - clients.length} more`) : "",
    ];
  },
  upstream({ Upstream: u, Now }) {
    if (!u) return [note("None. With --upstream, misses are read from an old memcached fleet.")];
    const asked = Now.UpstreamHits + Now.UpstreamMisses;
    return [
      element("p", "figure", element("b", "", percent(hitRatio(Now.UpstreamHits, Now.UpstreamMisses))), asked ? ` hit, of ${count(asked)} fetches/s` : " no fetches"),
      element("p", u.Reading ? "" : "bad", `Read-through is ${u.State}${u.Reason ? `: ${u.Reason}` : "."}`),
      note(`So far ${percent(hitRatio(u.Hits, u.Misses))} of ${count(u.Hits + u.Misses)} hit, and ${count(u.Failures)} failed.`),
      u.Pending ? note(`${plural(u.Pending, "invalidation")} waiting.`) : "",
      table(["Node", "State"], (u.Nodes ?? []).map((n) => [element("code", "", n.Address), element("span", n.Problem ? "bad" : "", n.Problem || "answering")])),
    ];
  },
  cluster({ Cluster: c }) {
    find("#cluster").hidden = !c;
    if (!c) return [];
    const nodes = c.Nodes ?? [];
    return [
      c.Serving ? "" : element("p", "bad", "This node is out of touch with the majority, and is not serving."),
      element("div", "slots", ...nodes.flatMap((n, i) => (n.Ranges ?? []).map(([first, last]) => stretch(i, first / slotCount, (last - first + 1) / slotCount)))),
      table(["Node", "Role", "Health", "Slots"], nodes.map((n, i) => [
        element("span", `key c${i % colours}`, element("code", "", n.Address), n.Self ? " (this one)" : ""),
        n.Role, element("span", n.Health === "up" ? "" : "bad", n.Health), `${n.Slots}`])),
      ...(c.Moves ?? []).map((m) => note(`Moving ${plural(m.Slots, "slot")} from ${m.From} to ${m.To}.`)),
    ];
  },
};

function show(overview) {
  find("#summary").textContent = [location.host, `version ${overview.Version}`, `up ${duration(overview.UptimeSeconds)}`,
    plural(overview.Items, "item"), plural(overview.Connections, "connection")].join(" · ");
  const points = [...(overview.History ?? []).filter((p) => p.Time < overview.Now.Time), overview.Now];
  for (const { id, headline, chart } of charts) {
    const [figure, words] = headline(overview.Now);
    find(`#${id} .figure`).replaceChildren(element("b", "", figure), ` ${words}`);
    chart.show(points);
  }
  for (const [id, content] of Object.entries(panels)) {
    const panel = find(`#${id} > div`);
    // A panel holds still while some of its text is selected, so that a key can be copied.
    if (getSelection().isCollapsed || !panel.contains(getSelection().anchorNode)) panel.replaceChildren(...content(overview));
  }
}

async function refresh() {
  const problem = find("#problem");
  try {
    // fetch refuses a relative address on a page that was opened as user:password@host.
    const url = new URL(`api/overview?history=${find("#span").value}`, location.origin + location.pathname);
    const response = await fetch(url, { signal: AbortSignal.timeout(5 * refreshMillis) });
    if (!response.ok) throw new Error(await response.text());
    show(await response.json());
    problem.hidden = true;
  } catch (error) {
    problem.textContent = `These figures are out of date, because the server is not answering: ${error.message}`;
    problem.hidden = false;
  }
}

find("#span").addEventListener("change", refresh);
await refresh();
for (;;) {
  await new Promise((resolve) => setTimeout(resolve, refreshMillis));
  if (!document.hidden) await refresh();
}
