// What a camera is learning from, and its owner's corrections to that.

import { api, latestOnly } from "./api.js";
import { button, html, jpeg, muted, notify, onSingleClick, put, rectangle, row, svg, withArticle } from "./page.js";

const TONES = { detected: "good", missed: "hard", interpolated: "fast" };
const LEGEND = {
  detected: "found by the base",
  missed: "missed by the base: only the tracker found it",
  interpolated: "filled in between the base's looks",
};

// New tracklets don't come in by themselves once there are some to see, or a click could land on another one.
export class Gallery {
  #tracklets = [];
  #drawnKey = null;

  // `refresh` has the camera's page ask for its state again.
  constructor(cameraPath, refresh) {
    this.path = `${cameraPath}/gallery`;
    this.refresh = refresh;
    this.list = html("div", { class: "tracklets" });
    this.corrections = html("div", { class: "stack", id: "corrections" });
    this.older = button("Older", () => this.#loadOlder(), { hidden: "" });
    const legend = Object.entries(LEGEND).map(([origin, text]) => html("span", { class: TONES[origin] }, `□ ${text} `));
    const newest = button("Newest", () => this.#load([]), { class: "push" });
    this.element = html(
      "section",
      { class: "card", id: "gallery" },
      row(html("h2", {}, "What it is learning from"), newest),
      muted(legend),
      this.list,
      row(this.older),
      this.corrections,
    );
  }

  // The key changes with every correction and erasure, whoever made it.
  async update({ gallery_key: key, status }) {
    const hasFirstObjects = !this.#tracklets.length && status.buffer_objects > 0;
    if (key === this.#drawnKey && !hasFirstObjects) return;
    await this.#load(this.#tracklets);
    this.#drawnKey = key;
  }

  #fetchPage(before) {
    return api(before ? `${this.path}?before=${before}` : this.path);
  }

  // Those from the same batches as `shown`, or with none the newest.
  #fetchAgain = latestOnly(async (shown) => {
    const tracklets = await this.#fetchPage(shown.length && shown[0].batch + 1);
    while (tracklets.length && tracklets.at(-1).batch > shown.at(-1)?.batch) {
      const page = await this.#fetchPage(tracklets.at(-1).batch);
      if (!page.length) break;
      tracklets.push(...page);
    }
    return { tracklets, corrections: await api(`${this.path}/corrections`) };
  });

  async #load(shown) {
    const answer = await this.#fetchAgain(shown);
    if (!answer) return;
    this.#drawTracklets(answer.tracklets);
    this.#drawCorrections(answer.corrections);
  }

  async #loadOlder() {
    const shown = this.#tracklets;
    const page = await this.#fetchPage(shown.at(-1).batch);
    if (shown !== this.#tracklets) return;
    this.#drawTracklets([...shown, ...page]);
    this.older.hidden = !page.length;
  }

  async #correct({ batch, track }, isRejected) {
    await api(this.path, { batch, track, rejected: isRejected });
    if (isRejected) notify("What looks like that there is no longer reported, and the next round learns from it.");
    await this.refresh();
  }

  #drawTracklets(tracklets) {
    this.#tracklets = tracklets;
    this.older.hidden = !tracklets.length;
    const nothing = muted("Nothing yet. What the base finds appears here once objects have passed.");
    put(this.list, tracklets.length ? tracklets.map((each) => this.#tracklet(each)) : nothing);
  }

  #tracklet(tracklet) {
    const { rejected: isRejected, ruled_out: isRuledOut } = tracklet;
    const thing = withArticle(tracklet.class);
    const correct = onSingleClick(() => this.#correct(tracklet, !isRejected));
    const attributes = { class: "push", "data-key": `tracklet ${tracklet.batch} ${tracklet.track}` };
    return html(
      "div",
      { class: `tracklet ${isRuledOut ? "ruled-out" : ""}` },
      html("div", { class: "crops" }, tracklet.crops.map(crop)),
      row(
        muted(isRuledOut ? `not ${thing}` : `${tracklet.boxes} ${tracklet.boxes === 1 ? "box" : "boxes"}, ${tracklet.missed} missed`),
        (isRejected || !isRuledOut) && button(isRejected ? "Undo" : `That isn't ${thing}`, correct, attributes),
      ),
    );
  }

  #drawCorrections(corrections) {
    const entries = corrections.map((each) => {
      const undo = onSingleClick(() => this.#correct(each, false));
      return html(
        "div",
        { class: "row correction" },
        html("img", { src: jpeg(each.jpeg), alt: "" }),
        html("div", {}, `Not ${withArticle(each.class)}`, muted(placeWords(each.box))),
        button("Undo", undo, { class: "push", "data-key": `correction ${each.batch} ${each.track}` }),
      );
    });
    this.corrections.hidden = !entries.length;
    put(this.corrections, html("h2", {}, "Your corrections"), html("div", { class: "tracklets" }, entries));
  }
}

function crop({ jpeg: picture, sides: [width, height], origin }) {
  return svg(
    "svg",
    { viewBox: "-0.5 -0.5 1 1", class: TONES[origin] },
    svg("image", { href: jpeg(picture), x: -0.5, y: -0.5, width: 1, height: 1 }),
    rectangle([-width / 2, -height / 2, width / 2, height / 2]),
  );
}

// The box is in fractions of the picture.
function placeWords([left, top, right, bottom]) {
  const percent = (start, end) => Math.round(50 * (start + end));
  return `${percent(left, right)}% from the left, ${percent(top, bottom)}% from the top`;
}
