"""A small archive of drawn photographs, with the awkward rows that real ones have."""

import csv

import cv2
import numpy as np
from PIL import Image

from retina_dask.imaging.simulate import draw_fundus
from retina_dask.verbs.segment import segment

MARKUP = [
    '<b>"a"&/..',
    '"><img src=http://127.0.0.1:9/x onerror=alert(2)>',
    "</style></table><!-- {{ 7 * 7 }} &amp;",
]
SITES = [
    *(f"site {number}" for number in range(1, 13)),
    *(f"The Royal Eye Hospital of the Northern Counties, {'Outpatients' * 6} {w}" for w in "AB"),
    "<script>alert(1)</script>",
]


def write_manifest(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def draw_archive(folder, count):
    """Photographs with labels, the last one blurred; then a missing file and a broken one."""
    folder = folder / "Jane Doe's study"
    folder.mkdir()
    rows = []
    for seed in range(count):
        rgb, label, _ = draw_fundus(seed)
        if 0 < seed == count - 1:
            rgb = cv2.GaussianBlur(rgb, (0, 0), 5)
        Image.fromarray(rgb).save(folder / f"{seed}.jpg", quality=95)
        Image.fromarray(label * np.uint8(255)).save(folder / f"{seed}-label.png")
        name = MARKUP[seed] if seed < 2 else f"{seed:03d}"
        rows.append({"id": name, "path": f"{seed}.jpg", "label": f"{seed}-label.png"})
    (folder / "broken.jpg").write_text("not a picture")
    rows.append({"id": MARKUP[2], "path": "gone.jpg", "label": ""})
    rows.append({"id": "=1+1", "path": "broken.jpg", "label": ""})
    for number, row in enumerate(rows):
        row |= {"site": ["Leeds", MARKUP[0]][number % 2], "<i>arm</i>": "AB"[number < 2]}
        row |= {"person": f"P{max(number, 1)}x", "born": f"1950-03-1{number}", "note": "see Dr Roe"}
    return write_manifest(folder / "cohort.csv", rows)


def segmented(inputs, store, **options):
    segment(inputs, store, workers=1, progress=False, **options)
    return store
