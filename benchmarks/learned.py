"""The model card's figures for the bundled model: its scores, and how steady its maps are."""

import io
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

import retina_dask
from benchmarks.harness import data, print_table, quick, scratch, selected
from retina_dask.basics.arrays import Array, Bytes, Mask
from retina_dask.evaluation.summary import Evaluation

_STARE_NORMAL = ("0077", "0081", "0082", "0162", "0163", "0235", "0236", "0239", "0240", "0255")
_DIAGNOSES = {"N": "normal", "D": "diabetic", "A": "macular degeneration", "G": "glaucoma"}
_QUIET = {"workers": 1, "progress": False}


def _row(name: str, scored: Evaluation, keep: Callable[[str], bool] = bool) -> tuple[object, ...]:
    images, kinds = (
        {id_: counts for id_, counts in by_id.items() if keep(id_)}
        for by_id in (scored.image_counts, scored.kind_counts)
    )
    found = Evaluation(images, scored.threshold, kind_counts=kinds).to_dict()
    figures = [found[key] for key in ("auc", "dice", "sensitivity", "specificity")]
    figures += [
        (found["artery_vein"] or {}).get(key) for key in ("accuracy", "artery_dice", "vein_dice")
    ]
    return name, len(images), *("" if figure is None else f"{figure:.4f}" for figure in figures)


def scores() -> None:
    def scored(*dataset: str, labels: Path | None = None) -> Evaluation:
        with scratch() as folder:
            retina_dask.segment(data(*dataset), folder / "s", measures=False, **_QUIET)
            found = retina_dask.evaluate(folder / "s", data(*dataset), **_QUIET)
            if labels:  # RITE redrew DRIVE's vessels, so only the kinds are taken from it.
                kinds = retina_dask.evaluate(folder / "s", labels, **_QUIET).kind_counts
                found = Evaluation(found.image_counts, found.threshold, kind_counts=kinds)
            return found

    def rows() -> Iterator[tuple[object, ...]]:
        for half in ("training",) if quick() else ("training", "test"):
            labels = data("artery-vein", f"drive-{half}.csv")
            yield _row(f"DRIVE, {half} half", scored("DRIVE", half, labels=labels))
        if quick():
            return
        stare = scored("STARE")
        normal = {id_ for id_ in stare.image_counts if any(n in id_ for n in _STARE_NORMAL)}
        yield _row("STARE", stare)
        yield _row("STARE, normal", stare, lambda id_: id_ in normal)
        yield _row("STARE, diseased", stare, lambda id_: id_ not in normal)
        avseg = scored("Fundus-AVSeg", "test.csv")
        yield _row("Fundus-AVSeg, test", avseg)
        for letter, name in _DIAGNOSES.items():
            yield _row(f"Fundus-AVSeg, {name}", avseg, lambda id_, end=letter: id_.endswith(end))
        sizes = {
            i: Image.open(data("Fundus-AVSeg/images", f"{i}.jpg")).size for i in avseg.image_counts
        }
        for size in sorted(set(sizes.values())):
            name = "Fundus-AVSeg, the {} x {} camera".format(*size)
            yield _row(name, avseg, lambda id_, size=size: sizes[id_] == size)

    headings = (
        "AUC",
        "Dice",
        "Sensitivity",
        "Specificity",
        "A/V accuracy",
        "Artery Dice",
        "Vein Dice",
    )
    print_table("Scores of the bundled model", ("Data", "Images", *headings), rows())


def _jpeg(rgb: Bytes) -> Bytes:
    file = io.BytesIO()
    Image.fromarray(rgb).save(file, "JPEG", quality=60)
    return np.array(Image.open(file))


_EDITS: dict[str, Callable[[Array], Array]] = {
    "Mirrored": lambda rgb: rgb[:, ::-1],
    "Grey": lambda rgb: cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY),
    "Green alone, as red-free": lambda rgb: rgb[..., 1],
    "Red channel empty": lambda rgb: rgb * np.uint8([0, 1, 1]),
    "CLAHE": lambda rgb: cv2.merge([cv2.createCLAHE(2.0).apply(c) for c in cv2.split(rgb)]),
    "Graham's local contrast": lambda rgb: cv2.addWeighted(
        rgb, 4, cv2.GaussianBlur(rgb, (0, 0), 10), -4, 128
    ),
    "JPEG quality 60": _jpeg,
}


def steadiness() -> None:
    model = retina_dask.load_model()
    paths = sorted(data("DRIVE/training/images").iterdir())[: 2 if quick() else 20]
    photographs = [np.array(Image.open(path)) for path in paths]
    originals = [model.predict_maps(rgb) for rgb in photographs]

    def rows() -> Iterator[tuple[str, ...]]:
        for name, edit in _EDITS.items():
            turn = np.s_[:, :: -1 if name == "Mirrored" else 1]
            dices, same = [], []
            for rgb, before in zip(photographs, originals, strict=True):
                after = model.predict_maps(edit(rgb))
                mask: Mask = after["mask"][turn]
                both = mask & before["mask"]
                dices.append(2 * both.sum() / (mask.sum() + before["mask"].sum()))
                same.append((after["artery"][turn] == before["artery"])[both].mean())
            yield name, *(f"{x:.3f}" for x in (np.mean(dices), min(dices), np.mean(same)))

    headings = ("Change", "Mean Dice", "Least Dice", "Same kind")
    print_table("Against the unchanged photograph, on DRIVE's training half", headings, rows())


def main() -> None:
    for name in selected(("scores", "steadiness")):
        globals()[name]()
