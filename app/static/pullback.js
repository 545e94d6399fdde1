// One pullback: look, correct, approve.

import { $, api, clamp, element, fixed, inTurn, nearest, say, setCommands, showTemplate } from "./page.js";
import { Section } from "./section.js";
import { Areas, LongView } from "./strips.js";
import { Tracer } from "./tracing.js";

const LOOP = [-2, -1, 0, 1, 2, 1, 0, -1];

export async function showPullback(id) {
  const view = new PullbackView(`pullbacks/${id}`, await api(`pullbacks/${id}`));
  await view.go(view.queue[0] ?? view.state.frames[0]?.frame ?? 0);
  await view.turn(0);
  return view;
}

class PullbackView {
  angleDeg = 0;
  showContours = true;
  undos = [];
  #contours = new Map();

  constructor(path, state) {
    showTemplate("pullback", state.title);
    const pick = (frame) => inTurn(() => this.go(this.rows[nearest(this.rows.map((row) => row.frame), frame)].frame));
    Object.assign(this, { path, state, section: new Section($("section"), path, state) });
    this.long = new LongView($("long"), state.count, pick);
    this.areas = new Areas($("areas"), state.count, pick);
    const save = (border, points) => this.edit({ type: "draw", frame: this.frame, border, points });
    this.tracer = new Tracer(this.section, save, () => this.drawSection());
    const doubtful = this.rows.filter((row) => row.included && row.uncertainty);
    this.queue = doubtful.sort((a, b) => b.uncertainty - a.uncertainty).map((row) => row.frame);
    this.section.canvas.onwheel = (event) => inTurn(() => this.step(Math.sign(event.deltaY)));
    setCommands(this.commands);
  }

  /** The gated frames, or all that have contours if there are none. */
  get rows() {
    const gated = this.state.frames.filter((row) => row.gated);
    return gated.length ? gated : this.state.frames;
  }

  get commands() {
    const signed = (action) => (key) => action(key ? 1 : -1);
    const setting = (name, most) => signed((sign) => this.set(this.section, name, clamp(this.section[name] * 1.25 ** sign, name === "zoom" ? 1 : 0.4, most)));
    const mark = (name) => this.edit({ type: "mark", frame: this.frame, mark: name });
    return [
      [["p", "n"], "Most uncertain", signed((sign) => this.stepQueue(sign))],
      [["ArrowLeft", "ArrowRight"], "Beat", signed((sign) => this.step(sign))],
      [["PageUp", "PageDown"], "Ten beats", signed((sign) => this.step(10 * sign))],
      [[",", "."], "Frame", signed((sign) => this.go(clamp(this.frame + sign, 0, this.state.count - 1)))],
      [[" "], "Loop", () => this.toggleLoop()],
      [["c"], "Contours", () => this.set(this, "showContours", !this.showContours)],
      [["Z", "z"], "Zoom", setting("zoom", 6)],
      [["B", "b"], "Brightness", setting("brightness", 4)],
      [["T", "t"], "Turn long view", signed((sign) => this.turn(15 * sign))],
      ...this.tracer.commands,
      [["g"], "Gate here", () => this.moveBeat()],
      [["i"], "Start a range", () => this.set(this, "rangeFrom", this.rangeFrom === this.frame ? undefined : this.frame)],
      [["x"], "Leave out", () => this.editRange((first, last) => ({ type: "range", range: { first, last, included: false } }))],
      [["r"], "Restore", () => this.editRange((first, last) => ({ type: "range", range: { first, last, included: true } }))],
      [["s"], "Set segment", () => this.editRange((first, last) => ({ type: "segment", segment: first < last ? [first, last] : null }))],
      [["m"], "Mark calcium", () => mark("calcium")],
      [["k"], "Mark branch", () => mark("side_branch")],
      [["w"], "Reason", () => $("why").focus()],
      [["u"], "Undo", () => this.undo()],
      [["a"], "Approve", () => this.approve()],
      [["Escape"], "Work list", () => void (location.hash = "")],
    ];
  }

