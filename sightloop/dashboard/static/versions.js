// The table of a camera's versions, from which any that is stored can be made to serve.

import { button, chip, html, muted, onSingleClick, put, row, versionName, whenChanged } from "./page.js";

const FIRST_ROWS = 5;
const COLUMNS = ["Version", "Trained", "Held-out", "Estimate", "Its test", ""];
const METHODS = {
  specialist: "A very small network for this camera",
  finetune: "The base, trained further on this camera",
  manifold: "A base from labelled stills, adapted to this camera",
};
const DATE = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export class VersionsTable {
  #showsAll = false;
  #detail;

  constructor(steer) {
    this.steer = steer;
    this.element = html("section", { class: "card", id: "versions" });
    this.drawIfChanged = whenChanged((state) => this.#draw(state));
  }

  update(detail) {
    const { accuracy, versions, estimates, controls, status } = (this.#detail = detail);
    const base = { number: 0, stored: true, ap50: accuracy.origin === "estimate" ? null : accuracy.base };
    this.drawIfChanged({
      versions: [...versions, { ...base, reason: "It needs none, and is never overwritten." }],
      estimates,
      answering: status.answering.version,
      chosen: status.answering.wanted,
      isPinned: controls.pinned,
      change: detail.latest_change,
      showsAll: this.#showsAll,
    });
  }

  #draw(state) {
    const { versions, answering, chosen, isPinned, change, showsAll } = state;
    const isInUse = (version) => version.serving || [0, answering, chosen].includes(version.number);
    const shown = versions.filter((version, at) => showsAll || at < FIRST_ROWS || isInUse(version));
    const togglePin = onSingleClick(() => this.steer({ pinned: !isPinned, seen_change: change }));
    const toggleRows = () => {
      this.#showsAll = !showsAll;
      this.update(this.#detail);
    };
    put(
      this.element,
      row(
        html("h2", {}, "Versions"),
        button(isPinned ? "Unpin" : `Pin ${versionName(chosen)}`, togglePin, { class: "push", "data-key": "pin" }),
      ),
      html(
        "table",
        {},
        html(
          "thead",
          {},
          html(
            "tr",
            {},
            COLUMNS.map((name) => html("th", { scope: "col" }, name)),
          ),
        ),
        html(
          "tbody",
          {},
          shown.map((version) => this.#row(version, state)),
        ),
      ),
      (showsAll || shown.length < versions.length) &&
        row(button(showsAll ? "Show fewer" : `Show all ${versions.length}`, toggleRows, { "data-key": "rows" })),
      muted(
        "A new version is tested on video that it hasn't seen, and serves if it passes, unless one is pinned. ",
        "Held-out is its AP50 on your labels, and the estimate that on mined labels in its latest test.",
      ),
    );
  }

  #row(version, state) {
    const { number, method, time, ap50 } = version;
    const estimate = state.estimates[number];
    const kind = html("span", { class: "muted", title: METHODS[method] }, method ?? "generic detector");
    const cell = (column, ...content) => html("td", { "data-column": column }, content);
    return html(
      "tr",
      { "data-version": number },
      html("th", { scope: "row" }, number ? `v${number}` : "base", " ", kind),
      cell("Trained", time ? DATE.format(1000 * time) : "–"),
      cell("Held-out", ap50?.toFixed(1) ?? "–"),
      cell("Estimate", estimate?.own.toFixed(1) ?? "–"),
      html("td", { class: "reason", title: version.verdict }, version.reason),
      html("td", { class: "action", tabindex: -1, "data-key": `version ${number}` }, this.#action(version, state)),
    );
  }

  #action({ number, stored, damaged }, { answering, chosen, isPinned, change }) {
    const pinned = isPinned && number === chosen ? ", pinned" : "";
    if (number === answering && number === chosen) return chip(`serving${pinned}`, "good");
    if (damaged) return chip(`damaged${pinned}`, "bad");
    if (number === chosen) return chip(`chosen${pinned}`, "base");
    if (!stored) return chip("deleted");
    const serve = onSingleClick(() => this.steer({ version: number, seen_change: change }));
    return [
      number === answering && chip("standing in", "base"),
      button(number < chosen ? "Roll back to this" : "Serve this", serve, { "data-key": `version ${number}` }),
    ];
  }
}
