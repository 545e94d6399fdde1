"""Running a stored model on encoded frames."""

from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file

from ..vessel.contours import centroid
from .card import WEIGHTS, Card
from .polar_net import PolarNet, border_radii
from .views import CONTOUR_POINTS, View
from .voting import THINNEST_WALL_MM, Borders


class Predictor:
    def __init__(self, model: Path, device: torch.device) -> None:
        self.recipe, self.device = Card.read(model).recipe, device
        network = PolarNet(self.recipe)
        network.load_state_dict(load_file(model / WEIGHTS))
        self.network = network.to(device, memory_format=torch.channels_last).eval()  # pyright: ignore[reportCallIssue]

    def views(self, encoded: np.ndarray, catheter_mm: np.ndarray, pixel_mm: np.ndarray) -> Borders:
        """The borders in four views of each frame: about the catheter, then about the lumen found there."""
        plain = self._both_ways(encoded, np.tile(catheter_mm, (len(encoded), 1)), pixel_mm)
        centred = self._both_ways(encoded, centroid(plain[0][:, :, 0]).mean(1), pixel_mm)
        return Borders(*(np.concatenate(pair, axis=1) for pair in zip(plain, centred, strict=True)))

    @torch.inference_mode()
    def _both_ways(self, encoded: np.ndarray, centres_mm: np.ndarray, pixel_mm: np.ndarray) -> list[np.ndarray]:
        """Contours, spreads and findings about one centre a frame, as it is and mirrored."""
        grid, views, images = self.recipe.grid, [], []
        for frame, centre in zip(encoded, centres_mm, strict=True):
            polar = grid.resample(frame, centre, pixel_mm)
            for view in (View(centre), View(centre, mirrored=True)):
                views.append(view)
                images.append(view.orient(polar, axis=0))
        batch = torch.from_numpy(np.stack(images)).to(self.device).permute(0, 3, 1, 2).float()
        output = self.network(batch)
        radii, spreads = (part.cpu().numpy() for part in border_radii(output.borders, grid.step_mm))
        radii[:, 1] = np.maximum(radii[:, 1], radii[:, 0] + THINNEST_WALL_MM)

        def by_point(by_ray: np.ndarray) -> np.ndarray:
            oriented = np.stack([view.orient(values) for view, values in zip(views, by_ray, strict=True)])
            return oriented.repeat(CONTOUR_POINTS // by_ray.shape[-1], axis=-1)

        contours = np.stack([view.contours(each) for view, each in zip(views, radii, strict=True)])
        parts = (contours, by_point(spreads), by_point(output.findings.sigmoid().cpu().numpy()))
        return [part.reshape(len(encoded), 2, *part.shape[1:]) for part in parts]
