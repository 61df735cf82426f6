"""Arteries and veins: the network's opinion of each pixel, made to agree along each vessel.

The skeleton is cut at its knots (forks and crossings) into strands, and those into stretches of
one opinion. Stretches pull on each other as the spins of an Ising model do, and min-sum belief
propagation finds which of them are overruled.
"""

import numpy as np

from retina_dask.basics.arrays import Array, Floats, Mask
from retina_dask.compiled.kernel import kernel
from retina_dask.measures.skeleton import thin

# Pulls, in logits summed over pixels: along a strand, straight through a knot, and into a branch.
_ALONG, _THROUGH, _BRANCH = 100.0, 10.0, 35.0
# The cosines of the sharpest turns that count as going straight, and as branching.
_STRAIGHT, _FORWARD = 0.85, -0.3
# No pixel's logit counts for more than this.
_SUREST = 6.0
# A knot takes in this many pixels of each strand, and whatever has a crossing's logit above this.
_KNOT_REACH, _KNOTTED = 2, -1.0
# A strand's direction is taken over this many pixels.
_SPAN = 12
_ROUNDS = 8
# A pixel is both artery and vein above this logit of a crossing.
_CROSSING = 1.0


def arteries_and_veins(mask: Mask, pixels: Array, kind: Floats, crossing: Floats) -> Mask:
    """(2, side, side): arteries and veins, which together cover `mask`.

    `kind` and `crossing` are the logits at the flat positions `pixels`. The mask's outermost rows
    and columns must be empty.
    """
    side = len(mask)
    steps = np.array([1, side + 1, side, side - 1, -1, -1 - side, -side, 1 - side])
    skeleton = np.flatnonzero(thin(mask))
    vertex = np.full(mask.size, -1, np.int32)
    vertex[skeleton] = np.arange(len(skeleton))
    near, logits = _graph(skeleton, vertex, steps, pixels, kind, crossing)
    knot, crossed = _knots(near, logits[1])
    points = skeleton % side + 1j * (skeleton // side)
    stretch, opinions, links, ends, headings = _strands(near, knot, logits[0], points)
    links, pulls = _couple(links, ends, headings, crossed)
    beliefs = _beliefs(opinions, links, pulls)
    # A knot goes with its arms if they all agree. The last entries serve the index -1.
    arms = np.bincount(ends[:, 0], minlength=len(crossed) + 1)
    agreed = np.bincount(ends[:, 0], np.sign(beliefs[ends[:, 1]]), len(arms)) / np.maximum(arms, 1)
    verdicts = (
        np.append(np.sign(beliefs), 0).astype(np.int8)[stretch] + agreed.astype(np.int8)[knot]
    )
    verdicts[verdicts * logits[0] > 0] = 0  # Where two vessels touch, the network knows the edge.
    planes = np.zeros((2, side, side), bool)
    planes[1] = mask
    flat = planes.reshape(2, -1)
    _paint(mask.ravel(), pixels, kind, crossing, flat)
    _overrule(mask.ravel(), skeleton, vertex, steps, verdicts, flat)
    return planes


@kernel
def _graph(
    skeleton: Array, vertex: Array, steps: Array, pixels: Array, kind: Floats, crossing: Floats
) -> tuple[Array, Floats]:
    """Each skeleton pixel's neighbours, up to four and then -1, and its two logits."""
    near = np.full((len(skeleton), 5), -1, np.int32)
    logits = np.zeros((2, len(skeleton)), np.float32)
    at = 0
    for v, pixel in enumerate(skeleton):
        count = 0
        for k in range(8):
            # A diagonal counts only where no two straight steps replace it.
            cut = (
                k & 1 and max(vertex[pixel + steps[k - 1]], vertex[pixel + steps[(k + 1) & 7]]) >= 0
            )
            if vertex[pixel + steps[k]] >= 0 and not cut:
                near[v, count] = vertex[pixel + steps[k]]
                count += 1
        while at < len(pixels) and pixels[at] < pixel:
            at += 1
        if at < len(pixels) and pixels[at] == pixel:
            logits[0, v], logits[1, v] = kind[at], crossing[at]
    return near, logits


@kernel
def _knots(near: Array, crossing: Floats) -> tuple[Array, Array]:
    """Each vertex's knot, or -1; and for each knot the chance that it is a crossing."""
    tied = near[:, 2] >= 0
    for _ in range(_KNOT_REACH):
        for v in np.flatnonzero(tied):
            for w in near[v]:
                tied[w if w >= 0 else v] = True
    tied |= crossing > _KNOTTED
    knot, stack = np.full(len(near), -1, np.int32), np.empty(len(near), np.int32)
    crossed = np.zeros(len(near))
    count = 0
    for first in np.flatnonzero(tied):
        if knot[first] >= 0:
            continue
        knot[first], stack[0], waiting, highest = count, first, 1, crossing[first]
        while waiting:
            waiting -= 1
            v = stack[waiting]
            highest = max(highest, crossing[v])
            for w in near[v]:
                if w >= 0 and tied[w] and knot[w] < 0:
                    knot[w], stack[waiting] = count, w
                    waiting += 1
        crossed[count] = 1 / (1 + np.exp(-highest))
        count += 1
    return knot, crossed[:count]


@kernel
def _strands(
    near: Array, knot: Array, kind: Floats, points: Array
) -> tuple[Array, Array, Array, Array, Array]:
    """Each vertex's stretch, or -1; each stretch's opinion; the links along strands; their ends.

    An end is its (knot, stretch), with the direction in which it leaves that knot.
    """
    size = len(near)
    stretch, path = np.full(size, -1, np.int32), np.empty(size, np.int32)
    opinions, links = np.zeros(size), np.empty((size, 2), np.int32)
    ends, headings = np.empty((2 * size, 2), np.int32), np.empty(2 * size, np.complex128)
    stretches = linked = ended = 0
    for first in range(size):
        a, b = near[first, 0], near[first, 1]
        if knot[first] >= 0 or stretch[first] >= 0 or (b >= 0 and knot[a] < 0 and knot[b] < 0):
            continue
        v, length = first, 0
        while v >= 0:
            if not length or (kind[v] > 0) != (kind[path[length - 1]] > 0):
                if length:
                    links[linked, 0], links[linked, 1] = stretches - 1, stretches
                    linked += 1
                stretches += 1
            stretch[v], path[length] = stretches - 1, v
            opinions[stretches - 1] += min(max(kind[v], -_SUREST), _SUREST)
            length += 1
            a, b = near[v, 0], near[v, 1]
            v = a if a >= 0 and knot[a] < 0 and stretch[a] < 0 else b
            v = v if v >= 0 and knot[v] < 0 and stretch[v] < 0 else -1
        reach = min(length - 1, _SPAN)
        for tip, inner in ((0, reach), (length - 1, length - 1 - reach)):
            for w in near[path[tip], :2]:
                if w >= 0 and knot[w] >= 0:
                    way = points[path[inner]] - points[w]
                    ends[ended, 0], ends[ended, 1] = knot[w], stretch[path[tip]]
                    headings[ended] = way / abs(way)
                    ended += 1
            if length == 1:
                break
    return stretch, opinions[:stretches], links[:linked], ends[:ended], headings[:ended]


def _couple(along: Array, ends: Array, headings: Array, crossed: Array) -> tuple[Array, Array]:
    """The links along strands and between the ends that share a knot, and the pull of each."""
    order = np.argsort(ends[:, 0], kind="stable")
    (knots, stretches), headings = ends[order].T, headings[order]
    pairs = [
        np.flatnonzero(knots[gap:] == knots[:-gap]) + np.array([[0], [gap]]) for gap in range(1, 6)
    ]
    one, other = np.hstack(pairs)
    straight = -(headings[one] * headings[other].conj()).real
    chance, arms = crossed[knots[one]], np.bincount(knots)[knots[one]]
    branch = _BRANCH * (1 - chance) ** 4 * ((straight > _FORWARD) & (arms <= 3))
    pull = np.maximum(branch, _THROUGH * (straight > _STRAIGHT))
    links = np.vstack([along, np.column_stack([stretches[one], stretches[other]])])
    return links, np.concatenate([np.full(len(along), _ALONG), pull])


@kernel
def _beliefs(opinions: Array, links: Array, pulls: Array) -> Array:
    """Each stretch's opinion plus what its neighbours tell it, each no more than their pull."""
    beliefs, told = opinions.copy(), np.zeros(links.shape)
    for turn in range(_ROUNDS):
        for n in range(len(links)):
            link = n if turn & 1 else len(links) - 1 - n
            most = pulls[link]
            for end in range(2):
                own = beliefs[links[link, end]] - told[link, 1 - end]
                message = min(max(own, -most), most)
                beliefs[links[link, 1 - end]] += message - told[link, end]
                told[link, end] = message
    return beliefs


@kernel
def _paint(mask: Mask, pixels: Array, kind: Floats, crossing: Floats, planes: Mask) -> None:
    """The network's own answer. A pixel of which it says nothing is left as it is."""
    for n in range(len(pixels)):
        pixel, both = np.uintp(pixels[n]), crossing[n] > _CROSSING
        planes[0, pixel] = mask[pixel] & (both | (kind[n] > 0))
        planes[1, pixel] = mask[pixel] & (both | (kind[n] <= 0))


@kernel
def _overrule(
    mask: Mask, skeleton: Array, vertex: Array, steps: Array, verdicts: Array, planes: Mask
) -> None:
    """A pixel takes the verdict of its nearest vertex: 1 for artery, -1 for vein, or none."""
    queue = np.empty(np.count_nonzero(mask) + 1, np.int32)
    queue[: len(skeleton)] = skeleton
    done, queued = 0, len(skeleton)
    while done < queued:
        pixel = queue[done]
        done += 1
        verdict = verdicts[vertex[pixel]]
        if verdict and planes[0, pixel] != planes[1, pixel]:
            planes[0, pixel], planes[1, pixel] = verdict > 0, verdict < 0
        for k in range(0, 8, 2):
            beside = pixel + steps[k]
            if mask[beside] and vertex[beside] < 0:
                vertex[beside], queue[queued] = vertex[pixel], beside
                queued += 1