  contours(frame) {
    if (!this.#contours.has(frame)) this.#contours.set(frame, api(`${this.path}/contours/${frame}`));
    return this.#contours.get(frame);
  }

  async go(frame) {
    const [picture, contours] = await Promise.all([this.section.picture(frame), this.contours(frame)]);
    if (frame !== this.frame && contours.eem) {
      this.section.focus = [0, 1].map((k) => contours.eem.reduce((sum, point) => sum + point[k], 0) / contours.eem.length);
    }
    Object.assign(this, { frame, picture });
    this.tracer.contours = contours;
    this.draw();
    for (const next of [this.neighbour(1), this.neighbour(-1), this.queue[this.queue.indexOf(frame) + 1] ?? frame]) {
      this.section.picture(next);
      this.contours(next).catch(() => this.#contours.delete(next));
    }
  }

  neighbour(steps) {
    const frames = this.rows.map((row) => row.frame);
    const ahead = steps > 0 ? frames.filter((frame) => frame > this.frame) : frames.filter((frame) => frame < this.frame).reverse();
    return ahead[Math.min(Math.abs(steps), ahead.length) - 1] ?? this.frame;
  }

  step(steps) {
    return this.go(this.neighbour(steps));
  }

  stepQueue(sign) {
    this.queueAt = clamp((this.queueAt ?? 0) + sign, 0, this.queue.length - 1);
    return this.go(this.queue[this.queueAt] ?? this.frame);
  }

  set(owner, name, value) {
    owner[name] = value;
    this.draw();
  }

  async turn(degrees) {
    this.angleDeg = (this.angleDeg + degrees + 360) % 360;
    await this.long.load(this.path, this.angleDeg);
    this.draw();
  }

  /** Still tissue stands out from moving blood while the frames around this one play. */
  toggleLoop() {
    if (this.state.gated_source) return say("This pullback came gated, so it has no frames between beats.", true);
    let tick = 0;
    const play = async () => {
      const picture = await this.section.picture(clamp(this.frame + LOOP[tick++ % LOOP.length], 0, this.state.count - 1));
      if (this.loop) this.drawSection(picture);
    };
    this.loop = this.loop ? clearInterval(this.loop) : setInterval(play, 70);
    this.drawSection();
  }

  close() {
    this.loop = clearInterval(this.loop);
  }

  async edit(edit, { undoing = false } = {}) {
    const frame = edit.to ?? edit.frame ?? this.frame;
    try {
      const { undo, state } = await api(`${this.path}/edit`, { edit, why: undoing ? "undo" : $("why").value });
      this.state = state;
      if (!undoing) this.undos.push(undo);
      say(undoing ? "Undone." : "Saved.");
    } finally {
      // Whether it was saved or not, show what the server holds.
      this.#contours.clear();
      await this.go(frame);
    }
    await this.turn(0);
  }

  async undo() {
    if (!this.undos.length) return say("There is nothing to undo.");
    await this.edit(this.undos.at(-1), { undoing: true });
    this.undos.pop();
  }

  /** The range runs from where it was started to this frame, or is this frame alone. */
  editRange(make) {
    const ends = [this.rangeFrom ?? this.frame, this.frame];
    this.rangeFrom = undefined;
    return this.edit(make(Math.min(...ends), Math.max(...ends)));
  }

  moveBeat() {
    const beats = this.rows.map((row) => row.frame);
    return this.edit({ type: "move", frame: beats[nearest(beats, this.frame)], to: this.frame });
  }

  async approve() {
    try {
      this.state = await api(`${this.path}/approve`, { seen: this.state.seen });
      say("Approved.");
    } catch (error) {
      this.state = await api(this.path);
      this.#contours.clear();
      throw error;
    } finally {
      await this.go(this.frame);
    }
  }

  drawSection(picture = this.picture) {
    const { contours, chosen, handle, sketch } = this.tracer;
    this.section.draw(picture, { cutDeg: this.angleDeg, ...(this.showContours && { contours, chosen, handle, sketch }) });
  }

  draw() {
    const { state, frame } = this;
    this.drawSection();
    for (const [strip, context] of [
      [this.long, this.long.draw(state.radius_mm, this.showContours)],
      [this.areas, this.areas.draw(this.rows)],
    ]) {
      if (this.rangeFrom !== undefined) strip.shade(context, this.rangeFrom, frame, "#ffd47944");
      strip.mark(context, frame);
    }
    const figure = (name, value) => element("span", {}, element("b", {}, value), name);
    $("figures").replaceChildren(
      figure("PAV (%)", fixed(state.pav_pct, 2)),
      figure("TAV (mm³)", fixed(state.tav_mm3)),
      figure("MLA (mm²)", fixed(state.mla_mm2, 2)),
      figure("Length (mm)", fixed(state.length_mm)),
      figure(state.of_record ? "Read of record" : "Second read", state.approved ? "Approved" : "Open"),
    );
    const row = state.frames.find((each) => each.frame === frame);
    const facts = row && [
      `${fixed(row.position_mm)} mm`,
      `lumen ${fixed(row.lumen, 2)} mm², EEM ${fixed(row.eem, 2)} mm²`,
      `drawn by ${row.drawn_by}`,
      row.uncertainty && `± ${fixed(row.uncertainty, 2)} mm`,
      !row.gated && "not gated",
      !row.included && "LEFT OUT",
      ...row.flags,
      ...(state.marks[frame] ?? []).map((name) => `marked ${name}`),
    ];
    $("frame").textContent = [`Frame ${frame + 1}`, ...(facts ?? [])].filter(Boolean).join(" · ").replaceAll("_", " ");
    const rank = this.queue.indexOf(frame) + 1;
    const place = rank && `Number ${rank} of ${this.queue.length} by uncertainty.`;
    $("queue").textContent = [place, state.reason, "Drag a border to move it, or Shift-drag to redraw part of it."].filter(Boolean).join(" ");
  }
}
