"""Archives of any length, made of links to a few real photographs, and the verbs to run on them."""

import sys
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from pydicom import Dataset, FileMetaDataset, uid

from benchmarks.harness import COMMAND, Cost, data, link_copies, run
from retina_dask.inputs.listing import list_labelled

SUFFIXES = {"jpeg": ".jpg", "png": ".png", "dicom": ".dcm"}


def originals(dataset: str, count: int) -> pd.DataFrame:
    """The `path`, `label` and `fov` of a data set's first photographs."""
    files = list_labelled(data(dataset)).table.select(["path", "label_path", "fov_path"])
    return files.rename_columns(["path", "label", "fov"]).to_pandas()[:count]


def converted(files: pd.DataFrame, kind: str, folder: Path) -> pd.DataFrame:
    """The same photographs saved as one of `SUFFIXES`, with their labels and no FOV masks."""
    folder.mkdir(parents=True)
    paths = [folder / f"{number}{SUFFIXES[kind]}" for number in range(len(files))]
    for source, path in zip(files["path"], paths, strict=True):
        with Image.open(source) as image:
            if kind == "dicom":
                _save_dicom(np.asarray(image), path)
            else:
                image.save(path, quality=92, compress_level=1)
    return files.assign(path=paths).drop(columns="fov")


def make_archive(files: pd.DataFrame, count: int, folder: Path) -> Path:
    """Fill `folder` with a folder of `count` links for each column, and `manifest.csv`."""
    links = {
        column: sorted(
            link_copies(list(map(Path, files[column])), count, folder / column).iterdir()
        )
        for column in files
    }
    people = {"person": np.arange(count) // 2, "laterality": "L"}
    pd.DataFrame(links | people).rename_axis("id").to_csv(folder / "manifest.csv")
    return folder


@dataclass(frozen=True)
class Call:
    """A verb with its arguments. `{archive}` and `{out}` in them stand for two paths."""

    verb: str
    arguments: tuple[str, ...]
    options: dict[str, str | int | bool] = field(default_factory=dict)

    def run(self, archive: Path, out: Path, python: bool = False, **more: int) -> Cost:
        """Measure the call in a process of its own, through the command or through Python."""

        def fill(value: object) -> object:
            return value.format(archive=archive, out=out) if isinstance(value, str) else value

        arguments = [fill(argument) for argument in self.arguments]
        options = {name: fill(value) for name, value in (self.options | more).items()}
        if python:
            code = f"import retina_dask; retina_dask.{self.verb}(*{arguments!r}, **{options!r})"
            return run(sys.executable, "-c", code)
        for name, value in options.items():
            flag = ("--no-" if value is False else "--") + name.replace("_", "-")
            flag = flag.replace("--from-model", "--from")
            arguments += [flag] if isinstance(value, bool) else [flag, value]
        return run(COMMAND, self.verb, *arguments)


MANIFEST, STORE, OUT = "{archive}/manifest.csv", "{archive}/store", "{out}"


def _save_dicom(rgb: np.ndarray, path: Path) -> None:
    file = Dataset()
    file.file_meta = FileMetaDataset()
    file.SOPClassUID, file.Modality = uid.OphthalmicPhotography8BitImageStorage, "OP"
    file.set_pixel_data(rgb, "RGB", 8)
    file.save_as(path, enforce_file_format=True)
