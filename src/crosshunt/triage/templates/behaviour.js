// What the page says of a behaviour.
const EXAMPLES = 8, RULES = 5;

function marked(text, words) {
  const literals = words.flatMap((word) => word.match(/[\p{L}\d_.-]{3,}/gu) ?? []).map((word) => word.replace(/[.]/g, "\\."));
  if (!literals.length) return text;
  const pattern = new RegExp(`(?<![a-z])(${literals.sort((a, b) => b.length - a.length).join("|")})(?![a-z])`, "i");
  return text.split(pattern).map((piece, at) => (at % 2 ? html("mark", {}, piece) : piece));
}

function scoreParts({ parts }) {
  const largest = Math.max(...parts.map(([, lift]) => Math.abs(lift)));
  const shown = parts.filter(([, lift]) => Math.abs(lift) >= Math.max(0.005, largest / 50));
  return html("div", { class: "parts" }, shown.map(([name, lift]) => html("p", {},
    html("span", { class: "number" }, `${lift > 0 ? "+" : "−"}${Math.abs(lift).toFixed(2)} `),
    html("span", {}, html("i", { class: lift > 0 ? "up" : "down", style: `width: ${(100 * Math.abs(lift)) / largest}%` })),
    html("span", {}, html("b", {}, name), lift > 0 ? `: ${aboutOf("hosts").meanings[name] ?? ""}` : " lowers its score"))));
}

function ruleMatch({ title, level, author, false_positives, fields, count }, isOpen) {
  return html("details", { class: "rule", open: isOpen ? "" : null },
    html("summary", {}, tag(level), " ", html("b", {}, title), " ", soft(joined([author && `by ${author}`, count > 1 && counted(count, "event")]))),
    fields && excerpt(null, fields),
    false_positives && html("p", { class: "soft" }, `False positives: ${false_positives}`));
}

// The user's rules lead. crosshunt's own are told as techniques too, so they wait with the rest.
function ruleList(matches) {
  const first = matches.filter(({ builtin }) => !builtin).slice(0, RULES), rest = matches.filter((match) => !first.includes(match));
  const label = first.length ? counted(rest.length, "more rule") : `${number(rest.length)} of crosshunt's own rules`;
  return block("Rules that match", first.map((match, at) => ruleMatch(match, at === 0)),
    rest.length > 0 && html("details", {}, html("summary", { class: "more" }, label), rest.map((match) => ruleMatch(match, true))));
}

function techniqueList(techniques) {
  return block("Candidate ATT&CK techniques", bullets(techniques.map(({ id, name, reason, weak }) =>
    [html("b", {}, joined([id, name], " ")), reason && `: it ${reason}`, weak && soft(" (a weak sign)")])));
}

function modelReading({ model, text, techniques }) {
  return html("div", { class: "model" },
    html("b", {}, `Written by a language model (${model}). It may be wrong, or misled by text in the logs.`),
    html("p", {}, text), techniques.length > 0 && html("p", {}, `It suggests ${techniques.join(", ")}.`));
}

function placeInLog(own) {
  if (own.last_file !== own.file) return own.file && `${own.file}, record ${own.first_record}, to ${own.last_file}, record ${own.last_record}`;
  return own.file && `${own.file}, ${own.first_record === own.last_record ? "record" : `records ${own.first_record} to`} ${own.last_record}`;
}

function processTable(records, first, shown) {
  const columns = [
    !shown && ["Rank", (own) => badge(own.finding, own.place)],
    ["First seen", (own) => clock(own.first_seen), "time"], ["Host", (own) => hostLink(own.host, "hosts")], ["User", (own) => own.user],
    ["Pid", (own) => own.pid?.toString(), "number"],
    shown ? ["Process", (own) => own.process_id, "wide"] : ["Command", (own) => code(withoutFolder(own.command?.slice(0, 300)) ?? own.process_id), "wide"],
  ];
  return table(columns.filter(Boolean), records, first,
    (own) => ({ class: own.process_id === shown?.process_id ? "self" : null, onclick: () => jump(own.finding, own.process_id) }));
}

function behaviourDetail(entry, { detail, records, family, matched }, focus) {
  const process = family.get(focus) ?? family.get(records[0]?.process_id) ?? entry;
  const words = detail?.words ?? [], isProcess = process.command || process.pid != null || !process.host;
  const noun = isProcess ? NOUNS.hosts.record : ["occasion"];
  const counts = isNarrow(view.query) && matched > 0 && matched < entry.total
    ? `${number(matched)} of its ${counted(entry.total, ...noun)} match` : counted(entry.total, ...noun);
  const held = records.length < (isNarrow(view.query) && matched ? matched : entry.total) ? ` (${number(records.length)} shown; ranking.csv has all)` : "";
  return [
    facts(
      periodLink(process.first_seen, process.last_seen, process.host, "hosts"), hostLink(process.host, "hosts"), process.user,
      process.pid != null && `pid ${process.pid}`, process.integrity && `${process.integrity} integrity`,
    ),
    detail ? html("p", { class: "sentence" }, detail.sentence)
      : !served && html("p", { class: "soft" }, "This file explains only the top behaviours. crosshunt triage explains any of them."),
    process.command && excerpt(detail?.decoded ? "command encoded" : "command", marked(process.command, words)),
    block("Its encoded argument says", detail?.decoded && excerpt(null, marked(detail.decoded, words))),
    block("Notable acts", bullets(detail?.acts.map((act) => `It ${act}`))),
    block("Process tree", tree(process, family)),
    detail && block("Why it ranks here",
      scoreParts(detail),
      words.length > 0 && html("p", { class: "words" }, "Words that raised it: ", joined(words.map((word) => code(word)), " ")),
      bullets(detail.rare),
      detail.nearest_attack && html("p", {},
        html("b", {}, `Nearest known attack (similarity ${detail.nearest_attack_similarity.toFixed(2)}): `), detail.nearest_attack)),
    detail && ruleList(detail.matches),
    detail && techniqueList(detail.techniques),
    detail?.model_reading && modelReading(detail.model_reading),
    entry.total > 1 && block(counts + held, processTable(records, EXAMPLES, process)),
    block("In the log", pairs([["id", process.process_id], ["place", placeInLog(process)], ["original name", process.original_name]])),
    detail && html("details", { class: "attributes" }, html("summary", {}, "The rarest attributes of each view"),
      pairs(Object.entries(detail.names).map(([name, names]) => [name, joined(names.map((one) => code(one)), " ")]))),
  ];
}
