// An incident is a group of findings, told in time order.
function incidentsIn(answer, query) {
  const matching = new Set(Object.values(answer.lists).flatMap(({ entries }) => entries.map(({ id }) => id)));
  const terms = termsOf(query.search), isOnlyText = !isNarrow({ ...query, search: "" });
  const saysIt = ({ id, title }) => isOnlyText && terms.every(({ wanted, isIn }) => wanted === isIn(`${id} ${title}`.toLowerCase()));
  return answer.incidents.filter((incident) => saysIt(incident) || incident.members.some((id) => matching.has(id)));
}

function incidentDetail(incident) {
  const step = ({ time, host, text, finding }, at) => html("li", { onclick: finding && (() => jump(finding)), class: finding ? "ranked" : null },
    html("time", {}, at ? onDayOf(time, incident.story[at - 1].time) : clock(time), " "),
    html("span", {}, finding && badge(finding), " "),
    html("span", {}, incident.hosts.length > 1 && host && html("b", {}, `${host}: `), text));
  return [
    html("p", { class: "facts" }, joined([
      incident.first_seen != null && html("b", {}, span(incident.first_seen, incident.last_seen)), incident.hosts.map((host) => hostLink(host)),
    ])),
    html("p", { class: "sentence" }, incident.title),
    block("Why these belong together", bullets(incident.notes)),
    block("What happened", html("ol", { class: "story" }, incident.story.map(step))),
    techniqueList(incident.techniques),
  ];
}
