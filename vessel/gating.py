"""Finding one frame a heartbeat, from the ECG's R waves or from how much the picture moves."""

from collections.abc import Iterable

import cv2
import numpy as np

SLOWEST_BPM, FASTEST_BPM = 35, 150
_PERIODS_WITHOUT_FPS = (5, 100)
_FEWEST_BEATS = 3


def motion(blocks: Iterable[np.ndarray]) -> np.ndarray:
    """One minus the correlation of each frame with the next, over blocks of consecutive masked frames."""
    values, last = [], None
    for block in blocks:
        frames = block.reshape(len(block), -1).astype(np.float32)
        frames -= frames.mean(1, keepdims=True)
        frames /= np.linalg.norm(frames, axis=1, keepdims=True) + 1e-6
        frames = frames if last is None else np.concatenate([last, frames])
        values.append(1 - np.einsum("ij,ij->i", frames[:-1], frames[1:]))
        last = frames[-1:]
    return np.concatenate(values).astype(float)


def frames_at_r_waves(r_waves_s: np.ndarray, times_s: np.ndarray) -> np.ndarray:
    """The frame nearest each R wave that falls within the recording."""
    inside = r_waves_s[(r_waves_s >= times_s[0]) & (r_waves_s <= times_s[-1])]
    return np.unique(np.interp(inside, times_s, np.arange(len(times_s))).round().astype(int))


def stillest_frames(moved: np.ndarray, fps: float | None) -> np.ndarray | None:
    """The frame at the stillest moment of each beat, or None if `moved` shows no heartbeat."""
    shortest, longest = (60 * fps / FASTEST_BPM, 60 * fps / SLOWEST_BPM) if fps else _PERIODS_WITHOUT_FPS
    shortest, longest = max(shortest, 4), min(longest, len(moved) / _FEWEST_BEATS)
    if shortest >= longest or np.ptp(moved) < 1e-6:
        return None
    signal = np.log(moved.clip(0) + 0.1 * np.median(moved) + 1e-6)
    period = _period(_standardise(signal, longest), shortest, longest)
    signal = _standardise(signal, period)
    # A frame is still if it differs little from the frames on both sides.
    by_frame = (np.append(signal[0], signal) + np.append(signal, signal[-1])) / 2
    beats = _follow(-_smooth(by_frame, period / 16), period, stiffness=30)
    for _ in range(2):
        # A beat has two still moments. The shape of a whole beat tells them apart.
        beats = _follow(_likeness(by_frame, beats, period), period, stiffness=8)
    return beats if len(beats) >= _FEWEST_BEATS else None


def _smooth(signal: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(signal[None], (0, 1), sigma, borderType=cv2.BORDER_REFLECT)[0]


def _standardise(signal: np.ndarray, period: float) -> np.ndarray:
    """Remove what changes more slowly than a beat, in level and in strength."""
    wave = signal - _smooth(signal, period)
    return wave / np.sqrt(_smooth(wave**2, 2 * period) + 1e-12)


def _period(signal: np.ndarray, shortest: float, longest: float) -> float:
    """The beat's length in frames. The highest peak is often a harmonic, so harmonics are summed."""
    size = min(len(signal), int(8 * longest))
    starts = np.unique(np.linspace(0, len(signal) - size, 2 * len(signal) // size + 1).astype(int))
    windows = np.stack([signal[start : start + size] for start in starts]) * np.hanning(size)
    spectrum = np.sqrt((np.abs(np.fft.rfft(windows, 8 * size)) ** 2).mean(0))
    frequency = np.fft.rfftfreq(8 * size)
    candidates = np.geomspace(1 / longest, 1 / shortest, 400)

    def height(harmonic: float) -> np.ndarray:
        return np.interp(harmonic * candidates, frequency, spectrum, right=spectrum[-len(spectrum) // 4 :].mean())

    score = sum(0.85**k * (height(k) - height(k - 0.5)) for k in (1, 2, 3))
    return float(1 / candidates[np.argmax(score)])


def _likeness(signal: np.ndarray, beats: np.ndarray, period: float) -> np.ndarray:
    """How closely the stretch around each frame follows the mean beat."""
    reach = max(round(0.5 * period), 2)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(signal, reach), 2 * reach + 1)
    template = windows[beats].mean(0)
    template -= template.mean()
    return windows @ template / (np.linalg.norm(template) * np.sqrt(len(template)) + 1e-12)


def _follow(score: np.ndarray, period: float, stiffness: float) -> np.ndarray:
    """The run of beats, from end to end, with the most score and the least departure from `period`."""
    steps = np.arange(max(int(0.55 * period), 2), int(1.8 * period) + 1)
    cost = stiffness * np.log(steps / period) ** 2
    best, before = np.full(len(score), -np.inf), np.full(len(score), -1)
    for frame in range(len(score)):
        usable = steps[steps <= frame]
        total = best[frame - usable] - cost[: len(usable)]
        if len(usable) and (frame > 1.1 * period or total.max() > 0):
            before[frame], best[frame] = frame - usable[total.argmax()], total.max() + score[frame]
        else:
            best[frame] = score[frame]
    tail = max(len(score) - int(1.1 * period) - 1, 0)
    beats = [tail + int(best[tail:].argmax())]
    while before[beats[-1]] >= 0:
        beats.append(before[beats[-1]])
    return np.array(beats[::-1])
