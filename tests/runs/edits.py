"""A grader's edits."""

import numpy as np
from PIL import Image

import retina_dask as rd


def edited_mask(store, id_, folder):
    """Export every mask to `folder`, and rub out the left half of one."""
    rd.export(store, masks=folder, workers=1, progress=False)
    mask = np.array(Image.open(folder / f"{id_}.png"))
    mask[:, :80] = 0
    Image.fromarray(mask).save(folder / f"{id_}.png")
    return folder
