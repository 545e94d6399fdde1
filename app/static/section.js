// A cross-section on a canvas.

import { COLOURS, fresh, stroke } from "./page.js";

const KEPT_PICTURES = 200;

export class Section {
  zoom = 1;
  brightness = 1;
  turnDeg = 0;
  #pictures = new Map();

  constructor(canvas, path, scan) {
    Object.assign(this, { canvas, path, scan });
  }

  /** A frame's picture. Asking early is what makes the next frame show at once. */
  picture(frame) {
    if (!this.#pictures.has(frame)) {
      const loading = fetch(`api/${this.path}/frames/${frame}`).then(async (response) => {
        if (!response.ok) throw new Error((await response.json()).error);
        return createImageBitmap(await response.blob());
      });
      loading.catch(() => this.#pictures.delete(frame));
      this.#pictures.set(frame, loading);
      if (this.#pictures.size > KEPT_PICTURES) this.#pictures.delete(this.#pictures.keys().next().value);
    }
    return this.#pictures.get(frame);
  }

  /** From source pixels to the canvas. Zooming closes in on `focus`. */
  get #matrix() {
    const { pixel_mm, catheter_px, radius_mm } = this.scan;
    const scale = (this.zoom * Math.min(this.canvas.width, this.canvas.height)) / (2 * radius_mm);
    const [x, y] = catheter_px.map((at, k) => at + ((this.focus ?? catheter_px)[k] - at) * (1 - 1 / this.zoom));
    return new DOMMatrix()
      .translate(this.canvas.width / 2, this.canvas.height / 2)
      .rotate(this.turnDeg)
      .scale(scale * pixel_mm[0], scale * pixel_mm[1])
      .translate(-x, -y);
  }

  pixelAt(event) {
    const at = new DOMPoint(event.offsetX * devicePixelRatio, event.offsetY * devicePixelRatio);
    const { x, y } = at.matrixTransform(this.#matrix.inverse());
    return [x, y];
  }

  draw(picture, { contours = {}, chosen, handle, sketch, cutDeg } = {}) {
    const context = fresh(this.canvas);
    const matrix = this.#matrix;
    const shown = (points) => points.map(([x, y]) => matrix.transformPoint({ x, y })).map(({ x, y }) => [x, y]);
    context.save();
    context.setTransform(matrix);
    if (this.brightness !== 1) context.filter = `brightness(${this.brightness})`;
    context.drawImage(picture, -0.5, -0.5); // A pixel's centre has whole coordinates.
    context.restore();
    if (cutDeg !== undefined) {
      const { pixel_mm, catheter_px, radius_mm } = this.scan;
      const heading = [-Math.sin((cutDeg * Math.PI) / 180), Math.cos((cutDeg * Math.PI) / 180)];
      const along = (share) => catheter_px.map((at, k) => at + (share * radius_mm * heading[k]) / pixel_mm[k]);
      for (const side of [-1, 1]) stroke(context, shown([along(0.88 * side), along(side)]), COLOURS.cursor);
    }
    for (const [border, points] of Object.entries(contours)) {
      if (points) stroke(context, shown(points), COLOURS[border], { close: true, width: border === chosen ? 2 : 1.2 });
    }
    if (sketch) stroke(context, shown(sketch), COLOURS.cursor);
    if (handle) {
      context.beginPath();
      context.arc(...shown([handle])[0], 4 * devicePixelRatio, 0, 7);
      Object.assign(context, { fillStyle: COLOURS.cursor }).fill();
    }
  }
}
