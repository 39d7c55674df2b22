// What a camera is learning from.

import { api, button, html, jpeg, muted, notify, put, rectangle, row, svg } from "./page.js";

const TONES = { detected: "good", missed: "hard", interpolated: "fast" };

export function gallery(camera) {
  const list = html("div", { class: "tracklets" }), path = `cameras/${camera.id}/gallery`;
  let shown = [];

  async function load(older) {
    const page = await api(older ? `${path}?before=${shown.at(-1).batch}` : path);
    shown = older ? [...shown, ...page] : page;
    more.hidden = !page.length;
    put(list, shown.length ? shown.map(tracklet) : muted("Nothing yet. Tracklets appear once objects have passed."));
  }

  function tracklet(each) {
    const article = /^[aeiou]/.test(each.class) ? "an" : "a";
    const correct = async () => {
      await api(path, { batch: each.batch, track: each.track, rejected: !each.rejected });
      each.ruled_out = each.rejected = !each.rejected;
      element.replaceWith(tracklet(each));
      if (each.rejected) notify("What looks like that there is no longer reported, and the next round learns from it.");
    };
    const crops = each.crops.map(({ jpeg: picture, sides: [width, height], origin }) =>
      svg(
        "svg",
        { viewBox: "-0.5 -0.5 1 1", class: TONES[origin] },
        svg("image", { href: jpeg(picture), x: -0.5, y: -0.5, width: 1, height: 1 }),
        rectangle([-width / 2, -height / 2, width / 2, height / 2]),
      ),
    );
    const counts = each.ruled_out ? `not ${article} ${each.class}` : `${each.boxes} boxes, ${each.missed} missed`;
    const action = (each.rejected || !each.ruled_out) && button(each.rejected ? "Undo" : `That isn't ${article} ${each.class}`, correct, { class: "push" });
    const element = html("div", { class: `tracklet ${each.ruled_out ? "ruled-out" : ""}` }, html("div", { class: "crops" }, crops), row(muted(counts), action));
    return element;
  }

  const more = button("Older", () => load(true), { hidden: "" });
  const key = (origin, text) => html("span", { class: TONES[origin] }, `□ ${text} `);
  const element = html(
    "section",
    { class: "card" },
    row(html("h2", {}, "What it is learning from"), button("Newest", () => load(false), { class: "push" })),
    muted(key("detected", "found by the base"), key("missed", "missed by the base: only the tracker found it"), key("interpolated", "filled in between keyframes")),
    list,
    row(more),
  );
  load(false);
  // It doesn't refresh by itself once there is something to see, or a click could land on another tracklet.
  return { element, update: (status) => !shown.length && status.buffer_objects > 0 && load(false) };
}
