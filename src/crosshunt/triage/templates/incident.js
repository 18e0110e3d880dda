// An incident is a group of findings, told in time order.
const MEMBERS = 8;

// A behaviour may also run on other hosts and days, so those filters go by the incident's own.
function incidentsIn({ lists, incidents }, { search, host, since, until }) {
  const matchingIn = (name) => new Set([...(lists[name]?.entries ?? []), ...(lists[name]?.members ?? []).filter(({ matches }) => matches)].map(({ id }) => id));
  const [behaviours, alerts] = ["hosts", "flows"].map(matchingIn), terms = termsOf(search);
  function saysIt({ id, title, hosts, story, techniques }) {
    const text = [id, title, ...hosts, ...techniques.map((one) => one.id), ...story.flatMap((step) => [step.text, step.command])].join("\n").toLowerCase();
    return terms.every(({ wanted, isIn }) => wanted === isIn(text));
  }
  return incidents.filter((incident) => (!host || incident.hosts.includes(host) || incident.members.some((id) => alerts.has(id)))
    && (since == null || incident.last_seen >= since) && (until == null || (incident.first_seen ?? Infinity) < until)
    && (!search || saysIt(incident) || (terms.every(({ wanted }) => wanted) && incident.members.some((id) => behaviours.has(id) || alerts.has(id)))));
}

const sizeOf = ({ processes, flows }) => [processes > 0 && counted(processes, ...NOUNS.hosts.record), flows > 0 && counted(flows, "flow")];

function storyOf({ story, hosts }) {
  const step = ({ time, host, text, finding, process_id, command, techniques }, at) =>
    html("li", { onclick: finding && (() => getSelection().isCollapsed && jump(finding, process_id)), class: finding ? "ranked" : null },
      html("time", {}, at ? onDayOf(time, story[at - 1].time) : clock(time), " "),
      html("span", {}, finding && badge(finding), " "),
      html("span", {},
        hosts.length > 1 && host && html("b", {}, `${host}: `), text, " ", techniques?.map((id) => [tag(id, "technique"), " "]),
        command && html("pre", { title: command.slice(0, 1000) }, withoutFolder(command.slice(0, 1000)))));
  return story.length > 0 && html("ol", { class: "story" }, story.map(step));
}

function memberTable(members) {
  const columns = [
    ["Rank", ({ id }) => badge(id)], ["List", ({ list }) => NOUNS[list].tab, "time"],
    ["Finding", (entry) => code(titleOf(entry).slice(0, 160)), "wide"], ["Verdict", ({ id }) => tag(verdictOf(id))],
  ];
  return table(columns, members.map((id) => known.get(id)).filter(Boolean), MEMBERS, ({ id }) => ({ onclick: () => jump(id) }));
}

function incidentDetail(incident) {
  return [
    html("p", { class: "facts" }, joined([
      incident.first_seen != null && html("b", {}, span(incident.first_seen, incident.last_seen)), incident.hosts.map((host) => hostLink(host)), sizeOf(incident),
    ])),
    html("p", { class: "sentence" }, incident.title),
    block("What happened", storyOf(incident)),
    block("Why it is one incident", bullets(incident.notes)),
    techniqueList(incident.techniques),
    block(`${counted(incident.members.length, "finding")}, on which a verdict falls`, memberTable(incident.members)),
  ];
}
