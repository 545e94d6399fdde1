"""Finding one frame a heartbeat, from the ECG's R waves or from how much the picture moves."""

from collections.abc import Iterable

import cv2
import numpy as np

SLOWEST_BPM, FASTEST_BPM = 35, 150
_PERIODS_WITHOUT_FPS = (5, 100)
_FEWEST_BEATS = 3
_FAR_BETTER = 0.6
_PHASES, _FINE_PHASES = 24, 96
_RISE, _LEAD = 0.15, 6  # A rise is timed where it is clear, this share of the way up, and began so many phases before.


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
    """The frame that ends each beat's stillest moment, or None if `moved` shows no heartbeat."""
    shortest, longest = (60 * fps / FASTEST_BPM, 60 * fps / SLOWEST_BPM) if fps else _PERIODS_WITHOUT_FPS
    shortest, longest = max(shortest, 4), min(longest, len(moved) / _FEWEST_BEATS)
    if shortest >= longest or np.ptp(moved) < 1e-6:
        return None
    signal = np.log(moved.clip(0) + 0.1 * np.median(moved) + 1e-6)
    period = _period(_standardise(signal, longest), shortest, longest)
    beats, misfit = _beats(signal, period)
    # An irregular rhythm blurs the spectrum, and several beats may then have been taken for one.
    for shorter, its_misfit in (_beats(signal, period / k) for k in (2, 3) if period / k >= shortest):
        if its_misfit < _FAR_BETTER * misfit:
            beats, misfit = shorter, its_misfit
    return beats


def _beats(moved: np.ndarray, period: float) -> tuple[np.ndarray | None, float]:
    """The run of beats of about this length that fits best, and by how much it fails to."""
    # A frame is still if it differs little from the frames on both sides.
    signal = np.convolve(np.pad(_standardise(moved, period), 1, mode="edge"), [0.5, 0.5], "valid")
    signal, lengths = _smooth(signal, period / 32), np.arange(max(int(0.5 * period), 2), int(1.8 * period) + 2)
    depth = -_smooth(signal, period / 16)
    beats = _follow(depth[:, None] - 20 * np.log(lengths / period) ** 2, lengths, period)
    # A beat has two still moments. The shape of a whole beat, stretched to its length, tells them apart.
    stiffness, expected, fits = 2.0, np.full(len(signal), period), np.empty(0)
    for _ in range(3):
        if len(beats) < _FEWEST_BEATS:
            return None, 1
        fits = _fits(signal, _from_end_of_rest(_mean_beat(signal, beats)), lengths)
        surprise = np.minimum(
            stiffness * np.log(lengths / expected[:, None]) ** 2, 0.25 + np.log(lengths / period) ** 2
        )
        beats = _follow((fits - 0.3) * lengths / period - surprise, lengths, period)
        stiffness, expected = _rhythm(beats, len(signal)) if len(beats) > 2 else (stiffness, expected)
    gaps = np.diff(beats)
    if len(beats) < _FEWEST_BEATS or not _is_heartbeat(own := fits[beats[1:], gaps - lengths[0]], gaps, period):
        return None, 1
    # A beat that the recording cuts short still fits fairly well, though its still moment lies outside.
    cut = (gaps[[0, -1]] < 0.85 * np.median(gaps)) & (np.array([beats[0], len(signal) - beats[-1]]) < period / 10)
    return beats[int(cut[0]) : len(beats) - int(cut[1])], float(1 - own.mean())


def _is_heartbeat(fits: np.ndarray, lengths: np.ndarray, period: float) -> bool:
    """Some run of beats can be fitted to anything. A true one fits better than noise does, or keeps time."""
    # Shuffled frames stay under this, which is higher the shorter and the fewer their "beats" are.
    chance = 0.55 + 2.2 / np.sqrt(period) + 0.9 / np.sqrt(len(fits))
    keeps_time = len(fits) >= 15 and np.mean(np.abs(np.diff(lengths)) <= max(1, 0.06 * period)) > 0.85
    return bool(keeps_time or np.arctanh(fits.clip(-0.99, 0.99)).mean() > chance)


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


def _mean_beat(signal: np.ndarray, beats: np.ndarray) -> np.ndarray:
    phases = np.arange(_FINE_PHASES) / _FINE_PHASES
    return np.interp(beats[:-1, None] + phases * np.diff(beats)[:, None], np.arange(len(signal)), signal).mean(0)


def _from_end_of_rest(beat: np.ndarray) -> np.ndarray:
    """The beat at a few phases, from where its deepest valley begins to rise: diastole rests until the R wave."""
    broad = _smooth(np.tile(beat, 3), len(beat) / 16)[len(beat) : -len(beat)]
    beat = np.roll(beat, len(beat) // 8 - int(broad.argmin()))
    lowest = int(beat[: len(beat) // 4].argmin())
    risen = int((beat[lowest:] > beat[lowest] + _RISE * np.ptp(beat)).argmax())
    return np.roll(beat, -(lowest + risen - _LEAD))[:: _FINE_PHASES // _PHASES]


def _fits(signal: np.ndarray, beat: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Frames x lengths: the correlation with `beat` of the stretch of that length that ends at that frame."""
    frames, beat = np.arange(len(signal)), (beat - beat.mean()) / (beat.std() + 1e-9)
    fits = np.empty((len(signal), len(lengths)), np.float32)
    for k, length in enumerate(lengths):
        stretches = np.interp(frames + length * (np.arange(_PHASES)[:, None] / _PHASES - 1), frames, signal)
        fits[:, k] = beat @ stretches / (_PHASES * stretches.std(0) + 1e-9)
    return fits


def _rhythm(beats: np.ndarray, count: int) -> tuple[float, np.ndarray]:
    """How firmly to expect a beat's length, and the length to expect at each frame, which may drift."""
    lengths = np.diff(beats)
    usual = np.median(np.lib.stride_tricks.sliding_window_view(np.pad(lengths, 5, mode="reflect"), 11), axis=1)
    spread = 1.5 * np.median(np.abs(np.log(lengths / usual))) + 0.5 / np.median(lengths)
    return float(0.01 / (spread**2 + 0.03**2)), np.interp(np.arange(count), beats[1:], usual)


def _follow(gain: np.ndarray, lengths: np.ndarray, period: float) -> np.ndarray:
    """The best run of beats from end to end. `gain` is frames x lengths: that of a beat that ends there."""
    count, edge = len(gain), int(1.4 * period)
    best, before = np.full(count + lengths[-1], -np.inf), np.full(count, -1)
    for frame in range(count):
        totals = best[frame - lengths] + gain[frame]  # A negative index finds the padding at the end.
        choice = totals.argmax()
        if frame <= edge and totals[choice] <= 0:
            best[frame] = 0
        else:
            best[frame], before[frame] = totals[choice], frame - lengths[choice]
    beats = [max(count - edge, 0) + int(best[max(count - edge, 0) : count].argmax())]
    while before[beats[-1]] >= 0:
        beats.append(before[beats[-1]])
    return np.array(beats[::-1])
