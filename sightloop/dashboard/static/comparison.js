// The base's latest look, beside what serves.

import { api, repeat, sleep } from "./api.js";
import { LiveView } from "./live.js";
import { html, muted, put } from "./page.js";

const LIVE_MILLISECONDS = 100;
const IDLE_MILLISECONDS = 1000;

export function comparisonCard(path, signal) {
  const base = new LiveView("base");
  const serving = new LiveView("good");

  async function refresh() {
    const shot = await api(`${path}/live?base=1`);
    base.element.hidden = !shot.served;
    await Promise.all([serving.show(shot), base.show({ served: shot.base })]);
    if (!shot.served) {
      put(serving.caption, muted(whyStill(shot)));
      return sleep(IDLE_MILLISECONDS);
    }
    const { result } = shot.served;
    const age = shot.base && (result.time - shot.base.result.time).toFixed(1);
    const look = age ? `its latest look, ${age} s ago` : "starting";
    put(base.caption, html("b", { class: "base" }, "Base"), muted(`the generic detector: ${look}`));
    put(
      serving.caption,
      html("b", { class: "good" }, result.version ? "Adapted" : "Serving"),
      muted(modelWords(result)),
    );
  }

  function markStale() {
    base.markStale();
    serving.markStale();
  }

  base.element.hidden = true;
  repeat(signal, LIVE_MILLISECONDS, refresh, markStale);
  return html("section", { class: "card", id: "live" }, html("div", { class: "pair" }, base.element, serving.element));
}

function whyStill(shot) {
  if (shot.last_picture) return "No frames are coming. This was the last.";
  return shot.background ? "No live picture. This is the stored background." : "No picture yet.";
}

function modelWords({ model, version }) {
  if (version) return model === "fused" ? `v${version}, together with the base` : `${model} v${version}`;
  if (model === "none") return "nothing answers yet";
  return model === "scout" ? "the scout, a quick generic detector, serves for now" : "the base serves for now";
}
