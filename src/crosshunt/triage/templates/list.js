// The tabs, the list and the line that says what is in it.
const PAGE = 100, HOSTS_NAMED = 3;
const EVERYTHING = "everything"; // in place of a finding's id: all the records that match

const detailsOf = (entry) => aboutOf(entry.list)?.details[entry.id];
const titleOf = (entry) => entry.title ?? withoutFolder(entry.command) ?? detailsOf(entry)?.sentence ?? entry.process_id ?? entry.id;
const isCode = (entry) => entry.list === "flows" || (entry.list === "hosts" && Boolean(entry.title ?? entry.command));
const tag = (text, kind) => text && html("span", { class: `tag ${kind ?? text}` }, text);

function badge(id, place = known.get(id)?.place) {
  const list = known.get(id)?.list, title = list && `Rank ${place} under ${NOUNS[list].tab}`;
  return place != null && html("span", { class: `place ${verdictOf(id) ?? "open"} ${list ?? ""}`, title }, String(place));
}

function tagsOf(entry) {
  const verdict = verdictOf(entry.id), rule = detailsOf(entry)?.matches?.find(({ builtin }) => !builtin);
  return [
    tag(verdict), !verdict && entry.earlier && tag("back for review", "changed"), !verdict && view.risen.has(entry.id) && tag("rose", "changed"),
    tag(entry.tag), rule && tag(`${rule.level} rule`, rule.level),
  ];
}

function incidentRow(entry) {
  const { hosts, id, place, title } = entry, others = hosts.length > HOSTS_NAMED ? ` and ${number(hosts.length - HOSTS_NAMED)} more` : "";
  return html("li", { class: verdictOf(id), "data-id": id, onclick: () => choose(id) },
    badge(id, place),
    html("span", { class: "title" }, hosts.slice(0, HOSTS_NAMED).map(shortName).join(", ") + others || "No host is named"),
    html("span", { class: "said summary" }, title),
    soft(tagsOf(entry), joined([clock(entry.first_seen), sizeOf(entry)])));
}

function row(entry) {
  if (entry.list === "incidents") return incidentRow(entry);
  const detail = detailsOf(entry), title = titleOf(entry).slice(0, 400);
  const where = entry.host_count > 1 ? counted(entry.host_count, "host") : entry.list !== "flows" && entry.host && shortName(entry.host);
  const count = entry.count > 1 && counted(entry.count, ...(isCode(entry) ? NOUNS[entry.list].record : ["time"]));
  // The title has named the program, so the row's little room goes to what it did.
  const [, parent, did] = (entry.command && detail?.sentence.match(/^(?:.*?(?:,| was) started by (.+?)(?:, |\. |\.$)|\S+\.exe )(.*)/s)) || [];
  const said = entry.reason ?? did ?? (detail?.sentence !== title && detail?.sentence);
  return html("li", { class: verdictOf(entry.id), "data-id": entry.id, onclick: () => choose(entry.id) },
    badge(entry.id, entry.place),
    html(isCode(entry) ? "code" : "span", { class: "title" }, title),
    said && html("span", { class: "said" }, said),
    soft(tagsOf(entry), joined([clock(entry.first_seen), where, parent && `from ${parent}`, count])));
}

function everythingRow() {
  const { matched } = view.answer.lists[view.tab];
  return html("li", { class: "everything", "data-id": EVERYTHING, onclick: () => choose(EVERYTHING) },
    `${matched > 1 ? "All " : ""}${counted(matched, ...NOUNS[view.tab].record)} that match${matched > 1 ? "" : "es"}, ranked or not`);
}

// Laying out rows is most of what a verdict costs, so a row that says the same as before stays where it is.
let rowsDrawn = new Map();

