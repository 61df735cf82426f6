"""The methods paragraph of a paper, from what a store records of itself."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from retina_dask.basics.versions import __version__
from retina_dask.cohort.provenance import provenance
from retina_dask.cohort.rule import Flow
from retina_dask.cohort.scanning import scan
from retina_dask.cohort.selection import Selection
from retina_dask.store.columns import OK
from retina_dask.store.tables import equal

_REFERENCES = {
    "software": "The retina-dask contributors. retina-dask: blood vessel maps and measurements for "
    "archives of fundus photographs, on Dask [software].",
    "salem": "Salem NM, Nandi AK. Segmentation of retinal blood vessels using scale-space features "
    "and K-nearest neighbour classifier. Proc IEEE ICASSP 2006.",
    "staal": "Staal J, Abramoff MD, Niemeijer M, Viergever MA, van Ginneken B. Ridge-based vessel "
    "segmentation in color images of the retina. IEEE Trans Med Imaging 2004;23(4):501-509.",
    "niemeijer": "Niemeijer M, Staal J, van Ginneken B, Loog M, Abramoff MD. Comparative study of "
    "retinal vessel segmentation methods on a new publicly available database. Proc SPIE "
    "2004;5370:648-656.",
    "knudtson": "Knudtson MD, Lee KE, Hubbard LD, Wong TY, Klein R, Klein BEK. Revised formulas "
    "for summarizing retinal vessel diameters. Curr Eye Res 2003;27(3):143-149.",
    "hart": "Hart WE, Goldbaum M, Cote B, Kube P, Nelson MR. Measurement and classification of "
    "retinal vascular tortuosity. Int J Med Inform 1999;53(2-3):239-252.",
    "grisan": "Grisan E, Foracchia M, Ruggeri A. A novel method for the automatic grading of "
    "retinal vessel tortuosity. IEEE Trans Med Imaging 2008;27(3):310-319.",
}
# Each method's description, and the papers that it follows.
_METHODS = {
    "learned": ("a nearest-neighbour vote on features from a small U-Net", ("salem", "staal")),
    "cascade": ("a cascade of nearest-neighbour votes on scale-space features", ("salem", "staal")),
    "salem": ("a nearest-neighbour vote on three scale-space features", ("salem",)),
    "niemeijer": ("a nearest-neighbour vote on Gaussian derivatives", ("niemeijer",)),
    "staal": ("a nearest-neighbour vote on features of ridges", ("staal",)),
}
_SCALES = {
    "pixel_spacing": "the stated pixel size",
    "disc_to_fovea": "an assumed distance from the disc to the fovea",
    "disc_diameter": "an assumed diameter of the disc",
}
_TALLIED = ("disc_x", "crae", "vessel_density", "quality_grade", "corrected", "reviewed")


@dataclass(frozen=True)
class Paragraph:
    """`text` cites `references` by their numbers, from 1."""

    text: str
    references: tuple[str, ...]
    flow: Flow
    provenance: dict[str, Any]

    def to_dict(self) -> dict[str, Any]:
        described = {"text": self.text, "references": list(self.references)}
        return described | {"counts": self.flow.to_dict(), "provenance": self.provenance}

    def __str__(self) -> str:
        listed = (f"[{number}] {one}" for number, one in enumerate(self.references, 1))
        return "\n".join([self.text, "", *listed])


def paragraph_of(selection: Selection) -> Paragraph:
    """It claims only what some selected row shows to have been done."""
    about, cited = provenance(selection.store, where=selection.where), list[str]()

    def cite(*keys: str) -> str:
        cited.extend(key for key in keys if key not in cited)
        return f"[{', '.join(str(cited.index(key) + 1) for key in keys)}]"

    has, version = _tally(selection), about["versions"].get("retina-dask", __version__)
    software = f"retina-dask {version} {cite('software')}"
    if model := selection.store.info.model:
        method, papers = _METHODS[model.method]
        said = [
            f"Retinal vessels were segmented with {software} by {method} {cite(*papers)} (method "
            f"{model.method}, model {model.digest[:12]}, threshold {model.threshold:.2f}), with "
            f"the field of view scaled to {about['grid_diameter']} pixels."
        ]
    else:
        said = [f"Vessel masks that were made elsewhere were measured with {software}."]
    if model and has["disc_x"]:
        said.append("A second model, of two small networks, found the optic disc and the fovea.")
    if has["vessel_density"]:
        said.append(
            "Vessel density, fractal dimension, calibre and tortuosity "
            f"{cite('hart', 'grisan')} were measured within the field of view."
        )
    if has["crae"]:
        said.append(
            "The central retinal artery and vein equivalents (CRAE, CRVE) and their ratio (AVR) "
            "were computed from up to six of the widest arteries and veins 0.5 to 1 disc diameter "
            f"from the disc's edge {cite('knudtson')}."
        )
    counts = ((text, _counted(has[key], "photograph")) for key, text in _SCALES.items() if has[key])
    if scales := [f"{text} in {count}" for text, count in counts]:
        said.append(f"Micrometres were derived from {_listed(scales)}.")
    said += ["Quality was graded automatically."] * bool(has["quality_grade"])
    if has["reviewed"]:
        said.append(f"{_some(has['reviewed'])} accepted or rejected on review.")
    if has["corrected"]:
        said.append(f"{_some(has['corrected'])} corrected and measured again.")
    text = " ".join([*said, *_counts(selection)])
    return Paragraph(text, tuple(_REFERENCES[key] for key in cited), selection.flow, about)


def _counts(selection: Selection) -> list[str]:
    flow, said = selection.flow, []
    if selection.where is not None:
        said.append(
            f"The archive held {_counted(selection.among, 'photograph')}, of which {flow.found:,} "
            f"met the condition {selection.where}."
        )
    lost = {"could not be processed": flow.failed, "had yet to be processed": flow.pending}
    lost |= {"duplicated another": flow.duplicates, "had too low a quality": flow.rejected}
    causes = _listed([f"{count:,} {cause}" for cause, count in lost.items() if count])
    rest = f"{causes}, leaving {flow.usable:,} usable" if causes else "none was unusable"
    said.append(f"Of {_counted(flow.found, 'photograph')}, {rest}.")
    if not flow.analysed:
        return said
    lost = {"had no participant": flow.unnamed, "showed an eye of unknown side": flow.sideless}
    if causes := _listed([f"{count:,} {cause}" for cause, count in lost.items() if count]):
        said.append(f"Of these, {causes}.")
    visits = f" at {flow.visits:,} visits" * (flow.visits > flow.people)
    return [
        *said,
        f"The analysis used {_counted(flow.analysed, 'photograph')} of {_counted(flow.eyes, 'eye')}"
        f" of {_counted(flow.people, 'participant')}{visits}. Measurements were averaged over "
        "the photographs of each eye at each visit, and then over a participant's eyes.",
    ]


def _tally(selection: Selection) -> Counter[str]:
    """How many selected ok rows have each of `_TALLIED`, and each source of the scale."""
    pick = selection.pick

    def count(block: pa.Table) -> Counter[str]:
        rows = block.filter(pick.has(block) & equal(block["status"], OK))
        given = Counter({name: pc.count(rows[name]).as_py() for name in _TALLIED})
        return given + Counter(rows["scale_source"].drop_null().to_pylist())

    columns = ["row_number", "status", "scale_source", *_TALLIED]
    return sum(scan(selection.store, count, columns), Counter())


def _listed(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _some(count: int) -> str:
    return f"{_counted(count, 'photograph')} {'was' if count == 1 else 'were'}"
