// The score of what answers the frames, and the words that explain it.

import { curveChart } from "./curve.js";
import { html, muted, put, row } from "./page.js";

const CARD_PADDING = 34;
const TIERS = {
  best: "the most accurate model that has passed its test",
  fast: "the cheapest model that is about as accurate as the base, or better",
  base: "the generic detector alone",
  candidate: "the latest model, tested or not",
};
const ORIGINS = {
  given: "on the clip that was given at the start",
  own: "on the clip that you labelled",
  earlier: "on a clip that was given to an earlier command, or has since been erased",
  estimate: "on labels that sightloop mined itself, which flatter the base. Label a clip to measure it",
};

// `liveModel` is what gave the latest answer, or null if no frames are being answered.
export function drawAccuracy(card, { accuracy, answering, liveModel, seconds, width }) {
  const { tier } = answering;
  const isEstimate = accuracy.origin === "estimate";
  const hasCurve = accuracy.curve.some((step) => step.score.ap50 != null);
  put(
    card,
    html("h2", {}, isEstimate ? "Estimated AP50" : "Held-out AP50"),
    headline(accuracy, answering),
    html("p", {}, whoseScore(answering, liveModel)),
    hasCurve && curveChart(accuracy.curve, seconds, width - CARD_PADDING),
    hasCurve ? legend(tier, isEstimate) : muted(`${tier}: ${TIERS[tier]}`),
    muted(`AP50 says from 0 to 100 how well objects are found, here ${ORIGINS[accuracy.origin]}.`),
  );
}

export function headline(accuracy, answering) {
  const { score, base } = accuracy;
  if (score?.ap50 == null) {
    return row(html("span", { class: "headline pending" }, "…"), html("span", {}, whyUnknown(accuracy, answering)));
  }
  const range = rangeWords(score);
  return row(
    html("span", { class: `headline ${answering.version ? "good" : "base"}` }, score.ap50.toFixed(1)),
    answering.version > 0 && html("span", {}, gainWords(score.ap50, base)),
    range && muted(range),
    accuracy.is_provisional && muted("being measured again by the round that is due"),
  );
}

function whoseScore({ tier, version }, liveModel) {
  if (liveModel === "scout") return "This is the base's score. A quick scout answers the frames in its place for now.";
  const name = version ? `v${version}` : "The base";
  const verb = liveModel ? "answers the frames" : "is set to answer";
  return [`${name} ${verb}, as `, html("b", {}, tier), "."];
}

function whyUnknown({ origin, score, curve, is_provisional: isProvisional }, { tier }) {
  if (origin === "estimate") {
    if (isProvisional) return "being measured by the round that is due";
    return curve.length
      ? "not estimated until the next round of training"
      : "it appears after the first round of training";
  }
  if (tier === "candidate") return "candidates aren't scored";
  if (score) return "this version can't be run";
  return origin === "earlier" ? "not measured: label a clip, or give one with --heldout" : "being measured";
}

function gainWords(ap50, base) {
  if (base == null) return "the base's score is yet to be measured";
  const sign = ap50 >= base ? "+" : "−";
  return `${sign}${Math.abs(ap50 - base).toFixed(1)} on the base's ${base.toFixed(1)}`;
}

function rangeWords({ low, high }) {
  if (low == null || low === high) return null;
  return low === 0 && high === 100 ? "too few frames are labelled to say how sure that is" : `likely ${low} to ${high}`;
}

function legend(tier, isEstimate) {
  const entry = (tone, mark, name, words) =>
    html("li", {}, html("span", { class: tone }, `${mark} ${name}`), `: ${words}`);
  const leading = tier === "fast" ? "fast" : "best";
  const other = tier === "fast" ? "best" : "fast";
  const band = isEstimate ? "" : ", with its likely range";
  return html(
    "ul",
    { class: "legend muted" },
    tier !== "base" && entry("good", "━", leading, `${TIERS[leading]}${band}`),
    tier !== "base" && !isEstimate && entry("fast", "┅", other, TIERS[other]),
    entry("base", "┅", "base", TIERS.base),
    tier === "candidate" && entry("", "", "candidate", TIERS.candidate),
  );
}
