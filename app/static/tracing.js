// Correcting the borders of one frame, with the pointer or the keys.

import { Outline } from "./outline.js";
import { inTurn } from "./page.js";

const NUDGE_MM = 0.04;
const GRAB_MM = 0.6;

export class Tracer {
  contours = {};
  chosen = "lumen";
  angle = 0;
  reach = 0.3;

  /** `save(border, points)` stores a border, and `redraw()` shows it meanwhile. */
  constructor(section, save, redraw) {
    Object.assign(this, { section, save, redraw });
    section.canvas.onpointerdown = (event) => this.#grab(event);
  }

  get handle() {
    return this.byKeys && this.contours[this.chosen] && this.#outline().at(this.angle);
  }

  get commands() {
    const by = (action) => (key) => {
      this.byKeys = true;
      return action(key ? 1 : -1) ?? this.redraw();
    };
    const push = (sign, reach) => this.save(this.chosen, this.#outline().pushed(this.angle, sign * this.#px(NUDGE_MM), reach).points);
    return [
      [["l", "e"], "Lumen, EEM", by((sign) => void (this.chosen = sign < 0 ? "lumen" : "eem"))],
      [["[", "]"], "Handle", by((sign) => void (this.angle += (sign * Math.PI) / 16))],
      [["-", "="], "Push in, out", by((sign) => push(sign, this.reach))],
      [["_", "+"], "Shrink, grow", by((sign) => push(sign, Infinity))],
      [["{", "}"], "Reach", by((sign) => void (this.reach *= 1.4 ** sign))],
      [["Backspace"], "Model's border", () => this.save(this.chosen, null)],
    ];
  }

  #px(mm) {
    return mm / this.section.scan.pixel_mm[0];
  }

  #outline(border = this.chosen) {
    const points = this.contours[border];
    return points ? Outline.of(points) : Outline.circle(this.section.scan.catheter_px, this.#px(border === "eem" ? 2 : 1));
  }

  /** A drag pulls the nearest border. With Shift it redraws the arc that it sweeps. */
  #grab(down) {
    const { canvas } = this.section;
    const start = this.section.pixelAt(down);
    const away = (border) => (this.contours[border] ? Math.abs(this.#outline(border).locate(start)[1]) : Infinity);
    const closest = away("lumen") <= away("eem") ? "lumen" : "eem";
    if (down.button || (away(closest) > this.#px(GRAB_MM) && !down.shiftKey)) return;
    if (this.contours[this.chosen] && away(closest) <= this.#px(GRAB_MM)) this.chosen = closest;
    const [border, outline] = [this.chosen, this.#outline()];
    let changed;
    this.sketch = down.shiftKey ? [start] : undefined;
    canvas.setPointerCapture(down.pointerId);
    canvas.onpointermove = (event) => {
      const at = this.section.pixelAt(event);
      this.sketch?.push(at);
      changed = (this.sketch ? outline.redrawn(this.sketch) : outline.pushed(...outline.locate(at), this.reach)).points;
      this.contours = { ...this.contours, [border]: changed };
      this.redraw();
    };
    canvas.onpointerup = () => {
      canvas.onpointermove = canvas.onpointerup = this.sketch = null;
      inTurn(() => (changed ? this.save(border, changed) : this.redraw()));
    };
  }
}
