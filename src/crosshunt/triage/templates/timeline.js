// Bars count everything in the logs, on a logarithmic scale, so that a flood does not flatten the rest.
// Dots are the first findings of the list, and the strip under the bars is the chosen one.
const DOTS = 40, NARROWEST_BAR = 7, WIDEST_LABEL = 150, FLOOR = 56, TALLEST = 34, SHORTEST = 4;
const BAR_STEPS = [
  ...[1, 2, 5, 10, 30].flatMap((n) => [n * SECOND, n * MINUTE]), ...[1, 2, 3, 6, 12].map((n) => n * HOUR),
  ...[1, 2, 7, 14, 28, 91, 364, 3640, 36400].map((n) => n * DAY),
].sort((a, b) => a - b);

function barsOf(activities, from, to, step) {
  const bars = new Map();
  for (const { start, count, suspect } of activities) {
    start.forEach((time, at) => {
      const own = Math.floor(time / step) * step, bar = bars.get(own) ?? { start: own, count: 0, suspect: 0 };
      if (own + step > from && own < to) bars.set(own, { ...bar, count: bar.count + count[at], suspect: bar.suspect + suspect[at] });
    });
  }
  return [...bars.values()];
}

const drawTimeline = inNextFrame(() => {
  const plot = part("timeline"), width = plot.parentNode.clientWidth;
  const lists = data.lists.filter(({ name, activity }) => activity && [name, "incidents"].includes(view.tab));
  plot.toggleAttribute("hidden", !lists.length);
  if (!lists.length) return;
  const activities = lists.map(({ activity }) => activity), finest = Math.max(...activities.map(({ step }) => step));
  const first = view.query.since ?? Math.min(...activities.map(({ start }) => start[0]));
  const last = Math.max(first + 1, view.query.until ?? Math.max(...activities.map(({ start }) => start.at(-1))) + finest);
  const stepFor = (pixels) => BAR_STEPS.find((step) => step % finest === 0 && (last - first) / step <= width / pixels) ?? BAR_STEPS.at(-1);
  const step = stepFor(NARROWEST_BAR), from = Math.floor(first / step) * step, to = Math.ceil(last / step) * step;
  const x = (time) => ((time - from) / (to - from)) * width;

  const bars = barsOf(activities, from, to, step), most = Math.max(1, ...bars.map(({ count }) => count));
  const noun = lists.length > 1 ? ["process or flow", "processes and flows"] : NOUNS[lists[0].name].record;
  const drawn = () => bars.flatMap((bar) => ["count", "suspect"].filter((kind) => bar[kind]).map((kind) => {
    const height = SHORTEST + ((TALLEST - SHORTEST) * Math.log(bar[kind])) / Math.log(most + 1);
    const box = { x: x(bar.start), y: FLOOR - height, width: Math.max(x(from + step) - 1, 1), height };
    const title = `${span(bar.start, bar.start + step)}: ${counted(bar.count, ...noun)}${bar.suspect ? `, ${number(bar.suspect)} in alerts` : ""}`;
    return svg("rect", { ...box, class: kind }, svg("title", {}, title));
  }));

  const stacked = new Map();
  const dots = view.listed.slice(0, DOTS).filter(({ first_seen }) => first_seen != null).map((entry) => {
    const cx = Math.min(width - 4, Math.max(4, x(entry.first_seen))), level = stacked.get(cx >> 3) ?? 0, chosen = entry.id === view.chosen;
    stacked.set(cx >> 3, level + 1);
    const onpointerdown = (event) => (event.stopPropagation(), choose(entry.id));
    const dot = { cx, cy: 17 - 6 * (level % 3), r: chosen ? 5 : 3, class: `${verdictOf(entry.id) ?? "open"}${chosen ? " chosen" : ""}`, onpointerdown };
    return svg("circle", dot, svg("title", {}, `${entry.place}. ${titleOf(entry).slice(0, 120)}`));
  });

  const stretches = view.moments.map(([start, end]) => [Math.floor(x(start)), Math.max(3, x(end ?? start) - x(start))]);
  const covered = new Map(stretches.sort((a, b) => a[1] - b[1])); // the longest of those that start at one pixel
  const strip = [...covered].map(([left, wide]) => svg("rect", { class: "own", x: left, width: wide, y: FLOOR + 2, height: 4 }));

  const labelStep = stepFor(WIDEST_LABEL), labels = [];
  for (let time = Math.ceil(from / labelStep) * labelStep; x(time) < width - 240 || !labels.length; time += labelStep) {
    const text = clock(time).slice(0, labelStep >= DAY ? 10 : labelStep >= MINUTE ? 16 : 19);
    labels.push(svg("line", { x1: x(time), x2: x(time), y1: FLOOR, y2: FLOOR + 19 }), svg("text", { x: x(time) + 4, y: FLOOR + 18 }, text));
  }
  const scale = svg("text", { x: width, y: FLOOR + 18, "text-anchor": "end", class: "scale" }, `log scale, up to ${number(most)}`);
  const shade = svg("rect", { class: "period", y: 0, height: FLOOR, width: 0 });
  const ground = JSON.stringify([view.tab, width, from, to]);
  if (plot.dataset.ground !== ground) plot.replaceChildren(svg("g"), ...labels, scale, ...drawn(), svg("g"));
  plot.dataset.ground = ground;
  plot.firstChild.replaceChildren(shade);
  plot.lastChild.replaceChildren(...strip, ...dots.reverse());

  const barAt = (event) => {
    const share = Math.min(0.9999, Math.max(0, (event.clientX - plot.getBoundingClientRect().left) / width));
    return Math.floor((from + share * (to - from)) / step) * step;
  };
  plot.onpointerdown = (down) => {
    const dragged = (event) => [Math.min(barAt(down), barAt(event)), Math.max(barAt(down), barAt(event)) + step];
    plot.setPointerCapture(down.pointerId);
    plot.onpointermove = (event) => {
      const [since, until] = dragged(event);
      fill(shade, { x: x(since), width: x(until) - x(since) }, []);
    };
    plot.onpointerup = (event) => {
      plot.onpointermove = plot.onpointerup = null;
      const [since, until] = dragged(event).map(clock);
      setFilters({ since, until });
      refresh();
    };
  };
});
