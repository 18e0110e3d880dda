// Text from logs only ever becomes a text node or an attribute's value, never markup.
const data = JSON.parse(document.getElementById("triage-data").textContent);
const part = (name) => document.getElementById(`triage-${name}`);

const NOUNS = {
  incidents: { tab: "Incidents", finding: ["incident"] },
  hosts: { tab: "Hosts", finding: ["behaviour"], record: ["process", "processes"] },
  flows: { tab: "Network", finding: ["alert or lead", "alerts and leads"], record: ["flow"] },
};
const SECOND = 1000, MINUTE = 60 * SECOND, HOUR = 60 * MINUTE, DAY = 24 * HOUR;

const number = new Intl.NumberFormat("en").format;
const counted = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;
const clock = (ms) => (ms == null ? null : new Date(ms).toISOString().slice(0, 19).replace("T", " "));
const onDayOf = (ms, other) => (clock(ms)?.slice(0, 10) === clock(other)?.slice(0, 10) ? clock(ms)?.slice(11) : clock(ms));
const inYearOf = (ms, other) => onDayOf(ms, other)?.replace(clock(other).slice(0, 5), "");
const span = (first, last) => (last == null || clock(first) === clock(last) ? clock(first) : `${clock(first)} to ${onDayOf(last, first)}`);
const joined = (items, between = " · ") => items.flat().filter(Boolean).flatMap((item, at) => (at ? [between, item] : [item]));
const withoutFolder = (command) => command?.trimStart()
  .replace(/^"?(?:\\\?\?\\)?(?:[a-z]:|%\w+%)?\\(?:(?:(?! [-/]|\.exe)[^"\\:])*\\)*([^"\\:]*?\.exe)"?(?=\s|$)/i, "$1")
  .replace(/^(?:[a-z]:)?[\\/][^\s"]*[\\/](?=[^\s"\\/]+(?:\s+[-/]|$))/i, "");

const shortName = (host) => (/^[\d.]+$|:/.test(host) ? host : host.split(".")[0]);

function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(bytes, 1)) / 3));
  return `${+(bytes / 1000 ** power).toPrecision(3)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

// Marks that reverse or hide text, or that a terminal would obey, are shown: they serve to disguise commands.
const visible = (text) =>
  String(text).replace(/[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2066-\u2069]/g,
    (mark) => `<U+${mark.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}>`);

function fill(node, properties, children) {
  for (const [name, value] of Object.entries(properties)) {
    if (typeof value === "function") node[name] = value;
    else if (value != null) node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child) node.append(child instanceof Node ? child : visible(child));
  return node;
}
const html = (tag, properties = {}, ...children) => fill(document.createElement(tag), properties, children);
const svg = (tag, properties = {}, ...children) =>
  fill(document.createElementNS(part("timeline").namespaceURI, tag), properties, children);
const soft = (...children) => html("span", { class: "soft" }, children);
const excerpt = (kind, ...children) => html("pre", { class: kind, onclick: ({ currentTarget }) => currentTarget.classList.add("whole") }, children);
const code = (...children) => html("code", {}, children);
const bullets = (items) => items?.length > 0 && html("ul", {}, items.map((item) => html("li", {}, item)));
const block = (title, ...content) => content.flat().some(Boolean) && html("section", {}, html("h3", {}, title), content);
const facts = (...items) => html("p", { class: "facts" }, joined(items.flat().map((item) => item && html("span", {}, item))));
const pairs = (rows) => html("dl", {}, rows.filter(([, value]) => value).map(([name, value]) => [html("dt", {}, name), html("dd", {}, value)]));

// A column is its name, its cell, a class, and a number to sort by. Those that no row fills are left out.
// Rows past `first` come on request.
function table(columns, rows, first, properties = () => ({})) {
  const filled = columns.filter(([, value]) => rows.some((row) => value(row)));
  const line = (row) => html("tr", properties(row), filled.map(([, value, kind]) => html("td", { class: kind }, value(row))));
  const body = html("tbody", {}, rows.slice(0, first).map(line));
  const more = html("button", { class: "link more" });
  const label = () => {
    more.hidden = body.rows.length === rows.length;
    more.textContent = `Show more (${number(rows.length - body.rows.length)} left)`;
  };
  more.onclick = () => (body.append(...rows.slice(body.rows.length, body.rows.length + 1000).map(line)), label());
  label();
  function sortBy(key) {
    const falling = rows.toSorted((a, b) => key(b) - key(a));
    rows = falling.every((row, at) => row === rows[at]) ? falling.reverse() : falling;
    body.replaceChildren(...rows.slice(0, body.rows.length).map(line));
  }
  const head = html("thead", {}, html("tr", {}, filled.map(([name, , kind, key]) =>
    html("th", { class: kind }, key ? html("button", { class: "link", title: "Sort", onclick: () => sortBy(key) }, name) : name))));
  return rows.length > 0 && [html("table", {}, head, body), more];
}

// What measures the page waits for the next frame, however often it is asked for until then.
function inNextFrame(work) {
  let asked = false;
  return () => (asked ||= requestAnimationFrame(() => ((asked = false), work())));
}

// Frames come as columns.
function rowsOf(columns) {
  const names = Object.keys(columns);
  return (columns[names[0]] ?? []).map((_, at) => {
    const row = {};
    for (const name of names) row[name] = columns[name][at];
    return row;
  });
}
