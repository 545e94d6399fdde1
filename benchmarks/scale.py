"""How time and memory grow with a pullback's length and a cohort's size.

python benchmarks/scale.py [stages] [length] [cohort]
"""

import sys
import tempfile
import time
from pathlib import Path

from common import command, peak_gb, seconds, simulated_file

from ivusflow import flows


def stages(work: Path) -> None:
    source, began = simulated_file(work / "long.dcm", 6000, 512), {}
    print(f"6,000 frames of 512 px need {peak_gb('run', source, '--out', work / 'memory'):.2f} GB over all processes")
    flows.run(simulated_file(work / "short.dcm", 200, 512), work / "warm")
    flows.run(source, work / "timed", progress=lambda _item, stage, _share: began.setdefault(stage, time.monotonic()))
    names, times = [*began], [*began.values(), time.monotonic()]
    whole_s = times[-1] - times[0]
    for name, start, end in zip(names, times, times[1:], strict=False):
        if name not in ("items", "done"):
            print(f"  {name:10}{end - start:6.1f} s {100 * (end - start) / whole_s:4.0f}%")


def length(work: Path) -> None:
    short, long = (
        peak_gb("run", simulated_file(work / f"{count}.dcm", count, 256), "--out", work / str(count))
        for count in (6000, 60_000)
    )
    print(f"60,000 frames of 256 px need {long / short:.2f} times the memory of 6,000 ({long:.2f} GB)")


def cohort(work: Path) -> None:
    times = {}
    for count in (1, 100, 1000):
        for k in range(count):
            simulated_file(work / f"in-{count}" / f"{k}.dcm", 48 + k // 190, 128, fps=12, first=k % 190)
        run = ("run", work / f"in-{count}", "--out", work / f"study-{count}")
        times[count] = seconds(command, *run), seconds(command, *run)
    print(
        f"1,000 small pullbacks take {times[1000][0] / times[100][0]:.1f} times as long as 100 ({times[100][0]:.0f} s)"
    )
    print(
        f"a run with nothing new takes {1000 * (times[1000][1] - times[1][1]) / 999:.1f} ms a pullback beyond start-up"
    )


if __name__ == "__main__":
    parts = {each.__name__: each for each in (stages, length, cohort)}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder))
