// Changing a contour. It is held as radii on even rays about its own centre, so it can never cross itself.

const RAYS = 128;
const STEP = (2 * Math.PI) / RAYS;
const LEAST_PX = 3;

const between = (a, b) => Math.atan2(Math.sin(b - a), Math.cos(b - a));
const cross = (a, b) => a[0] * b[1] - a[1] * b[0];

export class Outline {
  constructor(centre, radii) {
    Object.assign(this, { centre, radii });
  }

  static of(points) {
    const edges = points.map((point, k) => [point, points[(k + 1) % points.length]]);
    const twiceArea = edges.reduce((sum, [a, b]) => sum + cross(a, b), 0);
    const centre = [0, 1].map((k) => edges.reduce((sum, [a, b]) => sum + (a[k] + b[k]) * cross(a, b), 0) / (3 * twiceArea));
    const about = edges.map((edge) => edge.map(([x, y]) => [x - centre[0], y - centre[1]]));
    const radii = Array.from({ length: RAYS }, (_, ray) => {
      const along = [Math.cos(ray * STEP), Math.sin(ray * STEP)];
      const hits = about.filter(([a, b]) => cross(along, a) > 0 !== cross(along, b) > 0);
      return Math.max(LEAST_PX, ...hits.map(([a, b]) => cross(a, b) / (cross(along, b) - cross(along, a))));
    });
    return new Outline(centre, radii);
  }

  static circle(centre, radius) {
    return new Outline(centre, Array(RAYS).fill(radius));
  }

  get points() {
    return this.radii.map((_, ray) => this.at(ray * STEP));
  }

  at(angle) {
    const radius = this.radii.at(Math.round(angle / STEP) % RAYS);
    return [this.centre[0] + radius * Math.cos(angle), this.centre[1] + radius * Math.sin(angle)];
  }

  /** A point's angle, and how far outside the outline it lies. */
  locate([x, y]) {
    const [dx, dy] = [x - this.centre[0], y - this.centre[1]];
    const angle = Math.atan2(dy, dx);
    return [angle, Math.hypot(dx, dy) - this.radii.at(Math.round(angle / STEP))];
  }

  #moved(byRay) {
    return new Outline(this.centre, this.radii.map((radius, ray) => Math.max(radius + byRay(ray), LEAST_PX)));
  }

  /** Pushed outwards at an angle, and less so to either side. An infinite `reach` moves it all. */
  pushed(angle, distance, reach) {
    return this.#moved((ray) => distance * Math.exp(-0.5 * (between(angle, ray * STEP) / reach) ** 2));
  }

  /** With the arc that a sketch sweeps replaced by it, and joined smoothly to the rest. */
  redrawn(sketch) {
    const moves = new Map();
    for (let k = 1; k < sketch.length; k++) {
      for (let share = 0; share <= 1; share += 1 / 32) {
        const [angle, distance] = this.locate(sketch[k].map((to, axis) => to * share + sketch[k - 1][axis] * (1 - share)));
        moves.set((Math.round(angle / STEP) + RAYS) % RAYS, distance);
      }
    }
    return this.#moved((ray) => {
      for (let away = 0; away < 6; away++) {
        const move = moves.get((ray + away) % RAYS) ?? moves.get((ray - away + RAYS) % RAYS);
        if (move !== undefined) return move * (1 - away / 6);
      }
      return 0;
    });
  }
}
