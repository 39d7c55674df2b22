// Drawing zones and lines on a camera's live picture.

import { api, repeat } from "./api.js";
import { LiveView } from "./live.js";
import { button, html, muted, notify, onSingleClick, put, row, svg, whenChanged } from "./page.js";

const HINTS = {
  zone: "Click its corners on the ground, where feet or wheels would be.",
  line: "Click its two ends on the ground.",
};

export function areaEditor(path, signal, changed) {
  const view = new LiveView("good"),
    shapes = svg("g", { class: "areas" }),
    controls = row(),
    list = html("div", {});
  const name = html("input", { "aria-label": "Name", placeholder: "Name", maxlength: 64, required: "" });
  let areas = [],
    kind = null,
    points = [];
  view.canvas.append(shapes);

  async function showPicture() {
    await view.show(await api(`${path}/live`));
    drawShapes();
  }

  repeat(signal, 500, showPicture, () => view.markStale());

  view.canvas.addEventListener("click", (event) => {
    const { width, height } = view.canvas.viewBox.baseVal;
    if (!kind || !width) return;
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(view.canvas.getScreenCTM().inverse());
    const point = [x / width, y / height].map((share) => Number(Math.min(Math.max(share, 0), 1).toFixed(4)));
    points = [...(kind === "line" ? points.slice(0, 1) : points), point];
    drawShapes();
  });

  function drawShapes() {
    const { width, height } = view.canvas.viewBox.baseVal,
      letters = (13 * width) / Math.max(view.canvas.clientWidth, 200);
    const placed = (shares) => shares.map(([x, y]) => [x * width, y * height]);
    const outline = (shares, tone) => svg("polygon", { class: `area ${tone}`, points: placed(shares).join(" ") });
    const tag = ({ name, points }) => {
      const [x, y] = placed(points)[0],
        isRight = x > width / 2;
      return svg(
        "text",
        {
          class: "tag fast",
          x,
          y: Math.max(y - letters / 3, letters),
          "font-size": letters,
          "text-anchor": isRight ? "end" : "start",
        },
        name,
      );
    };
    const corners = placed(points).map(([cx, cy]) => svg("circle", { class: "corner", cx, cy, r: letters / 3 }));
    put(
      shapes,
      areas.map((each) => [outline(each.points, "fast"), tag(each)]),
      outline(points, "base"),
      corners,
    );
  }

  async function save(event) {
    event.preventDefault();
    if (points.length < (kind === "line" ? 2 : 3)) return notify(HINTS[kind]);
    await api(`${path}/areas`, { name: name.value, points });
    begin(null);
    await changed();
  }

  function begin(next) {
    [kind, points, name.value] = [next, [], ""];
    view.canvas.classList.toggle("drawing", Boolean(kind));
    const undo = button("Undo", () => {
      points = points.slice(0, -1);
      drawShapes();
    });
    const form = html(
      "form",
      { class: "row", onsubmit: save },
      name,
      html("button", { class: "primary" }, "Save"),
      undo,
      button("Cancel", () => begin(null)),
    );
    put(
      controls,
      kind
        ? [muted(HINTS[kind]), form]
        : [button("Draw a zone", () => begin("zone")), button("Draw a line", () => begin("line"))],
    );
    drawShapes();
  }

  const show = whenChanged((now) => {
    areas = now;
    const remove = (each) =>
      onSingleClick(async () => {
        await api(`${path}/areas`, { name: each.name, points: null });
        await changed();
      });
    const entry = (each) =>
      html(
        "div",
        { class: "entry" },
        row(
          html("b", {}, each.name),
          muted(each.points.length === 2 ? "line" : "zone"),
          each.is_configured
            ? html("span", { class: "muted push" }, "from the configuration")
            : button("Delete", remove(each), {
                class: "push",
                "aria-label": `Delete ${each.name}`,
                "data-key": each.name,
              }),
        ),
      );
    put(list, areas.map(entry));
    drawShapes();
  });

  begin(null);
  return {
    show,
    element: html(
      "section",
      { class: "card", id: "areas" },
      html("h2", {}, "Zones and lines"),
      view.element,
      controls,
      list,
    ),
  };
}
