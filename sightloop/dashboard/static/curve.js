// AP over time: measured on a held-out clip if there is one, and else the gate's estimate.

import { clock, html, muted, put, row, svg, versionName } from "./page.js";

const HEIGHT = 250, LEFT = 30, RIGHT = 10, TOP = 18, BOTTOM = 22;

export function drawCurve(card, { status, estimates }, now) {
  const { tier } = status.answering, history = status.history.map((point) => ledBy(tier, point, status.history[0]));
  const scored = history.filter((point) => point.ap50 != null), measured = scored.length > 0;
  const points = measured ? scored : estimates.map((each) => ({ ...each, ap50: each.best }));
  const [leading, other] = tier === "fast" ? ["fast", "best"] : [tier === "base" ? "base" : "best", "fast"];
  const title = html("h2", {}, measured ? "Held-out AP50" : "Estimated AP50");
  if (!points.length) {
    return put(card, title, muted("It appears after the first round of training, within a minute or two on a busy camera."));
  }
  const last = measured ? history.at(-1) : points.at(-1), base = measured ? history[0].ap50 : last.base;
  const range = last.ap50_low != null && muted(`likely ${last.ap50_low} to ${last.ap50_high}`);
  const gain = base != null && last.ap50 != null && `${last.ap50 >= base ? "+" : ""}${(last.ap50 - base).toFixed(1)} on the base's ${base.toFixed(1)}`;
  const key = (tone, text) => html("span", { class: tone }, text);
  put(
    card,
    title,
    row(html("span", { class: "headline good" }, last.ap50?.toFixed(1) ?? "…"), gain && html("span", {}, gain), range),
    muted(measured ? `${versionName(last.version)} as ${leading}${tier === leading ? ", which answers the frames" : ""}${last.ap50 == null ? ": being measured" : ""}` : "for the best tier"),
    chart(points, measured, base, history, now, card.clientWidth - 34),
    muted(key("good", `━ ${measured ? leading : "best"}`), measured && key("fast", ` ┅ ${other}`), key("base", " ┅ base"), " ● a swap"),
    muted(
      measured
        ? `The band is where ${leading} fell in nine of ten resamples of the labelled frames.`
        : "An estimate only: the gate's score on labels that sightloop mined itself, which flatter the base. Label a held-out clip to measure it.",
    ),
  );
}

// A point of the history with the figures of the tier that answers frames in front, and the other tier's as `other`.
export function ledBy(tier, point, first) {
  if (tier === "base") return { ...first, seconds: point.seconds, reason: point.reason, other: point.ap50_fast };
  if (tier !== "fast") return { ...point, other: point.ap50_fast };
  return { ...point, version: point.version_fast, ap50: point.ap50_fast, ap50_low: point.ap50_fast_low, ap50_high: point.ap50_fast_high, other: point.ap50 };
}

function chart(points, measured, base, history, now, width) {
  const end = Math.max(now, points.at(-1).seconds * 1.05, 1);
  const x = (seconds) => LEFT + (seconds / end) * (width - LEFT - RIGHT);
  const y = (ap) => TOP + (1 - ap / 100) * (HEIGHT - TOP - BOTTOM);
  const steps = (key) =>
    points.flatMap((point, at) => [point.seconds, points[at + 1]?.seconds ?? end].map((time) => [x(time), y(point[key] ?? point.ap50)]));
  const line = (tone, through) => svg("polyline", { class: `line ${tone}`, points: through.join(" ") });
  const grid = [0, 25, 50, 75, 100].map((ap) => [
    svg("line", { class: "grid", x1: LEFT, x2: width - RIGHT, y1: y(ap), y2: y(ap) }),
    svg("text", { x: LEFT - 6, y: y(ap) + 4, "text-anchor": "end" }, String(ap)),
  ]);
  const times = ["start", "middle", "end"].map((anchor, at) =>
    svg("text", { x: x((at * end) / 2), y: HEIGHT - 4, "text-anchor": anchor }, clock((at * end) / 2)),
  );
  let named = -Infinity;
  const swaps = history.slice(1).map((swap) => {
    const ap = swap.ap50 ?? points.findLast((point) => point.seconds <= swap.seconds + 1)?.ap50;
    if (ap == null) return null;
    const fits = x(swap.seconds) - named > 30;
    if (fits) named = x(swap.seconds);
    return svg(
      "g",
      { class: "swap good" },
      svg("title", {}, `${clock(swap.seconds)}, ${versionName(swap.version)}: ${swap.reason}`),
      svg("circle", { cx: x(swap.seconds), cy: y(ap), r: 4.5 }),
      fits && svg("text", { x: x(swap.seconds), y: y(ap) - 8, "text-anchor": "middle" }, swap.version ? `v${swap.version}` : "base"),
    );
  });
  return svg(
    "svg",
    { class: "curve", viewBox: `0 0 ${width} ${HEIGHT}`, role: "img", "aria-label": "AP50 over time" },
    grid,
    times,
    svg("polygon", { class: "band good", points: [...steps("ap50_high"), ...steps("ap50_low").reverse()].join(" ") }),
    base != null && line("base", measured ? [[x(0), y(base)], [x(end), y(base)]] : steps("base")),
    measured && line("fast", steps("other")),
    line("good", steps("ap50")),
    swaps,
  );
}
