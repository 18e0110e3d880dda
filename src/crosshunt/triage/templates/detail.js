const SIBLINGS = 4, DEPTH = 4;
const heading = (text) => html("h3", {}, text);
const bySuspicion = (a, b) => (a.finding ?? Infinity) - (b.finding ?? Infinity) || 0;
const withoutFolder = (command) => command.replace(/^"?(?:[a-z]:|\\\?\?\\c:)?[\\/](?:[^"\\/]*[\\/])*?([^"\\/]*\.exe)"?/i, "$1");

function badge(finding) {
  return html("span", { class: `place ${verdictOf(finding) ?? "open"}` }, String(finding.finding + 1));
}

function evidence(finding) {
  const largest = Math.max(...finding.parts.map(([, lift]) => Math.abs(lift)));
  const parts = finding.parts.filter(([, lift]) => Math.abs(lift) >= Math.max(0.005, largest / 50));
  return [
    heading("Evidence"),
    html("ul", {}, finding.rare.map((line) => html("li", {}, line))),
    html("div", { class: "parts" }, parts.map(([name, lift]) => [
      html("span", { class: "number" }, `${lift > 0 ? "+" : "−"}${Math.abs(lift).toFixed(2)}`),
      html("span", {}, html("i", { class: lift > 0 ? "up" : "down", style: `width: ${(100 * Math.abs(lift)) / largest}%` })),
      html("span", {}, html("b", {}, name), lift > 0 ? `: ${data.meanings[name]}` : " lowers its score"),
    ])),
    finding.nearest_attack && html("p", {},
      html("b", {}, `Nearest known attack (similarity ${finding.nearest_attack_similarity.toFixed(2)}): `), finding.nearest_attack),
  ];
}

function techniques(finding) {
  const items = finding.techniques.map(({ id, name, reason, weak }) =>
    html("li", {}, html("b", {}, `${id} ${name}`), `: it ${reason}`, weak && html("span", { class: "soft" }, " (a weak sign)")));
  return [heading("Candidate ATT&CK techniques"), items.length ? html("ul", {}, items) : html("p", { class: "soft" }, "No rule matches.")];
}

function modelReading({ model, text, techniques }) {
  return html("div", { class: "model" },
    html("b", {}, `Written by a language model (${model}). It may be wrong, or misled by text in the logs.`),
    html("p", {}, text), techniques.length > 0 && html("p", {}, `It suggests ${techniques.join(", ")}.`));
}

function tree(process, choose) {
  const seen = new Set();
  function line(member) {
    const finding = data.findings[member.finding];
    const text = html("code", { title: member.command }, withoutFolder(member.command ?? member.process_id));
    const onclick = finding && (() => choose(finding, member));
    return html(finding ? "button" : "div", { class: member === process ? "member self" : "member", onclick }, finding && badge(finding), text);
  }
  function branch(member, shown, depth) {
    const hidden = (member.children ?? 0) - shown.length;
    return html("li", {}, line(member), html("ul", {}, shown.map(depth),
      hidden > 0 && html("li", { class: "soft" }, `${number(hidden)} more`)));
  }
  function descend(member, depth) {
    const fresh = depth < DEPTH && !seen.has(member);
    seen.add(member);
    return branch(member, fresh ? member.below.toSorted(bySuspicion).slice(0, 12) : [], (child) => descend(child, depth + 1));
  }

  let top = process, drawn = descend(process, 0);
  for (let parent; (parent = processes.get(top.parent_id)) && !seen.has(parent); top = parent) {
    seen.add(parent);
    // A parent with few children shows them all: they are likely one chain of commands.
    const others = parent.children <= SIBLINGS + 1 ? parent.below : [top];
    drawn = branch(parent, others, (child) => (child === top ? drawn : descend(child, DEPTH)));
  }
  if (top.parent_command) {
    const root = html("div", { class: "member" }, html("code", {}, withoutFolder(top.parent_command)));
    drawn = html("li", {}, root, html("ul", {}, drawn));
  }
  return [heading("Process tree"), html("ul", { class: "tree" }, drawn)];
}

function examples(finding, process, choose) {
  const place = (own) => own.file && (own.last_file === own.file
    ? `${own.file}, records ${own.first_record} to ${own.last_record}`
    : `${own.file}, record ${own.first_record}, to ${own.last_file}, record ${own.last_record}`);
  const columns = [
    ["Process", (own) => own.process_id], ["Host", (own) => own.host], ["User", (own) => own.user],
    ["First seen", (own) => own.first_seen != null && clock(own.first_seen)],
    ["Last seen", (own) => own.last_seen != null && clock(own.last_seen)], ["In the log", place],
  ];
  const shown = finding.examples.map((id) => processes.get(id));
  const filled = columns.filter(([, value]) => shown.some(value));
  const more = finding.processes > shown.length ? ` (${shown.length} shown; ranking.csv has all)` : "";
  return [
    heading(counted(finding.processes, "process", "processes") + more),
    html("table", {}, html("tr", {}, filled.map(([name]) => html("th", {}, name))), shown.map((own) =>
      html("tr", { class: own === process ? "self" : null, onclick: () => choose(finding, own) },
        filled.map(([, value]) => html("td", {}, value(own)))))),
  ];
}

function drawDetail(finding, process, choose, judge) {
  if (!finding) return part("detail").replaceChildren(html("p", { class: "soft" }, "No behaviour matches."));
  process ??= processes.get(finding.examples[0]);
  const verdict = verdictOf(finding);
  const button = (value, label) => html("button", {
    class: value, "aria-pressed": verdict === value, onclick: () => judge(verdict === value ? null : value),
  }, label);
  const related = process.parent_command || processes.has(process.parent_id) || process.below.length > 0;
  part("detail").replaceChildren(html("div", {},
    html("header", {}, badge(finding),
      html("span", { class: "soft" }, `score ${finding.score.toFixed(2)} · process rank ${number(finding.rank)} · ${finding.behaviour_id}`),
      button("attack", "Attack"), button("benign", "Benign")),
    finding.verdict && html("p", { class: "soft" }, `Judged ${finding.verdict} before this run. To withdraw that, delete its row from verdicts.csv in data_dir.`),
    html("p", { class: "sentence" }, finding.sentence),
    process.command && html("pre", {}, process.command),
    finding.decoded && [heading("Its encoded argument says"), html("pre", {}, finding.decoded)],
    related && tree(process, choose),
    evidence(finding),
    techniques(finding),
    finding.model_reading && modelReading(finding.model_reading),
    examples(finding, process, choose),
    heading("The rarest attributes of each view"),
    html("dl", {}, Object.entries(finding.names).map(([view, names]) =>
      [html("dt", {}, view), html("dd", {}, names.map((name) => html("code", {}, name)))])),
  ));
}
