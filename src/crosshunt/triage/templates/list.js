const PAGE = 100;
let listed = [], chosen = null, period = null, drawn = PAGE;

function searchText(finding) {
  const own = finding.examples.map((id) => processes.get(id)).flatMap((one) => [one.process_id, one.command]);
  const named = finding.techniques.flatMap(({ id, name }) => [id, name]);
  const words = [finding.behaviour_id, finding.sentence, finding.decoded, finding.host, finding.user, Object.values(finding.names)];
  return [words, own, named].flat(Infinity).join("\n").toLowerCase();
}

function matches(finding, words) {
  const [verdict, host, technique] = ["verdict", "host", "technique"].map((name) => part(name).value);
  const holds = (word) => (finding.text ??= searchText(finding)).includes(word);
  return (!verdict || (verdictOf(finding) ?? "open") === verdict)
    && (!host || finding.host.includes(host))
    && (!technique || finding.techniques.some(({ id }) => id === technique))
    && (!period || finding.bins.some((bin) => bin >= period[0] && bin <= period[1]))
    && words.every((word) => (word.length > 1 && word[0] === "!" ? !holds(word.slice(1)) : holds(word)));
}

function filter() {
  const words = part("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  listed = data.findings.filter((finding) => matches(finding, words));
  drawn = PAGE;
  choose(listed.includes(chosen) ? chosen : listed[0]);
}

function row(finding) {
  const hosts = finding.host_count > 1 ? counted(finding.host_count, "host") : finding.host[0];
  const facts = [finding.processes > 1 && counted(finding.processes, "process", "processes"), hosts, finding.parent && `from ${finding.parent}`];
  const verdict = verdictOf(finding);
  return html("li", { class: verdict, "aria-current": finding === chosen, onclick: () => choose(finding) },
    badge(finding),
    finding.title ? html("code", {}, finding.title) : html("span", { class: "words" }, finding.sentence),
    html("span", { class: "soft" }, verdict && html("b", {}, `${verdict} `), facts.filter(Boolean).join(" · ") || (finding.title && finding.sentence)));
}

function drawList() {
  part("list").replaceChildren(...listed.slice(0, drawn).map(row));
  const count = (verdict) => data.findings.filter((finding) => verdictOf(finding) === verdict).length;
  const { behaviours, processes } = data.totals;
  const all = `${counted(behaviours, "behaviour")} of ${counted(processes, "process", "processes")}`;
  const held = data.findings.length < behaviours ? `This page holds the top ${number(data.findings.length)} of ${all}` : all;
  part("status").textContent = `${held}. ${number(listed.length)} listed, ${count("attack")} attack, ${count("benign")} benign.`;
}

function choose(finding, process) {
  const moved = finding !== chosen;
  chosen = finding;
  drawn = Math.max(drawn, listed.indexOf(chosen) + 1);
  drawList();
  drawDetail(chosen, process, choose, judge);
  drawTimeline(listed, chosen, period, choose, setPeriod);
  if (moved) part("detail").scrollTop = 0;
  // Only the list scrolls, not the page around it.
  const list = part("list"), own = list.querySelector("[aria-current=true]");
  if (own) list.scrollTop = Math.min(own.offsetTop, Math.max(list.scrollTop, own.offsetTop + own.offsetHeight - list.clientHeight));
}

const move = (by) => choose(listed[listed.indexOf(chosen) + by] ?? chosen);

function judge(verdict) {
  if (!chosen) return;
  setVerdict(chosen, verdict);
  if (verdict && listed.includes(chosen)) chosen = listed[listed.indexOf(chosen) + 1] ?? chosen;
  part("verdict").value ? filter() : choose(chosen);
  part("detail").scrollTop = 0;
}

function setPeriod(bins) {
  period = bins;
  const { start, step } = data.timeline;
  part("period").hidden = !period;
  if (period) part("period").textContent = `${clock(start + period[0] * step)} to ${clock(start + (period[1] + 1) * step)} ✕`;
  filter();
}

function offer(name, options) {
  const sorted = [...new Map(options)].sort();
  part(name).append(...sorted.map(([value, label]) => html("option", { value }, label)));
  part(name).hidden = !sorted.length;
}
offer("host", data.findings.flatMap(({ host }) => host.map((name) => [name, name])));
offer("technique", data.findings.flatMap(({ techniques }) => techniques.map(({ id, name }) => [id, `${id} ${name}`])));

part("search").oninput = filter;
for (const name of ["verdict", "host", "technique"]) part(name).onchange = (event) => (event.target.blur(), filter());
part("period").onclick = () => setPeriod(null);
part("export").onclick = exportVerdicts;
part("list").onscroll = ({ target }) => {
  if (drawn >= listed.length || target.scrollTop + 2 * target.clientHeight < target.scrollHeight) return;
  drawn += PAGE;
  drawList();
};
addEventListener("resize", () => drawTimeline(listed, chosen, period, choose, setPeriod));

const keys = {
  j: () => move(1), k: () => move(-1), a: () => judge("attack"), b: () => judge("benign"), u: () => judge(null),
  e: exportVerdicts, "/": () => part("search").focus(),
};
addEventListener("keydown", (event) => {
  if (event.target.matches("input, select")) return void (["Enter", "Escape"].includes(event.key) && event.target.blur());
  const { top, bottom } = part("detail").getBoundingClientRect();
  const inSight = top < innerHeight && bottom > 0;
  // A key held down must not clear a whole list.
  const repeatsVerdict = event.repeat && "ab".includes(event.key);
  if (!inSight || repeatsVerdict || event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(keys, event.key)) return;
  event.preventDefault();
  keys[event.key]();
});
filter();
