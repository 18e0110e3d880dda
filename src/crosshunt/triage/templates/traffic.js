// What the page says of a flow alert, and of a host's traffic.
const PEERS = 500;

// A record is a stretch of time. A row is all the stretches of one host, peer, name and port.
function servicesOf(records) {
  const groups = Map.groupBy(records, ({ host, peer, name, port, protocol }) => [host, peer, name, port, protocol].join(" "));
  return [...groups.values()].map((own) => own.reduce((sum, next) => ({
    ...(next.place ?? Infinity) < (sum.place ?? Infinity) ? next : sum,
    count: sum.count + next.count, bytes_out: sum.bytes_out + next.bytes_out, bytes_in: sum.bytes_in + next.bytes_in,
    first_seen: Math.min(sum.first_seen, next.first_seen), last_seen: Math.max(sum.last_seen, next.last_seen),
  }))).sort((a, b) => (a.place ?? Infinity) - (b.place ?? Infinity) || b.count - a.count);
}

function trafficTable(services, { ranked }) {
  // Where all rows share a host, they show the other end alone.
  const own = [view.query.host, services[0]?.host].find((one) => services.every(({ host, peer }) => one === host || one === peer));
  const hasHost = !own || (ranked && own !== view.query.host);
  const peer = (row) => (!hasHost && row.host !== own ? ["from ", hostLink(row.host, "flows")] : hostLink(row.peer, "flows"));
  const columns = [
    ranked && ["Rank", (row) => badge(row.finding, row.place)], hasHost && ["Host", (row) => hostLink(row.host, "flows"), "time"],
    ["Peer", (row) => [row.name && html("div", {}, row.name, " "), peer(row)], "peer"],
    ["Port", (row) => (row.port ? `${row.port}/${row.protocol}` : row.protocol), "time"], ["Flows", (row) => number(row.count), "number", (row) => row.count],
    ["Out", (row) => size(row.bytes_out), "number", (row) => row.bytes_out], ["In", (row) => size(row.bytes_in), "number", (row) => row.bytes_in],
    ["First", (row) => clock(row.first_seen), "time", (row) => -row.first_seen],
    ["Last", (row) => inYearOf(row.last_seen, row.first_seen), "number", (row) => row.last_seen],
  ];
  return table(columns.filter(Boolean), services, PEERS, ({ finding }) => (ranked && finding ? { onclick: () => jump(finding), class: "ranked" } : {}));
}

function alertDetail(entry, { detail, records, matched }) {
  const alert = detail ?? {}, services = servicesOf(records), shown = records.reduce((sum, { count }) => sum + count, 0);
  const counts = isNarrow(view.query) && matched > 0 && matched < entry.total
    ? `${number(matched)} of its ${counted(entry.total, "flow")} match` : counted(entry.total, "flow");
  return [
    facts(periodLink(entry.first_seen, entry.last_seen, alert.host ?? entry.host, "flows"), hostLink(alert.host ?? entry.host, "flows"), alert.behaviour),
    html("pre", { class: "command" }, entry.title),
    html("p", { class: "sentence" }, entry.reason),
    pairs([
      ["Name", alert.name], ["Peer", detail && [hostLink(alert.peer, "flows"), alert.peers > 1 && ` and ${counted(alert.peers - 1, "other")}`]],
      ["Called by", alert.peer_hosts && `${number(alert.peer_hosts)} of your hosts`],
      ["Bytes", detail && `${size(alert.bytes_out)} out, ${size(alert.bytes_in)} in`],
      ["Looks like", alert.threat], ["Capture", alert.capture], ["Standing", alert.standing],
    ]),
    detail && techniqueList(alert.techniques),
    block(counts + (shown < (matched || entry.total) ? ` (${number(shown)} shown)` : ""), trafficTable(services, { ranked: false })),
  ];
}
