// A process among its relatives.
const SIBLINGS = 4, DEPTH = 4, CHILDREN = 12;

function familyOf(records) {
  const byId = new Map(records.map((record) => [record.process_id, record]));
  const byNumber = new Map(records.map((record) => [record.number, record]));
  const below = Map.groupBy(byId.values(), (record) => record.parent);
  return {
    get: (id) => byId.get(id),
    above: (process) => byId.get(byNumber.get(process.parent)?.process_id),
    below: (process) => below.get(process.number) ?? [],
  };
}

function tree(process, family) {
  const seen = new Set(), byTime = (a, b) => a.first_seen - b.first_seen;
  function line(member) {
    const text = html("code", { title: member.command?.slice(0, 1000) }, withoutFolder(member.command?.slice(0, 400)) ?? member.process_id);
    return html("button", { class: member === process ? "member self" : "member", onclick: () => jump(member.finding, member.process_id) },
      badge(member.finding, member.place), text, html("time", {}, onDayOf(member.first_seen, process.first_seen)));
  }
  function branch(member, shown, drawn) {
    const hidden = (member.children ?? 0) - shown.length;
    return html("li", {}, line(member), html("ul", {}, shown.toSorted(byTime).map(drawn),
      hidden > 0 && html("li", { class: "soft" }, `${number(hidden)} more`)));
  }
  function descend(member, depth) {
    const fresh = depth < DEPTH && !seen.has(member);
    seen.add(member);
    const suspect = fresh ? family.below(member).toSorted((a, b) => a.place - b.place).slice(0, CHILDREN) : [];
    return branch(member, suspect, (child) => descend(child, depth + 1));
  }

  if (!(process.parent_command || family.above(process) || process.children)) return null;
  let top = process, drawn = descend(process, 0);
  for (let parent; (parent = family.above(top)) && !seen.has(parent); top = parent) {
    seen.add(parent);
    // A parent with few children shows them all: they are likely one chain of commands.
    const others = parent.children <= SIBLINGS + 1 ? family.below(parent) : [top];
    drawn = branch(parent, others, (child) => (child === top ? drawn : descend(child, DEPTH)));
  }
  if (top.parent_command && !family.above(top)) {
    const root = html("div", { class: "member" }, code(withoutFolder(top.parent_command.slice(0, 400))));
    drawn = html("li", {}, root, html("ul", {}, drawn));
  }
  return html("ul", { class: "tree" }, drawn);
}
