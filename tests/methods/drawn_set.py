"""A small labelled data set of drawn eyes, on which the papers' methods train in a moment."""

import numpy as np
from PIL import Image

from retina_dask.imaging.simulate import draw_fundus

SIZE, DIAMETER = 136, 128


def write_drawn_set(folder, seeds):
    """The manifest. Its second observer misses the vessels in the top half."""
    folder.mkdir(parents=True, exist_ok=True)
    lines = ["path,label,second_label,fov"]
    for seed in seeds:
        # Part of a larger eye, so that vessels are as wide as in a real photograph.
        rgb, label, _ = (array[132:268, 132:268] for array in draw_fundus(seed, 400))
        fov = draw_fundus(seed, SIZE)[2]
        second = label & (np.arange(SIZE) >= SIZE // 2)[:, None]
        names = [f"eye{seed}{part}.png" for part in ("", "-label", "-second", "-fov")]
        for name, array in zip(names, (rgb * fov[..., None], label, second, fov), strict=True):
            Image.fromarray(array).save(folder / name)
        lines.append(",".join(names))
    (folder / "eyes.csv").write_text("\n".join(lines))
    return folder / "eyes.csv"


def read_drawn(manifest, seed):
    """The photograph, label and field of view of one eye."""
    files = (manifest.parent / f"eye{seed}{part}.png" for part in ("", "-label", "-fov"))
    return tuple(np.array(Image.open(file)) for file in files)
