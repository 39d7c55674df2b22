// Which part of a picture its SVG element shows.

const MOST_ZOOM = 16;

export const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

export class Viewport {
  zoom = 1;
  corner = [0, 0];

  constructor(element, size, onChange) {
    Object.assign(this, { element, size, onChange });
    element.style.setProperty("--proportions", size[0] / size[1]);
    element.setAttribute("viewBox", `0 0 ${size.join(" ")}`);
  }

  // Of the picture, for each pixel of the screen.
  get pixel() {
    return 1 / (this.element.getScreenCTM()?.a || 1);
  }

  // Left, top, right and bottom, in the picture's pixels.
  get area() {
    const [left, top] = this.corner;
    return [left, top, left + this.size[0] / this.zoom, top + this.size[1] / this.zoom];
  }

  get centre() {
    const [left, top, right, bottom] = this.area;
    return [(left + right) / 2, (top + bottom) / 2];
  }

  // From a place on the screen to one in the picture.
  pointAt({ clientX, clientY }) {
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(this.element.getScreenCTM().inverse());
    return [x, y];
  }

  // The point `around` stays where it is on the screen.
  zoomBy(factor, around = this.centre) {
    const zoom = clamp(this.zoom * factor, 1, MOST_ZOOM);
    const corner = around.map((place, axis) => place - ((place - this.corner[axis]) * this.zoom) / zoom);
    this.#show(zoom, corner);
  }

  // Moves the picture by so many pixels of the screen.
  panBy(distances) {
    const { pixel } = this;
    this.#show(
      this.zoom,
      this.corner.map((place, axis) => place - distances[axis] * pixel),
    );
  }

  showAll() {
    this.#show(1, [0, 0]);
  }

  #show(zoom, corner) {
    const sides = this.size.map((side) => side / zoom);
    this.zoom = zoom;
    this.corner = corner.map((place, axis) => clamp(place, 0, this.size[axis] - sides[axis]));
    this.element.setAttribute("viewBox", [...this.corner, ...sides].join(" "));
    this.onChange();
  }
}
