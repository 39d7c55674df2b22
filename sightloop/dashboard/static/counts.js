// Bars of events by the hour, or by the day over a long period, stacked by class and direction.

import { html, muted, put, row, svg } from "./page.js";

const HEIGHT = 250,
  LEFT = 38,
  TOP = 10,
  BOTTOM = 22;
const TONES = ["good", "fast", "base", "hard", "bad"];

export function drawCounts(element, { hours, counts }) {
  const isDaily = hours.length > 48,
    barOf = (hour) => (isDaily ? hour.slice(0, 10) : hour);
  const bars = [...new Set(hours.map(barOf))],
    sum = (rows, key = "count") => rows.reduce((total, each) => total + each[key], 0);
  const series = [...Map.groupBy(counts, (each) => [each.class, each.direction].filter(Boolean).join(" going "))].sort(
    ([a], [b]) => a.localeCompare(b),
  );
  const byBar = Map.groupBy(counts, (each) => barOf(each.hour));
  const most = 2 * Math.ceil(Math.max(1, ...[...byBar.values()].map((rows) => sum(rows))) / 2);
  const width = element.clientWidth,
    step = (width - LEFT) / bars.length,
    y = (count) => TOP + (1 - count / most) * (HEIGHT - TOP - BOTTOM);

  const stacks = bars.map((bar, at) => {
    let below = 0;
    return series.map(([title, rows], position) => {
      const count = sum(rows.filter((each) => barOf(each.hour) === bar));
      const place = {
        x: LEFT + at * step + 1,
        width: Math.max(step - 2, 1),
        y: y((below += count)),
        height: y(0) - y(count),
      };
      return (
        count > 0 &&
        svg(
          "rect",
          { class: `bar ${TONES[position % TONES.length]}`, ...place },
          svg("title", {}, `${bar.replace("T", " ")}: ${count} × ${title}`),
        )
      );
    });
  });
  const grid = [0, most / 2, most].map((count) => [
    svg("line", { class: "grid", x1: LEFT, x2: width, y1: y(count), y2: y(count) }),
    svg("text", { x: LEFT - 6, y: y(count) + 4, "text-anchor": "end" }, String(count)),
  ]);
  const times = bars.map(
    (bar, at) =>
      at % Math.ceil(56 / step) === 0 &&
      LEFT + at * step < width - 36 &&
      svg("text", { x: LEFT + at * step, y: HEIGHT - 4 }, bar.slice(isDaily ? 5 : 11)),
  );
  const stayed =
    counts[0]?.event === "left" &&
    muted(`They stayed for ${Math.round(sum(counts, "seconds") / sum(counts))} s on average.`);
  put(
    element,
    row(
      html("span", { class: "headline good" }, String(sum(counts))),
      series.map(([title, rows], at) => html("span", { class: TONES[at % TONES.length] }, `■ ${sum(rows)} ${title}`)),
    ),
    svg(
      "svg",
      {
        class: "curve",
        viewBox: `0 0 ${width} ${HEIGHT}`,
        role: "img",
        "aria-label": `Counts by the ${isDaily ? "day" : "hour"}`,
      },
      grid,
      times,
      stacks,
    ),
    stayed,
  );
}
