"""The 135 shapes of Yin et al. (2020): 3 shapes x 3 deformations x 3 thicknesses x 5 colours."""

import itertools

import numpy as np
from jaxtyping import Shaped, UInt8
from PIL import Image, ImageDraw

_SIDE = 32
_OVERSAMPLING = 8
_CORNERS = {
    "circle": np.stack([np.cos(turn := np.linspace(0, 2 * np.pi, 64, endpoint=False)), np.sin(turn)], axis=1),
    "rectangle": np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]),
    "triangle": np.array([[0, -1], [1, 1], [-1, 1]]),
}
_HALF_SIZES = {"regular": (11, 11), "tall": (6, 13), "wide": (13, 6)}
_LINE_WIDTHS = {"thin": 1, "medium": 2.25, "thick": 3.5}
_COLOURS = ("red", "green", "blue", "orange", "purple")


def draw_shapes() -> tuple[UInt8[np.ndarray, "135 32 32 3"], Shaped[np.ndarray, " 135"]]:
    """The images and their classes, such as 'thin tall circle'. Colour is no part of a class."""
    images, classes = [], []
    for shape, deformation, thickness, colour in itertools.product(
        _CORNERS, _HALF_SIZES, _LINE_WIDTHS, _COLOURS
    ):
        corners = (_CORNERS[shape] * _HALF_SIZES[deformation] + _SIDE / 2) * _OVERSAMPLING
        outline = [(x, y) for x, y in corners.tolist()]
        canvas = Image.new("RGB", (_SIDE * _OVERSAMPLING,) * 2, "white")
        width = round(_LINE_WIDTHS[thickness] * _OVERSAMPLING)
        # Going on past the start rounds the first corner like the others.
        ImageDraw.Draw(canvas).line(outline + outline[:2], colour, width, joint="curve")
        images.append(np.asarray(canvas.reduce(_OVERSAMPLING)))
        classes.append(f"{thickness} {deformation} {shape}")
    return np.stack(images), np.array(classes)
