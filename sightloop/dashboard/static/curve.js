// AP50 over the run's time, as a step for each swap.

import { clock, svg, versionName } from "./page.js";

const HEIGHT = 220;
const MARGIN = { left: 30, right: 16, top: 20, bottom: 22 };
const LABEL_PIXELS = 30;

export function curveChart(curve, seconds, width) {
  const end = Math.max(seconds, curve.at(-1).seconds * 1.05, 1);
  const x = (time) => MARGIN.left + (time / end) * (width - MARGIN.left - MARGIN.right);
  const y = (ap50) => MARGIN.top + (1 - ap50 / 100) * (HEIGHT - MARGIN.top - MARGIN.bottom);
  const spans = curve.map((step, at) => ({ step, from: x(step.seconds), to: x(curve[at + 1]?.seconds ?? end) }));
  return svg(
    "svg",
    { class: "curve", viewBox: `0 0 ${width} ${HEIGHT}`, role: "img", "aria-label": "AP50 over time" },
    axes(x, y, end),
    spans.map((span) => band(span, y)),
    line("base", spans, y, (step) => step.base),
    line("fast", spans, y, (step) => step.other_tier),
    line("good", spans, y, (step) => step.score.ap50),
    swaps(spans.slice(1), y),
  );
}

function axes(x, y, end) {
  const levels = [0, 25, 50, 75, 100].map((ap50) => [
    svg("line", { class: "grid", x1: x(0), x2: x(end), y1: y(ap50), y2: y(ap50) }),
    svg("text", { x: x(0) - 6, y: y(ap50) + 4, "text-anchor": "end" }, String(ap50)),
  ]);
  const times = ["start", "middle", "end"].map((anchor, at) => {
    const time = (at * end) / 2;
    return svg("text", { x: x(time), y: HEIGHT - 4, "text-anchor": anchor }, clock(time));
  });
  return [levels, times];
}

function band({ step, from, to }, y) {
  const { low, high } = step.score;
  if (low == null) return null;
  return svg("rect", { class: "band good", x: from, y: y(high), width: to - from, height: y(low) - y(high) });
}

// It has a gap where a score isn't known.
function line(tone, spans, y, valueOf) {
  const commands = [];
  let isJoined = false;
  for (const { step, from, to } of spans) {
    const value = valueOf(step);
    if (value != null) commands.push(`${isJoined ? "L" : "M"} ${from} ${y(value)} H ${to}`);
    isJoined = value != null;
  }
  return svg("path", { class: `line ${tone}`, d: commands.join(" ") });
}

// Where there is room for only one name, the later swap has it.
function swaps(spans, y) {
  const marks = [];
  let namedAt = Infinity;
  for (const { step, from } of spans.toReversed()) {
    if (step.score.ap50 == null) continue;
    const height = y(step.score.ap50);
    const isNamed = namedAt - from > LABEL_PIXELS;
    if (isNamed) namedAt = from;
    const name = step.version ? `v${step.version}` : "base";
    marks.push(
      svg(
        "g",
        { class: "swap good" },
        svg("title", {}, `${clock(step.seconds)}, ${versionName(step.version)}: ${step.reason}`),
        svg("circle", { cx: from, cy: height, r: 4.5 }),
        isNamed && svg("text", { x: from, y: height - 8, "text-anchor": "middle" }, name),
      ),
    );
  }
  return marks;
}
