// The search of a page that has no server. It answers as `Listing.find` and `Listing.open` do.
async function unpacked(columns) {
  if (typeof columns !== "string") return columns;
  const bytes = Uint8Array.from(atob(columns), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function termsOf(search) {
  return search.toLowerCase().split(/\s+/).filter(Boolean).map((typed) => {
    const wanted = typed[0] !== "!" || typed.length === 1, word = wanted ? typed : typed.slice(1);
    const pattern = /^\d+$/.test(word) ? new RegExp(`\\b${word}\\b`) : /^\d\d?:[\d:]+$/.test(word) && new RegExp(`(?:^|[^0-9:])0?${word}`);
    return { wanted, isIn: (text) => (pattern ? pattern.test(text) : text.includes(word)) };
  });
}

async function heldList(list) {
  const [entries, records] = (await Promise.all([list.entries, list.records].map(unpacked))).map(rowsOf);
  const byId = new Map(entries.map((entry) => [entry.id, entry]));
  const byFinding = Map.groupBy(records, (record) => record.finding);
  const family = familyOf(list.name === "hosts" ? records : []);
  const total = (rows) => rows.reduce((sum, record) => sum + record.count, 0);
  const textOf = (record) => record.text ??= [...list.searched.map((name) => record[name]), clock(record.first_seen)?.replace(" ", "T").concat("Z")]
    .filter((value) => value != null).join("\n").toLowerCase();

  function matching(rows, { search, host, since, until }) {
    const terms = termsOf(search);
    return rows.filter((record) => (!host || list.host_columns.some((name) => record[name] === host))
      && (since == null || (record[list.ends] ?? -Infinity) >= since)
      && (until == null || (record.first_seen ?? Infinity) < until)
      && terms.every(({ wanted, isIn }) => wanted === (isIn(textOf(record)) || isIn(byId.get(record.finding)?.text ?? ""))));
  }

  function entryOf(id, own) {
    const { host, command, process_id, first_seen } = own[0];
    const last_seen = own.reduce((latest, record) => Math.max(latest, record.last_seen), first_seen);
    const host_count = new Set(own.map((record) => record.host)).size;
    return { ...byId.get(id), host, command, process_id, first_seen, last_seen: first_seen && last_seen, host_count, count: total(own) };
  }

  return {
    entries,
    find(query) {
      if (!isNarrow(query)) {
        const explained = entries.filter(({ id }) => id in list.details || given.has(id));
        return { entries: explained, found: explained.length, records: [], matched: list.totals.records };
      }
      const rows = matching(records, query);
      const groups = [...Map.groupBy(rows, (record) => record.finding)].filter(([id]) => id != null);
      const found = groups.map(([id, own]) => entryOf(id, own)).sort((a, b) => a.place - b.place);
      return { entries: found, found: found.length, records: rows, matched: total(rows) };
    },
    open(id, query) {
      const own = byFinding.get(id) ?? [], rows = matching(own, query);
      return { detail: list.details[id], records: rows.length ? rows : own, family, matched: total(rows) };
    },
  };
}

async function fileSource() {
  const held = Object.fromEntries(await Promise.all(data.lists.map(async (list) => [list.name, await heldList(list)])));
  for (const [name, { entries }] of Object.entries(held)) learn(name, entries);
  return {
    find: async (query) => ({
      lists: Object.fromEntries(Object.entries(held).map(([name, list]) => [name, list.find(query)])),
      incidents: data.incidents,
    }),
    open: async (name, id, query) => known.has(id) && held[name].open(id, query),
  };
}
