// What is on show, and what the hunter's keys and clicks do to it.
let source;
const view = {
  tab: data.incidents?.length || !data.lists.length ? "incidents" : data.lists[0].name,
  query: {}, answer: null, listed: [], chosen: null, focus: null, moments: [],
  drawn: PAGE, most: 10 * PAGE, risen: new Set(), asked: 0, asking: 0, opening: 0, waiting: Promise.resolve(),
};
const tabs = () => [...(data.incidents ? ["incidents"] : []), ...data.lists.map(({ name }) => name)];

function listedIn(name) {
  const entries = name === "incidents" ? incidentsIn(view.answer, view.query) : view.answer.lists[name].entries;
  return entries.map((entry) => ({ ...entry, list: name })).filter(passes);
}

// Ask again. The chosen finding stays if it is still listed, or if told to `keep` it.
async function refresh({ reranked = false, keep = reranked } = {}) {
  const turn = ++view.asked, query = currentQuery(), before = new Map(view.listed.map(({ id, place }) => [id, place]));
  view.asking++;
  part("list").setAttribute("aria-busy", true);
  // One question at a time: of those that came while it waited, as in typing, only the last is asked.
  view.waiting = view.waiting.then(() => turn === view.asked && source.find(query, view.most)).catch((error) => warn(error.message));
  const answer = await view.waiting;
  view.asking--;
  if (turn !== view.asked || !answer) return view.answer && drawStatus();
  Object.assign(view, { query, answer });
  learn("incidents", answer.incidents ?? []);
  view.listed = listedIn(view.tab);
  const at = view.listed.findIndex(({ id }) => id === view.chosen);
  if (reranked) {
    // These came from further down, and now stand above the hunter's place in the list.
    const wasBelow = ({ id }) => (before.get(id) ?? Infinity) > before.get(view.chosen);
    for (const { id } of view.listed.slice(0, Math.max(at, 0)).filter(wasBelow)) view.risen.add(id);
  }
  if (!keep) Object.assign(view, { drawn: Math.max(PAGE, at + 1), focus: null, chosen: at < 0 ? firstChoice() : view.chosen });
  warn(lack());
  drawAll();
  if (!keep || reranked) scrollToChosen();
}

const firstChoice = () => view.listed[0]?.id ?? (isNarrow(view.query) && view.answer.lists[view.tab]?.matched ? EVERYTHING : null);

function drawAll() {
  view.listed = listedIn(view.tab);
  drawList();
  drawStatus();
  drawDetail();
}

function choose(id, focus = null) {
  Object.assign(view, { chosen: id, focus });
  view.risen.delete(id);
  const at = view.listed.findIndex((entry) => entry.id === id);
  if (at >= view.drawn && at < view.drawn + 5 * PAGE) (view.drawn = at + PAGE), drawList();
  if (known.has(id)) history.replaceState(null, "", fragmentOf(id));
  markChosen();
  scrollToChosen();
  drawDetail();
}

// To a finding that may be in another list. The browser's Back button returns.
function jump(id, focus) {
  if (!known.has(id)) learn("hosts", [{ id }]); // the server has the rest
  if (id !== view.chosen) {
    if (known.has(view.chosen)) history.replaceState(null, "", fragmentOf(view.chosen));
    history.pushState(null, "", fragmentOf(id));
  }
  showTab(known.get(id).list, id, focus);
}

function showTab(name, id, focus) {
  if (name !== view.tab) Object.assign(view, { tab: name, drawn: PAGE, listed: listedIn(name) });
  drawList();
  drawStatus();
  warn(lack());
  choose(id ?? firstChoice(), focus);
}

async function showEverything(filters, name) {
  setFilters({ ...noFilters(), ...filters });
  await refresh({ keep: true });
  showTab(name ?? data.lists.find((list) => view.answer.lists[list.name].matched)?.name ?? view.tab, undefined);
  if (view.answer.lists[view.tab]?.matched) choose(EVERYTHING);
}

function followLink() {
  const id = new URLSearchParams(location.hash.slice(1)).get("finding");
  if (!id) return;
  if (served && !known.has(id)) learn(id.startsWith("flow:") ? "flows" : "hosts", [{ id }]);
  known.has(id) ? showTab(known.get(id).list, id) : warn(`This file does not hold the finding ${id}. crosshunt triage has all of a run's.`);
}

