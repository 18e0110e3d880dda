// Verdicts given on this page. In a file they wait in the browser until they are exported; a server stores each at once.
const known = new Map(); // every finding that the page has heard of, by id
const given = new Map(); // by id: `verdict` (attack, benign or withdrawn), the time `at`, and whether it is `exported`
const undone = []; // for each step, what `given` held before it
let storing = Promise.resolve();

function learn(list, entries) {
  for (const entry of entries) known.set(entry.id, { ...entry, list });
}

function verdictOf(id) {
  const members = known.get(id)?.members?.map(verdictOf);
  if (members) return members.includes("attack") ? "attack" : members.length && members.every((one) => one === "benign") ? "benign" : null;
  const verdict = given.get(id)?.verdict ?? known.get(id)?.verdict;
  return verdict === "withdrawn" ? null : verdict ?? null;
}

// Each verdict has a place of its own in the browser, under this run's key, so that two tabs never wipe each other's.
const storageKey = `crosshunt ${data.key} `;

function recall() {
  try {
    const keys = Object.keys(localStorage).filter((key) => key.startsWith(storageKey));
    given.clear();
    for (const key of keys) given.set(key.slice(storageKey.length), JSON.parse(localStorage.getItem(key)));
  } catch {}
}

function keep(id, row) {
  row ? given.set(id, row) : given.delete(id);
  if (served) return;
  try {
    row ? localStorage.setItem(storageKey + id, JSON.stringify(row)) : localStorage.removeItem(storageKey + id);
  } catch {
    window.onbeforeunload = () => (waiting() ? true : null);
  }
}

const waiting = () => [...given.values()].filter(({ exported }) => !exported).length;

// A verdict is always later than the one that it replaces, whatever this machine's clock says.
const stamped = (id, verdict) => ({ verdict, at: Math.max(Date.now(), (given.get(id)?.at ?? known.get(id)?.judged_at ?? 0) + 1) });

function give(subject, verdict) {
  const entry = known.get(subject), judged = !entry.members ? [subject] : verdict === "attack" ? suspectsOf(entry) : entry.members;
  const ids = judged.filter((id) => (verdictOf(id) ?? "withdrawn") !== verdict);
  if (!ids.length) return;
  undone.push({ subject, before: ids.map((id) => ({ id, row: given.get(id), verdict: verdictOf(id) ?? "withdrawn" })) });
  for (const id of ids) keep(id, stamped(id, verdict));
  if (served) store(ids);
}

// What has left the page cannot be forgotten: the verdict before it is given anew.
function takeBack() {
  const step = undone.pop();
  for (const { id, row, verdict } of step?.before ?? []) {
    const hasLeft = served || given.get(id)?.exported;
    keep(id, hasLeft ? stamped(id, verdict) : row);
  }
  if (step && served) store(step.before.map(({ id }) => id));
  return step?.subject;
}

function asRow(id) {
  const entry = known.get(id) ?? {}, { verdict, at } = given.get(id);
  const sentence = aboutOf(entry.list)?.details[id]?.sentence ?? entry.title;
  const description = [sentence, entry.command && `Command: ${entry.command.slice(0, 300)}`].filter(Boolean).join(" ");
  return {
    process_id: entry.process_id, verdict, behaviour_id: id,
    description: visible(description).replace(/\s+/g, " ").toWellFormed(), judged_at: new Date(at).toISOString(),
  };
}

// Verdicts go out in order, and none waits for the new ranking after the one before it.
function store(ids) {
  const rows = ids.map(asRow), sent = ids.map((id) => given.get(id));
  function settle(error) {
    ids.forEach((id, at) => {
      if (!error && known.has(id)) Object.assign(known.get(id), { verdict: sent[at].verdict, judged_at: sent[at].at });
      if (given.get(id) === sent[at]) given.delete(id);
    });
    if (!error) return refresh({ reranked: true });
    drawAll();
    say("");
    warn(`Your verdict was not stored. ${error.message}`);
  }
  storing = storing.then(() => ask("verdicts", {}, rows)).then(() => void settle(), settle);
}

function csvCell(value) {
  let text = value ?? "";
  if (new RegExp(data.formula).test(text)) text = `'${text}`;
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

// Only what was judged on this page goes out, each with its time, so that an export never reverts a later verdict.
function exportVerdicts() {
  if (served) return;
  if (!given.size) return say("No verdict has been given on this page.");
  const rows = [...given.keys()].sort((a, b) => given.get(a).at - given.get(b).at).map(asRow);
  const text = [Object.keys(rows[0]), ...rows.map((row) => Object.values(row).map(csvCell))].map((cells) => `${cells.join(",")}\n`);
  html("a", { href: URL.createObjectURL(new Blob(text, { type: "text/csv" })), download: "verdicts.csv" }).click();
  for (const [id, row] of given) keep(id, { ...row, exported: true });
  say(`Exported ${counted(rows.length, "verdict")}.`);
  drawStatus();
}