function drawList() {
  const list = part("list"), found = view.answer.lists[view.tab], earlier = rowsDrawn;
  const hasMore = view.drawn < view.listed.length || found?.found > found?.entries.length;
  rowsDrawn = new Map(view.listed.slice(0, view.drawn).map((entry) => {
    const { id, place, count, first_seen, process_id, reason, tag } = entry;
    const key = JSON.stringify([id, count, first_seen, process_id, reason, tag, entry.earlier, verdictOf(id), view.risen.has(id)]);
    const item = earlier.get(key) ?? row(entry);
    if (item.firstChild.textContent !== String(place)) item.firstChild.replaceWith(badge(id, place));
    return [key, item];
  }));
  const items = new Set([
    isNarrow(view.query) && found?.matched > 0 && everythingRow(), ...rowsDrawn.values(),
    hasMore && html("li", { class: "more", onclick: showMore }, "Show more"),
  ].filter(Boolean));
  for (const item of [...list.children]) if (!items.has(item)) item.remove();
  let next = list.firstChild;
  for (const item of items) item === next ? (next = next.nextSibling) : list.insertBefore(item, next);
  markChosen();
}

function markChosen() {
  for (const item of part("list").children) if (item.ariaCurrent !== String(item.dataset.id === view.chosen)) item.ariaCurrent = item.dataset.id === view.chosen;
}

// Only the list scrolls, not the page around it.
const scrollToChosen = inNextFrame(() => {
  const list = part("list"), own = list.querySelector("[aria-current=true]");
  const below = own && own.offsetTop + 2 * own.offsetHeight - list.clientHeight;
  if (own) list.scrollTop = own === list.firstChild ? 0 : Math.min(own.offsetTop, Math.max(list.scrollTop, below));
});

function showMore() {
  view.drawn += PAGE;
  if (!served || view.drawn <= view.listed.length) return drawList();
  view.most += 10 * PAGE;
  refresh({ keep: true });
}

// Paper has no tabs and no scrolling, so it gets every row of every list.
function drawForPrint() {
  for (let more; (more = part("detail").querySelector("button.more:not([hidden])"));) more.click();
  part("list").replaceChildren(...tabs().flatMap((name) => [html("li", { class: "heading" }, NOUNS[name].tab), ...listedIn(name).map(row)]));
}

function drawStatus() {
  part("tabs").replaceChildren(...tabs().map((name) =>
    html("button", { role: "tab", "aria-selected": name === view.tab, onclick: () => showTab(name) },
      NOUNS[name].tab, " ", soft(number((name === view.tab ? view.listed : listedIn(name)).length)))));
  const total = aboutOf(view.tab)?.totals.findings ?? view.answer.incidents.length, judged = (verdict) => view.listed.filter(({ id }) => verdictOf(id) === verdict).length;
  const listed = `${view.listed.length < total ? `${number(view.listed.length)} of ` : ""}${counted(total, ...NOUNS[view.tab].finding)}`;
  part("status").textContent = `${listed}: ${judged("attack")} attack, ${judged("benign")} benign.`;
  part("undo").hidden = !undone.length;
  part("export").textContent = waiting() ? `Export ${counted(waiting(), "new verdict")}` : "Export verdicts.csv";
  part("clear").disabled = FILTERS.every((name) => !part(name).value);
  part("list").setAttribute("aria-busy", view.asking > 0 || Boolean(served && given.size));
}

// What a search could not have found.
function lack() {
  if (document.querySelector("#triage [aria-invalid]")) return "Write a time as 2025-03-03 14:00, in UTC. A date or a time alone will do.";
  const partial = data.lists.filter(({ name, held, totals }) => held < totals.records && [name, "incidents"].includes(view.tab));
  const shares = partial.map(({ name, held, totals }) => `${number(held)} of the ${counted(totals.records, ...NOUNS[name].record)}`);
  return !served && isNarrow(view.query) && partial.length > 0
    && `This file holds only ${shares.join(" and ")}, so more may match. Run crosshunt triage to search them all.`;
}

function warn(text) {
  part("lack").hidden = !text;
  part("lack").textContent = text || "";
}

function say(text) {
  part("said").textContent = visible(text);
}
