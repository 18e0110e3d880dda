// Text from logs only ever becomes a text node or an attribute's value, never markup.
const data = JSON.parse(document.getElementById("triage-data").textContent);
const part = (name) => document.getElementById(`triage-${name}`);
const number = (value) => value.toLocaleString("en");
const counted = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;
const clock = (ms) => new Date(ms).toISOString().slice(0, 19).replace("T", " ");

// Marks that reverse or hide text are shown, since they serve to disguise file names.
const visible = (text) =>
  String(text).replace(/[\u200b\u202a-\u202e\u2066-\u2069]/g, (mark) => `<U+${mark.codePointAt(0).toString(16).toUpperCase()}>`);

function fill(node, properties, children) {
  for (const [name, value] of Object.entries(properties)) {
    if (typeof value === "function") node[name] = value;
    else if (value != null) node.setAttribute(name, value);
  }
  const present = children.flat(Infinity).filter(Boolean);
  node.append(...present.map((child) => (child instanceof Node ? child : visible(child))));
  return node;
}
const html = (tag, properties = {}, ...children) => fill(document.createElement(tag), properties, children);
const svg = (tag, properties = {}, ...children) =>
  fill(document.createElementNS(part("timeline").namespaceURI, tag), properties, children);

const processes = new Map();
data.processes.process_id.forEach((id, at) => {
  const fields = Object.entries(data.processes).map(([name, column]) => [name, column[at]]);
  processes.set(id, { ...Object.fromEntries(fields), below: [] });
});
for (const process of processes.values()) processes.get(process.parent_id)?.below.push(process);
