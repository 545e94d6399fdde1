// Two visits side by side, as A and B: confirm their match, or set landmarks.

import { $, api, clamp, fixed, inTurn, nearest, say, setCommands, showTemplate } from "./page.js";
import { Section } from "./section.js";
import { LongView } from "./strips.js";

const SIDES = ["A", "B"];

export async function showPair(id) {
  const view = new PairView(`pairs/${id}`, await api(`pairs/${id}`));
  await view.moveBoth(Math.floor(view.state.A.beats.length / 2));
  await view.turn(0);
  return view;
}

class PairView {
  at = { A: 0, B: 0 };
  angleDeg = 0;
  pictures = {};
  undos = [];

  constructor(path, state) {
    showTemplate("pair", state.title);
    Object.assign(this, { path, state, sections: {}, longs: {} });
    for (const side of SIDES) {
      const pick = (frame) => inTurn(() => this[side === "A" ? "moveBoth" : "moveB"](nearest(state[side].beats, frame)));
      this.sections[side] = new Section($(`section-${side}`), `${path}/${side}`, state[side]);
      this.longs[side] = new LongView($(`long-${side}`), state[side].count, pick);
    }
    const signed = (action) => (key) => action(key ? 1 : -1);
    const setting = (name, least) =>
      signed((sign) => {
        for (const section of Object.values(this.sections)) section[name] = clamp(section[name] * 1.25 ** sign, least, 5);
        this.draw();
      });
    setCommands([
      [["ArrowLeft", "ArrowRight"], "Both visits", signed((sign) => this.moveBoth(this.at.A + sign))],
      [["ArrowDown", "ArrowUp"], "B alone", signed((sign) => this.moveB(this.at.B + sign))],
      [["Z", "z"], "Zoom", setting("zoom", 1)],
      [["B", "b"], "Brightness", setting("brightness", 0.4)],
      [["T", "t"], "Turn long views", signed((sign) => this.turn(15 * sign))],
      [["l"], "These two are one place", () => this.setLandmarks([...this.otherLandmarks, SIDES.map((side) => this.frame(side))])],
      [["Backspace"], "Drop A's landmark here", () => this.setLandmarks(this.otherLandmarks)],
      [["u"], "Undo", () => (this.undos.length ? this.settle(this.undos.pop(), "Undone.") : say("There is nothing to undo."))],
      [["a"], "Confirm the match", () => this.settle(null, "Confirmed.")],
      [["Escape"], "Work list", () => void (location.hash = "")],
    ]);
  }

  frame(side) {
    return this.state[side].beats[this.at[side]];
  }

  get otherLandmarks() {
    return this.state.landmarks.filter(([a]) => a !== this.frame("A"));
  }

  moveBoth(beat) {
    const { A, B } = this.state;
    this.at.A = clamp(beat, 0, A.beats.length - 1);
    return this.moveB(nearest(B.place_mm, A.place_mm[this.at.A]));
  }

  async moveB(beat) {
    this.at.B = clamp(beat, 0, this.state.B.beats.length - 1);
    [this.pictures.A, this.pictures.B] = await Promise.all(SIDES.map((side) => this.sections[side].picture(this.frame(side))));
    this.draw();
  }

  async turn(degrees) {
    this.angleDeg += degrees;
    const load = (side) => this.longs[side].load(`${this.path}/${side}`, this.angleDeg - this.state[side].turn_deg[this.at[side]]);
    await Promise.all(SIDES.map(load));
    this.draw();
  }

  async setLandmarks(landmarks) {
    const before = this.state.landmarks;
    await this.settle(landmarks, "Saved.");
    this.undos.push(before);
  }

  async settle(landmarks, done) {
    try {
      this.state = await api(this.path, { seen: this.state.seen, landmarks });
      say(done);
    } catch (error) {
      this.state = await api(this.path);
      throw error;
    } finally {
      await this.turn(0);
    }
  }

  draw() {
    const { state } = this;
    SIDES.forEach((side, k) => {
      this.sections[side].turnDeg = state[side].turn_deg[this.at[side]];
      this.sections[side].draw(this.pictures[side]);
      const context = this.longs[side].draw();
      for (const landmark of state.landmarks) this.longs[side].mark(context, landmark[k], "#8fdc9b");
      this.longs[side].mark(context, this.frame(side));
    });
    const apart = state.B.place_mm[this.at.B] - state.A.place_mm[this.at.A];
    $("frame-A").textContent = `A · frame ${this.frame("A") + 1}`;
    $("frame-B").textContent = `B · frame ${this.frame("B") + 1} · by the match, ${fixed(Math.abs(apart))} mm from A's frame`;
    $("verdict").textContent = [
      state.landmarks.length ? `Landmarks: ${state.landmarks.length}` : `Automatic match, confidence ${fixed(state.confidence, 2)}`,
      state.confirmed_by ? `confirmed by ${state.confirmed_by}` : "not confirmed",
      state.reason,
    ].filter(Boolean).join(" · ");
  }
}
