// A picture with its boxes, and the paths that its tracks have taken.

import { html, jpeg, put, rectangle, svg, tag } from "./page.js";

const TRAIL_POINTS = 24;
const LETTER_PIXELS = 12;

export class LiveView {
  constructor(tone, { hasTags = true } = {}) {
    this.hasTags = hasTags;
    this.trails = new Map();
    this.picture = svg("image", { width: "100%", height: "100%", preserveAspectRatio: "none" });
    this.marks = svg("g", { class: `${tone} live-only` });
    this.canvas = svg("svg", { role: "img", "aria-label": "The camera's picture" }, this.picture, this.marks);
    this.caption = html("figcaption", { class: "row live-only" });
    this.element = html("figure", { class: "view stale" }, this.caption, this.canvas);
  }

  // Takes what the server gives as a camera's live picture.
  async show({ served, last_picture: lastPicture, background }) {
    const content = served?.jpeg ?? lastPicture ?? background;
    if (!served) this.markStale();
    if (!content) return this.picture.removeAttribute("href");

    // Decoded first, so that picture and boxes change together.
    const image = new Image();
    image.src = jpeg(content);
    await image.decode();
    const width = served?.result.size[0] ?? image.width;
    const height = (width * image.height) / image.width;
    this.canvas.setAttribute("viewBox", `0 0 ${width} ${height}`);
    this.canvas.style.aspectRatio = width / height;
    this.picture.setAttribute("href", image.src);
    if (served) this.#draw(served.result, width, height);
  }

  markStale() {
    this.element.classList.add("stale");
    this.trails.clear();
    put(this.marks);
  }

  #draw({ detections, size }, width, height) {
    const stretch = height / size[1];
    const letters = LETTER_PIXELS / (this.canvas.getScreenCTM()?.a || 1);
    const trails = new Map();
    const marks = detections.map((each) => {
      const [left, top, right, bottom] = each.box;
      const box = [left, top * stretch, right, bottom * stretch];
      const earlier = this.trails.get(each.track) ?? [];
      const trail = [...earlier.slice(-TRAIL_POINTS), [(left + right) / 2, box[3]]];
      if (each.track) trails.set(each.track, trail);
      const text = each.track ? `${each.class} #${each.track % 1000}` : each.class;
      return [
        svg("polyline", { class: "trail", points: trail.join(" ") }),
        rectangle(box),
        this.hasTags && tag(text, box, letters, [0, 0, width, height]),
      ];
    });
    this.element.classList.remove("stale");
    this.trails = trails;
    put(this.marks, marks);
  }
}
