// An incident is a group of findings, told in time order.
const MEMBERS = 8, TECHNIQUES = 3, SUSPECT_WEIGHT = 0.5;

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

// An incident also holds bystanders, such as the browser that fetched a payload. Confirming it must not brand them.
function suspectsOf({ story }) {
  const steps = story.filter(({ finding }) => finding), bar = Math.min(SUSPECT_WEIGHT, Math.max(...steps.map(({ weight }) => weight)));
  return [...new Set(steps.filter(({ weight }) => weight >= bar).map(({ finding }) => finding))];
}

function storyOf(incident) {
  const { story } = incident, suspects = new Set(suspectsOf(incident)), hasHosts = new Set(story.map(({ host }) => host)).size > 1;
  function step({ time, host, text, finding, process_id, command, techniques }, at, shown) {
    const short = withoutFolder(command?.slice(0, 1000)), kind = finding && (suspects.has(finding) ? "ranked" : "ranked bystander");
    return html("li", { onclick: finding && (() => getSelection().isCollapsed && jump(finding, process_id)), class: kind },
      html("time", {}, at ? onDayOf(time, shown[at - 1].time) : clock(time), " "),
      html("span", {}, finding && badge(finding), " "),
      html("span", {},
        hasHosts && host && html("b", {}, `${shortName(host)}: `), text, " ", techniques?.slice(0, TECHNIQUES).map((id) => [tag(id, "technique"), " "]),
        short?.trim().includes(" ") && html("pre", { title: command.slice(0, 1000) }, short)));
  }
  const telling = story.filter(({ folded }) => !folded), list = html("ol", { class: "story" }, telling.map(step));
  const unfold = ({ target }) => (list.replaceChildren(...story.map(step)), target.remove());
  return story.length > 0 && [list, telling.length < story.length
    && html("button", { class: "link more unfold", onclick: unfold }, `Show all ${number(story.length)} steps`)];
}

function memberTable(members) {
  const columns = [
    ["Rank", ({ id }) => badge(id)], ["List", ({ list }) => NOUNS[list].tab, "time"],
    ["Finding", (entry) => code(titleOf(entry).slice(0, 160)), "wide"], ["Verdict", ({ id }) => tag(verdictOf(id))],
  ];
  return table(columns, members.map((id) => known.get(id)).filter(Boolean), MEMBERS, ({ id }) => ({ onclick: () => jump(id) }));
}

function incidentDetail(incident) {
  const { first_seen, last_seen, members } = incident, suspects = suspectsOf(incident).length;
  return [
    facts(periodLink(first_seen, last_seen), incident.hosts.map((host) => hostLink(host)), sizeOf(incident)),
    html("p", { class: "sentence" }, incident.title),
    block("What happened", storyOf(incident)),
    block("Why it is one incident", bullets(incident.notes)),
    techniqueList(incident.techniques),
    block(counted(members.length, "finding"),
      html("p", { class: "soft" }, suspects < members.length
        ? `Benign clears them all. Attack confirms the ${number(suspects)} that are suspect in themselves.` : "A verdict on the incident goes to each."),
      memberTable(members)),
  ];
}