function move(by) {
  const next = view.listed[view.listed.findIndex(({ id }) => id === view.chosen) + by];
  if (next) choose(next.id);
}

// After a verdict, the next finding that is still open comes up.
function judge(verdict) {
  const id = view.chosen, at = view.listed.findIndex((entry) => entry.id === id);
  if (known.get(id)?.score == null) return;
  give(id, verdict);
  say(`${verdict === "withdrawn" ? "Withdrawn" : `Marked ${verdict}`}: ${titleOf(known.get(id)).slice(0, 80)}`);
  const isOpen = (entry) => !verdictOf(entry.id), below = at < 0 ? [] : view.listed.slice(at + 1);
  const next = view.listed.find((entry) => view.risen.has(entry.id) && isOpen(entry)) ?? below.find(isOpen) ?? below[0];
  const moves = verdict !== "withdrawn" && at >= 0 && next;
  view.listed = listedIn(view.tab);
  showTab(view.tab, moves ? next.id : id, moves ? null : view.focus);
}

function undo() {
  const id = takeBack();
  if (!id) return say("There is nothing to undo. Withdraw takes back an earlier verdict.");
  say(`Undone: ${titleOf(known.get(id)).slice(0, 80)}`);
  view.listed = listedIn(view.tab);
  showTab(known.get(id).list, id);
}

const KEYS = {
  j: () => move(1), k: () => move(-1), a: () => judge("attack"), b: () => judge("benign"), w: () => judge("withdrawn"),
  u: undo, e: exportVerdicts, c: copyText, "/": () => part("search").focus(),
};

function onKey(event) {
  if (event.target.matches("input, select, textarea")) return void (["Enter", "Escape"].includes(event.key) && event.target.blur());
  const { top, bottom } = part("detail").getBoundingClientRect();
  const inSight = top < innerHeight && bottom > 0;
  // A key held down must not clear a whole list.
  const repeatsVerdict = event.repeat && !"jk".includes(event.key);
  if (!inSight || repeatsVerdict || event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(KEYS, event.key)) return;
  event.preventDefault();
  KEYS[event.key]();
}

// A host or a rule's title in any other table of the report leads here.
function linkTables() {
  for (const cell of document.querySelectorAll(".table td")) {
    const filter = { host: "host", title: "search" }[cell.closest("table").rows[0].cells[cell.cellIndex].textContent], text = cell.textContent;
    const onclick = (event) => (event.preventDefault(), showEverything({ [filter]: text }), scrollTo(0, 0));
    if (filter) cell.replaceChildren(html("a", { href: "#triage", onclick }, text));
  }
}

// The panes end where the window does, whatever stands above them.
function fit() {
  const panes = part("list").parentNode;
  panes.style.setProperty("--above", `${panes.getBoundingClientRect().top + scrollY}px`);
}

// Notices take a line each until they are clicked, which leaves the room to the list.
function foldNotices() {
  for (const notice of document.querySelectorAll("header > p.notice, #triage > p.notice:not([id])")) {
    notice.classList.add("folded");
    notice.onclick = () => notice.classList.remove("folded");
  }
}

async function start() {
  foldNotices();
  part("export").hidden = part("offline").hidden = Boolean(served);
  if (!served) recall();
  setUpFilters();
  source = served ? servedSource : await fileSource();
  await refresh();
  if (!view.answer) return;
  followLink();
  part("undo").onclick = undo;
  part("export").onclick = exportVerdicts;
  part("list").onscroll = ({ target }) =>
    view.drawn < view.listed.length && target.scrollTop + 2 * target.clientHeight > target.scrollHeight && showMore();
  addEventListener("keydown", onKey);
  addEventListener("hashchange", followLink);
  addEventListener("resize", () => (fit(), drawTimeline()));
  addEventListener("beforeprint", drawForPrint);
  addEventListener("afterprint", drawList);
  matchMedia("print").onchange = ({ matches }) => (matches ? drawForPrint() : drawList());
  // Another tab may have judged since.
  addEventListener(served ? "focus" : "storage", () => (served || recall(), refresh({ keep: true })));
  new ResizeObserver(fit).observe(document.body);
}
addEventListener("DOMContentLoaded", linkTables);
start();
