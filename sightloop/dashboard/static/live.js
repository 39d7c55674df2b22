// A picture with its boxes, and the paths that its tracks have taken.

import { html, jpeg, put, rectangle, svg } from "./page.js";

const TRAIL = 24;

export class LiveView {
  constructor(tone) {
    this.picture = svg("image", { width: "100%", height: "100%", preserveAspectRatio: "none" });
    this.marks = svg("g", { class: tone });
    this.canvas = svg("svg", { role: "img", "aria-label": "The camera's picture" }, this.picture, this.marks);
    this.caption = html("figcaption", { class: "row" });
    this.element = html("figure", { class: "view" }, this.caption, this.canvas);
    this.trails = new Map();
  }

  async show({ served, background }) {
    if (!served && !background) return;
    // Decoded first, so that picture and boxes change together.
    const image = new Image();
    image.src = jpeg(served?.jpeg ?? background);
    await image.decode();
    const width = served?.result.size[0] ?? image.width, height = (width * image.height) / image.width;
    this.canvas.setAttribute("viewBox", `0 0 ${width} ${height}`);
    this.canvas.style.aspectRatio = width / height;
    this.picture.setAttribute("href", image.src);
    const stretch = served ? height / served.result.size[1] : 1;
    this.draw(served?.result.detections ?? [], stretch, (12 * width) / Math.max(this.canvas.clientWidth, 200));
  }

  draw(detections, stretch, letters) {
    const trails = new Map();
    const marks = detections.map((each) => {
      const box = each.box.map((side, at) => (at % 2 ? side * stretch : side));
      const trail = [...(this.trails.get(each.track) ?? []).slice(-TRAIL), [(box[0] + box[2]) / 2, box[3]]];
      if (each.track) trails.set(each.track, trail);
      const text = each.track ? `${each.class} #${each.track % 1000}` : each.class;
      const tag = svg("text", { class: "tag", x: box[0], y: Math.max(box[1] - letters / 3, letters), "font-size": letters }, text);
      return [svg("polyline", { class: "trail", points: trail.join(" ") }), rectangle(box), tag];
    });
    put(this.marks, marks);
    this.trails = trails;
  }
}
