// The long view and the area curves. Both span the source's frames from left to right.

import { COLOURS, api, fresh, stroke } from "./page.js";

export class Strip {
  constructor(canvas, count, onPick) {
    Object.assign(this, { canvas, count });
    const pick = (event) => event.buttons && onPick((event.offsetX / canvas.clientWidth) * (count - 1));
    canvas.onpointerdown = canvas.onpointermove = pick;
  }

  x(frame) {
    return (frame / Math.max(this.count - 1, 1)) * this.canvas.width;
  }

  mark(context, frame, colour = COLOURS.cursor) {
    stroke(context, [0, this.canvas.height].map((y) => [this.x(frame), y]), colour, { width: 1 });
  }

  shade(context, from, to, colour) {
    Object.assign(context, { fillStyle: colour }).fillRect(this.x(from), 0, this.x(to) - this.x(from), this.canvas.height);
  }
}

export class LongView extends Strip {
  async load(path, angleDeg) {
    const { picture, borders } = await api(`${path}/long-view/${Math.round(angleDeg)}`);
    const image = Object.assign(new Image(), { src: picture });
    await image.decode();
    Object.assign(this, { image, borders });
  }

  draw(radiusMm, showBorders) {
    const context = fresh(this.canvas);
    const { width, height } = this.canvas;
    if (this.image) context.drawImage(this.image, 0, 0, width, height);
    for (const [border, cuts] of Object.entries((showBorders && this.borders) || {})) {
      for (const side of [0, 1]) {
        const points = cuts.map(([frame, mm]) => mm && [this.x(frame), ((mm[side] / radiusMm + 1) * height) / 2]);
        stroke(context, points, COLOURS[border], { width: 1 });
      }
    }
    return context;
  }
}

export class Areas extends Strip {
  draw(rows) {
    const context = fresh(this.canvas);
    const counted = rows.filter((row) => row.included);
    const top = 1.15 * (counted.length ? counted : rows).reduce((most, row) => Math.max(most, row.eem ?? 0), 1);
    const y = (area) => (1 - area / top) * this.canvas.height;
    rows.forEach((row, k) => {
      const [from, to] = [rows[k - 1], rows[k + 1]].map((other) => (row.frame + (other ?? row).frame) / 2);
      if (!row.included) this.shade(context, from, to, "#39424f");
    });
    context.font = `${11 * devicePixelRatio}px system-ui`;
    for (let area = 5; area < top; area += 5) {
      stroke(context, [0, this.canvas.width].map((x) => [x, y(area)]), "#252d39", { width: 1 });
      Object.assign(context, { fillStyle: "#9aa5b4" }).fillText(`${area} mm²`, 3, y(area) - 2);
    }
    for (const border of ["lumen", "eem"]) {
      stroke(context, rows.map((row) => row[border] && [this.x(row.frame), y(row[border])]), COLOURS[border]);
    }
    return context;
  }
}
