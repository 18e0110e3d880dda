// Verdicts given on this page, by behaviour. They outlast a reload where the browser allows it.
const storageKey = `crosshunt-${data.key}`;
let given = {};
try {
  given = JSON.parse(localStorage.getItem(storageKey)) ?? {};
} catch {}

const verdictOf = (finding) => given[finding.behaviour_id] ?? finding.verdict;

function setVerdict(finding, verdict) {
  given[finding.behaviour_id] = verdict;
  try {
    localStorage.setItem(storageKey, JSON.stringify(given));
  } catch {
    window.onbeforeunload = () => true;
  }
}

function csvCell(value) {
  let text = value ?? "";
  if (new RegExp(data.formula).test(text)) text = `'${text}`;
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function exportVerdicts() {
  const columns = ["process_id", "verdict", "behaviour_id", "description"];
  const decided = data.findings.map((finding) => ({ ...finding, verdict: verdictOf(finding) })).filter((row) => row.verdict);
  const rows = decided.map((row) => columns.map((name) => csvCell(row[name])));
  const text = [columns, ...rows].map((cells) => `${cells.join(",")}\n`).join("");
  const href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  html("a", { href, download: "verdicts.csv" }).click();
  window.onbeforeunload = null;
}
