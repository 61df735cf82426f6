"""An eye's vessels traced and their widths taken: what every table and picture is read from."""

from dataclasses import dataclass, replace

import numpy as np

from retina_dask.basics.arrays import Array
from retina_dask.measures.calibre import fit_calibres
from retina_dask.measures.cuts import Cuts
from retina_dask.measures.equivalents import FEWEST, Equivalent
from retina_dask.measures.eye import KINDS, Eye, Kind
from retina_dask.measures.network import Network, trace_network
from retina_dask.measures.profiles import read_profiles
from retina_dask.measures.ring import trace_ring

# Beyond this blur, in FOV diameters, most vessels are narrower than their own blurred edges.
GREATEST_BLUR = 0.0032
LEAST_IN_VIEW = 0.5


@dataclass(frozen=True)
class Survey:
    """`cuts` have the photograph's widths if `blur`, in FOV diameters, is known; else the mask's.

    They share out the whole length of their segments.
    `kind` is that of each of their points.
    """

    eye: Eye
    network: Network
    cuts: Cuts
    kind: Array
    blur: float | None
    equivalents: dict[Kind, Equivalent]

    @property
    def source(self) -> str:
        return "mask" if self.blur is None else "photograph"

    @property
    def in_focus(self) -> bool:
        return (self.blur or 0) <= GREATEST_BLUR

    def count(self, kind: Kind) -> int:
        """How many vessels were found for an equivalent."""
        return self.equivalents[kind].count if self.equivalents else 0

    def why_no_equivalents(self) -> str | None:
        faults = {
            "no_artery_vein": not self.eye.covers,
            "no_disc": self.eye.disc is None,
            "zone_out_of_view": self.eye.disc is not None
            and self.eye.share_in_view("b") < LEAST_IN_VIEW,
            "out_of_focus": not self.in_focus,
            "too_few_arteries": self.count("artery") < FEWEST,
            "too_few_veins": self.count("vein") < FEWEST,
        }
        return next((fault for fault, found in faults.items() if found), None)


def survey(eye: Eye) -> Survey:
    network = trace_network(eye.mask, eye.fov, eye.pixel)
    ring = trace_ring(eye) if eye.covers and eye.disc is not None else None
    cuts, count = network.cuts, len(network.cuts)
    kind = eye.kind_at(cuts.points)
    every, kinds = cuts, kind.mean(axis=1)
    if ring:
        every += replace(ring.cuts, segment=ring.cuts.segment + len(network.graph.chains))
        kinds = np.concatenate([kinds, ring.kind[ring.cuts.segment]])

    width, error, blur = every.width, np.zeros(len(every)), None
    if eye.photograph and len(every):
        profiles = read_profiles(*eye.photograph, every, (eye.cover > 0) | ~eye.fov, eye.diameter)
        fitted = fit_calibres(profiles, every, kinds, eye.diameter)
        width, error, blur = fitted.width * eye.diameter / 1000, fitted.error, fitted.blur / 1000

    equivalents = {}
    if ring:
        widths = ring.widths(eye, width[count:], error[count:])
        equivalents = {name: Equivalent.of(ring, widths, name) for name in KINDS}
    clear = np.bincount(cuts.segment, cuts.length)[cuts.segment]
    length = cuts.length / clear * network.segments.length[cuts.segment]
    return Survey(
        eye, network, replace(cuts, length=length, width=width[:count]), kind, blur, equivalents
    )
