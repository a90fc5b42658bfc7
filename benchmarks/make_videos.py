"""Makes videos with known classes from an .npz file of pictures: python -m benchmarks.make_videos IN.npz OUT

Each pans over one picture for five seconds, of which one, at a random time, shows any other picture.
"""

import sys
from pathlib import Path

import av
import numpy as np
from PIL import Image

_VIDEOS, _SECONDS, _RATE, _SIDE, _PAN = 200, 5, 8, 96, 16


def main(pictures: str, out: str) -> None:
    data, rng = np.load(pictures), np.random.default_rng(0)
    images, classes = data["images"], data["class_names"][data["labels"]]
    for item in rng.permutation(len(images))[:_VIDEOS]:
        own, other = (
            np.asarray(Image.fromarray(image).convert("RGB").resize((_SIDE + _PAN,) * 2))
            for image in (images[item], rng.choice(images))
        )
        path, cut = Path(out, classes[item], f"{item}.mp4"), rng.integers(_SECONDS)
        path.parent.mkdir(parents=True, exist_ok=True)
        with av.open(str(path), "w") as file:
            stream = file.add_stream("h264", _RATE, width=_SIDE, height=_SIDE)
            for frame, shift in enumerate(np.linspace(0, _PAN, _SECONDS * _RATE).astype(int)):
                shown = (other if frame // _RATE == cut else own)[
                    shift : shift + _SIDE, shift : shift + _SIDE
                ]
                file.mux(stream.encode(av.VideoFrame.from_ndarray(shown.copy())))
            file.mux(stream.encode(None))


if __name__ == "__main__":
    main(*sys.argv[1:])
