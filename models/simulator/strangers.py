"""Pictures that are not IVUS, so that a model learns to say so."""

import cv2
import numpy as np


def stranger(rng: np.random.Generator, size_px: int) -> np.ndarray:
    """Noise of some grain over a smooth background, at times crossed by lines and shapes as an angiogram is."""

    def cloud(cells: int) -> np.ndarray:
        return cv2.resize(rng.standard_normal((cells, cells), np.float32), (size_px, size_px))

    image = rng.uniform(20, 200) + rng.uniform(-20, 60) * cloud(int(rng.integers(2, 12)))
    for _ in range(max(rng.integers(-6, 12), 0)):
        path = np.cumsum(rng.normal(0, size_px / 8, (8, 2)), axis=0) + rng.uniform(0, size_px, 2)
        grey, width = rng.uniform(0, 255), int(rng.integers(2, size_px // 16))
        cv2.polylines(image, [path.astype(np.int32)], isClosed=False, color=[grey], thickness=width)
    image += rng.uniform(0, 9) ** 2 * cloud(int(size_px / rng.uniform(1, 2.2) ** 3))
    if rng.random() < 0.6:
        radius = np.hypot(*np.meshgrid(*[np.linspace(-1, 1, size_px)] * 2))
        image[(radius > 1) | (radius < rng.uniform(-0.1, 0.15))] = 0
    return image.clip(0, 255).astype(np.uint8)
