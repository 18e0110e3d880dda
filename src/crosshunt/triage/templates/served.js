// The same answers from `crosshunt triage`, which has every record. Addresses are relative, and so hold its token.
const served = document.querySelector("meta[name=crosshunt-file]");

async function ask(path, parameters, body) {
  const stated = Object.entries(parameters).filter(([, value]) => value != null && value !== "");
  const sent = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const answer = await fetch(`${path}?${new URLSearchParams(stated)}`, sent).catch(() => {
    throw new Error("crosshunt triage does not answer. Start it again, and open the address that it prints.");
  });
  if (!answer.ok) throw new Error((await answer.json().catch(() => null))?.error ?? `The server answered with status ${answer.status}.`);
  return answer.json();
}

const servedSource = {
  async find(query, most) {
    const answer = await ask("find", { ...query, most });
    for (const [name, list] of Object.entries(answer.lists)) {
      Object.assign(list, { entries: rowsOf(list.entries), records: rowsOf(list.records), members: rowsOf(list.members) });
      learn(name, [...list.members, ...(isNarrow(query) ? list.entries.map(standingOnly) : list.entries)]);
    }
    return answer;
  },
  async open(name, id, query, focus) {
    const answer = await ask("open", { ...query, id, focus });
    if (!answer) return null;
    learn(answer.list, rowsOf(answer.entries));
    const records = rowsOf(answer.records);
    return { ...answer, records, family: familyOf([...records, ...rowsOf(answer.relatives)]) };
  },
};

// Under a filter an entry's times and hosts are those of the match, not of the whole finding.
const standingOnly = (entry) => {
  const { place, score, verdict, earlier, judged_at } = entry;
  return { ...(known.get(entry.id) ?? entry), place, score, verdict, earlier, judged_at };
};
