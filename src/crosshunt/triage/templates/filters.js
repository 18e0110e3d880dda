// The search box and the menus.
const FILTERS = ["search", "host", "since", "until", "technique", "verdict"];
const AROUND = 5 * MINUTE;
const isNarrow = ({ search, host, since, until }) => Boolean(search || host) || since != null || until != null;
const aboutOf = (name) => data.lists.find((list) => list.name === name);

// A date, a date and a time, or a time on the day of `near`. A date that ends a period includes its day.
function moment(name, near) {
  const box = part(name), typed = box.value.trim();
  const found = typed.match(/^(?:(\d{4})[-/.](\d\d?)[-/.](\d\d?))?[T\s]*(?:(\d\d?)(?::(\d\d)(?::(\d\d)(?:\.\d+)?)?)?)?\s*(?:Z|UTC)?$/i);
  box.removeAttribute("aria-invalid");
  if (!typed) return null;
  const [year, month, day, hours, minutes, seconds] = (found ?? []).slice(1).map((digits) => digits && +digits);
  const date = year ? Date.UTC(year, month - 1, day) : near - (near % DAY);
  const time = hours == null ? (name === "until" ? DAY : 0) : hours * HOUR + (minutes ?? 0) * MINUTE + (seconds ?? 0) * SECOND;
  const exists = found && (!year || new Date(date).getUTCMonth() === month - 1) && time <= DAY && !(minutes > 59 || seconds > 59);
  if (exists && !isNaN(date)) return date + time;
  box.setAttribute("aria-invalid", true);
  return null;
}

function currentQuery() {
  const since = moment("since", Math.min(...data.lists.map(({ activity }) => activity?.start[0] ?? Infinity)));
  const until = moment("until", since ?? Math.max(...data.lists.map(({ activity }) => activity?.start.at(-1) ?? -Infinity)));
  return { search: part("search").value.trim(), host: part("host").value, since, until };
}

function techniquesOf(entry) {
  return (entry.techniques ?? aboutOf(entry.list)?.details[entry.id]?.techniques ?? []).map(({ id }) => id);
}

// These two are applied to the list as it is, by the page itself.
function passes(entry) {
  const [verdict, technique] = [part("verdict").value, part("technique").value];
  return (!verdict || (verdictOf(entry.id) ?? "open") === verdict) && (!technique || techniquesOf(entry).includes(technique));
}

function offer(name, options) {
  for (const [value, label] of new Map(options)) part(name).append(html("option", { value }, label));
  part(name).hidden = part(name).length === 1;
}

function setFilters(values) {
  if (values.host && ![...part("host").options].some(({ value }) => value === values.host)) offer("host", [[values.host, values.host]]);
  for (const [name, value] of Object.entries(values)) part(name).value = value;
}
const noFilters = () => Object.fromEntries(FILTERS.map((name) => [name, ""]));

function hostLink(name, list) {
  const onclick = (event) => (event.stopPropagation(), showEverything({ host: name }, list));
  return name && html("button", { class: "link", title: `Everything on ${name}`, onclick }, name);
}

// What else happened then?
function periodLink(first, last, host, list) {
  const period = { since: clock(first - AROUND), until: clock((list === "hosts" ? first : last ?? first) + AROUND) };
  const onclick = () => showEverything({ ...period, host: host ?? "" }, list);
  return first != null && html("button", { class: "link period", title: `Everything${host ? ` on ${host}` : ""} around this time`, onclick }, span(first, last));
}

function setUpFilters() {
  const inOrder = new Intl.Collator("en", { numeric: true }).compare;
  offer("host", data.lists.flatMap(({ hosts }) => hosts).sort(inOrder).map((name) => [name, name]));
  const explained = data.lists.flatMap(({ details }) => Object.values(details));
  offer("technique", explained.flatMap(({ techniques }) => techniques.map(({ id, name }) => [id, `${id} ${name ?? ""}`])).sort());
  part("since").hidden = part("until").hidden = !data.lists.some(({ activity }) => activity);

  part("search").oninput = () => refresh();
  for (const name of FILTERS.slice(1)) part(name).onchange = ({ target }) => (target.matches("select") && target.blur(), refresh());
  part("clear").onclick = () => (setFilters(noFilters()), refresh());
}
