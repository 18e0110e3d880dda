// Bars count all processes by when they were first seen. Dots are the first behaviours of the list.
const DOTS = 40;

function drawTimeline(listed, chosen, period, choose, setPeriod) {
  const plot = part("timeline");
  if (!data.timeline) return plot.setAttribute("hidden", "");
  const { start, step, counts } = data.timeline;
  const width = plot.clientWidth, floor = 62, slot = width / counts.length, most = Math.max(...counts);
  const own = new Set(chosen?.bins);
  const bars = counts.map((count, bin) => {
    const height = count && 3 + 27 * Math.sqrt(count / most);
    const box = { x: bin * slot, y: floor - height, width: Math.max(slot - 1, 1), height };
    const title = `${clock(start + bin * step)}: ${counted(count, "process", "processes")}`;
    return svg("rect", { ...box, class: own.has(bin) ? "own" : "bar" }, svg("title", {}, title));
  });

  const stacked = new Map();
  const dots = [...new Set([chosen, ...listed.slice(0, DOTS)])].filter((finding) => finding?.bins.length);
  const marks = dots.map((finding) => {
    const bin = finding.bins[0], level = stacked.get(bin) ?? 0;
    stacked.set(bin, level + 1);
    const place = { cx: (bin + 0.5) * slot, cy: 26 - 7 * (level % 4), r: finding === chosen ? 5 : 3 };
    const kind = `${verdictOf(finding) ?? "open"}${finding === chosen ? " chosen" : ""}`;
    const onpointerdown = (event) => (event.stopPropagation(), choose(finding));
    return svg("circle", { ...place, class: kind, onpointerdown }, svg("title", {}, finding.title || finding.sentence));
  });

  const labels = ["start", "middle", "end"].map((anchor, at) =>
    svg("text", { x: (at * width) / 2, y: 77, "text-anchor": anchor }, clock(start + (at * step * counts.length) / 2)),
  );
  const span = ([from, to]) => ({ x: from * slot, width: (to - from + 1) * slot });
  const shade = svg("rect", { class: "period", y: 0, height: floor, ...(period ? span(period) : { width: 0 }) });
  plot.replaceChildren(shade, ...bars, ...marks.reverse(), ...labels);

  const binAt = (event) =>
    Math.min(counts.length - 1, Math.max(0, Math.floor((event.clientX - plot.getBoundingClientRect().left) / slot)));
  plot.onpointerdown = (down) => {
    const dragged = (event) => [binAt(down), binAt(event)].sort((a, b) => a - b);
    plot.setPointerCapture(down.pointerId);
    plot.onpointermove = (event) => fill(shade, span(dragged(event)), []);
    plot.onpointerup = (event) => {
      plot.onpointermove = plot.onpointerup = null;
      setPeriod(dragged(event));
    };
  };
}
