// The right-hand pane, and handing one finding to a colleague.
function header(entry) {
  const verdict = verdictOf(entry.id);
  // The second click of a double click would land on the next finding.
  const button = (value, label) => html("button", {
    class: value, "aria-pressed": verdict === value, onclick: (event) => event.detail < 2 && judge(value),
  }, label);
  return html("header", {}, badge(entry.id), html("span", { class: "soft" }, tagsOf(entry), `score ${entry.score.toFixed(2)}`),
    html("button", { class: "link", onclick: copyLink }, "Copy link"), html("button", { class: "link", onclick: copyText }, "Copy as text"),
    verdict && html("button", { class: "link withdraw", onclick: (event) => event.detail < 2 && judge("withdrawn") }, "Withdraw"),
    button("attack", "Attack"), button("benign", "Benign"));
}

function standing(entry) {
  const incident = view.answer.incidents?.find(({ members }) => members.includes(entry.id));
  const when = entry.judged_at ? ` on ${clock(entry.judged_at)}` : " before this run", verdict = verdictOf(entry.id);
  return [
    !given.has(entry.id) && !entry.members && verdict && html("p", { class: "soft" }, `Judged ${verdict}${when}.`),
    !verdict && entry.earlier && html("p", { class: "notice" },
      `You judged this command ${entry.earlier}${when}. It is back because of a notable act that the verdict did not cover.`),
    incident && html("p", { class: "soft" }, "Part of ", html("button", { class: "link", onclick: () => jump(incident.id) }, `incident ${incident.place}`)),
  ];
}

function everythingDetail() {
  const { records, matched } = view.answer.lists[view.tab], shown = records.reduce((sum, { count }) => sum + count, 0);
  const services = view.tab === "flows" && servicesOf(records), { host } = view.query;
  const peers = services && new Set(services.map((own) => (own.peer === host ? own.host : own.peer))).size;
  return [
    html("p", { class: "sentence" }, host && html("b", {}, `${host}: `), counted(shown, ...NOUNS[view.tab].record),
      services && ` with ${counted(peers, "peer")}`, shown < matched && `, of ${number(matched)} that match. Narrow the search to see the rest`, "."),
    services ? trafficTable(services, { ranked: true }) : processTable(records, PAGE),
  ];
}

function nothingDetail() {
  const list = aboutOf(view.tab), elsewhere = tabs().filter((name) => name !== view.tab && (listedIn(name).length || view.answer.lists[name]?.matched));
  const searched = list ? ` among ${list.held < list.totals.records && !served ? "what this file holds" : `all ${counted(list.totals.records, ...NOUNS[view.tab].record)}`}` : "";
  const text = part("clear").disabled ? `There are no ${NOUNS[view.tab].finding[1] ?? `${NOUNS[view.tab].finding}s`}.` : `Nothing matches${searched}.`;
  return html("p", { class: "soft empty" }, text, elsewhere.map((name) => [" ", html("button", { class: "link", onclick: () => showTab(name) }, `See ${NOUNS[name].tab}`)]));
}

async function drawDetail() {
  const turn = ++view.opening, entry = known.get(view.chosen), list = aboutOf(entry?.list);
  if (!list) return showDetail(entry, entry ? incidentDetail(entry) : view.chosen ? everythingDetail() : nothingDetail(), entry?.story);
  const draw = (opened) => showDetail(known.get(entry.id),
    (list.name === "hosts" ? behaviourDetail : alertDetail)(known.get(entry.id), opened, view.focus),
    opened.records.map((own) => ({ time: own.first_seen, until: own[list.ends] })));
  // The pane must never show one finding while the keys judge another, so it does not wait for a server.
  if (served && entry.score != null && part("detail").dataset.id !== entry.id) {
    draw({ detail: detailsOf(entry), records: [], family: familyOf([]), matched: 0 });
  }
  part("detail").setAttribute("aria-busy", true);
  const opened = await source.open(list.name, entry.id, view.query, view.focus).catch((error) => warn(error.message));
  if (turn !== view.opening) return;
  if (opened) return draw(opened);
  part("detail").setAttribute("aria-busy", false);
  if (entry.score == null) showDetail(null, html("p", { class: "soft empty" }, `This run has no finding ${entry.id}.`));
}

function showDetail(entry, body, moments = []) {
  const pane = part("detail"), isSame = pane.dataset.id === view.chosen;
  pane.dataset.id = view.chosen ?? "";
  pane.setAttribute("aria-busy", false);
  pane.replaceChildren(html("div", {}, entry && header(entry), html("div", { class: "body" }, entry && standing(entry), body)));
  if (!isSame) pane.scrollTop = 0;
  view.moments = moments.filter(({ time }) => time != null).map(({ time, until }) => [time, until]);
  drawTimeline();
}

// A served page's address holds its token and ends with the server, so a link leads to the report's file.
const fragmentOf = (id) => `#finding=${encodeURIComponent(id)}`;
const linkTo = (id) => (served?.content ?? location.href.split("#")[0]) + fragmentOf(id);

function textOf(node, depth = 0) {
  if (node.nodeType === Node.TEXT_NODE) return node.data;
  if (node.matches(".attributes, .more, .place, [hidden]")) return "";
  const inner = [...node.childNodes].map((child) => textOf(child, depth + node.matches("li"))).join("");
  if (node.matches("li")) return `\n${"  ".repeat(depth)}- ${inner.trim()}`;
  if (node.matches("h3")) return `\n\n${inner}:`;
  if (node.matches("td, th, dt, .member time")) return node.matches("dt") ? `\n${inner}: ` : node.matches(":first-child") ? inner : `  ${inner}`;
  return node.matches("p, pre, tr, summary") ? `\n${inner}` : inner;
}

async function copy(text, what) {
  try {
    await navigator.clipboard.writeText(text);
    say(`Copied ${what}.`);
  } catch {
    const box = html("textarea", { readonly: "", rows: 6, onblur: () => box.remove() }, text);
    part("detail").querySelector(".body").prepend(box);
    box.select();
    say("The browser will not copy. Press Ctrl-C.");
  }
}

function copyLink() {
  copy(linkTo(view.chosen), "the link");
}

function copyText() {
  const entry = known.get(view.chosen);
  if (!entry) return;
  part("detail").querySelector(".unfold")?.click();
  const heading = `crosshunt ${entry.members ? "incident" : "finding"} ${entry.id}: rank ${entry.place}, score ${entry.score.toFixed(2)}, ${verdictOf(entry.id) ?? "not reviewed"}. Times are UTC.`;
  copy(`${heading}${textOf(part("detail").querySelector(".body"))}\n`, "the finding as text");
}
