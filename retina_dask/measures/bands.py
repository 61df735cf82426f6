"""Fitting each profile as a dark band, blurred by a Gaussian, on a sloping background.

A thin band's profile cannot tell its width from the blur, so all profiles share the blur: each
Gauss-Newton step eliminates the bands' own parameters, solves for the blur, and substitutes back.
"""

from dataclasses import dataclass

import numpy as np

from retina_dask.basics.arrays import Array, Floats
from retina_dask.compiled.kernel import kernel
from retina_dask.measures.profiles import ACROSS, SAMPLES, Profiles

# A band's own parameters. Its profile is nearly linear in the squared width, however thin it is.
_LEVEL, _SLOPE, _CENTRE, _AREA, _SQUARED_WIDTH, _BLUR, _RESIDUAL = range(7)
_OWN = 5
# The background's unevenness carries over from sample to sample by this much. Taking that out
# makes the fit look at the edges, and little at the vessel's middle or its surroundings.
_CARRY_OVER = 0.9
_NARROWEST = 1.0
_LEAST_BLUR = 0.2
# How far the blur of one cut strays from the smooth pattern, and that pattern from a constant.
_STRAY, _PATTERN = 0.15, 0.1


@dataclass(frozen=True)
class Bands:
    """Each band's squared width with its variance, and its depth times width; the mean blur.

    Noise can make a squared width negative, and is left to do so: then it has no bias.
    """

    squared_width: Array
    variance: Array
    area: Array
    blur: float


def fit_bands(profiles: Profiles, pattern: Array, blur: float, steps: int) -> Bands:
    """Start from `blur`, which may vary as any sum of the columns of `pattern`, (cuts, terms)."""
    count = len(profiles.width)
    own = np.zeros((_OWN, count))
    own[_LEVEL] = level = profiles.brightness[:, [3, 4, -5, -4]].mean(axis=1)
    own[_SQUARED_WIDTH] = np.maximum(profiles.width, 3) ** 2
    depth = np.maximum(level - profiles.brightness[:, SAMPLES // 2], 0.01)
    own[_AREA] = depth * np.sqrt(own[_SQUARED_WIDTH] + 6 * blur**2)
    terms = np.column_stack([np.ones(count), pattern])
    weights, prior = np.zeros(terms.shape[1]), np.full(terms.shape[1], _PATTERN**-2)
    weights[0], prior[0] = blur, 1e-9
    blurs, solved = np.full(count, blur), np.empty((3, 7, count))
    # A thin vessel shows the blur itself; a wide one's edges also show its own shape.
    thinness = 1 / np.maximum(profiles.width, 2)
    thinness /= thinness.mean()

    for step in range(steps):
        _solve(profiles.brightness, profiles.usable, profiles.spacing, own, blurs, solved)
        move, coupling, spread = solved
        if step:  # Until the bands are roughly in place they say nothing of the blur.
            information, pull = coupling[_BLUR], move[_BLUR]
            trust = thinness / (1 + information * (_STRAY * weights[0]) ** 2)
            trust /= 1 + trust / thinness * pull**2 / (4 * information + 1e-9)
            curvature = (terms.T * (trust * information)) @ terms + np.diag(prior)
            change = np.linalg.solve(curvature, terms.T @ (trust * pull) - prior * weights)
            weights += change / max(1, abs(change[0]) / (0.4 * weights[0]))
            weights[0] = max(weights[0], _LEAST_BLUR)
        before, blurs = blurs, np.maximum(terms @ weights, weights[0] / 2)
        aim = own + move[:_OWN] - coupling[:_OWN] * (blurs - before)
        centre, area, squared = own[_CENTRE:]
        own[:_CENTRE] = aim[:_CENTRE]
        own[_CENTRE] = aim[_CENTRE].clip(centre - 1, centre + 1)
        own[_AREA] = aim[_AREA].clip(np.maximum(area / 3, 1e-3), 3 * area)
        own[_SQUARED_WIDTH] = aim[_SQUARED_WIDTH].clip(
            np.maximum(squared / 3, _NARROWEST), 2 * squared + 10
        )
    return Bands(aim[_SQUARED_WIDTH], spread[_SQUARED_WIDTH], own[_AREA], float(weights[0]))


@kernel(inline="always")
def _normal(z: np.float32) -> tuple[np.float32, np.float32]:
    """The normal distribution less a half, and its density (Abramowitz and Stegun, 26.2.19)."""
    f = np.float32
    x = min(abs(z), f(6))
    series = f(0.0000380036) + x * (f(0.0000488906) + x * f(0.0000053830))
    series = f(1) + x * (
        f(0.0498673470) + x * (f(0.0211410061) + x * (f(0.0032776263) + x * series))
    )
    rise = f(4 * 0.0000380036) + x * (f(5 * 0.0000488906) + x * f(6 * 0.0000053830))
    rise = f(0.0498673470) + x * (f(2 * 0.0211410061) + x * (f(3 * 0.0032776263) + x * rise))
    inverse = f(1) / series
    power = inverse * inverse
    power *= power
    power *= power
    power *= power
    return np.copysign(f(0.5) - f(0.5) * power, z), f(8) * power * inverse * rise


@kernel
def _solve(
    brightness: Floats, usable: Floats, spacing: Floats, own: Array, blurs: Array, solved: Array
) -> None:
    """For each cut and parameter: the step at this blur, its change with the blur, its variance.

    In the blur's place stand the cut's pull on the blur, and its information about it.
    """
    f = np.float32
    raw, white = np.zeros((7, SAMPLES + 1), f), np.empty((7, SAMPLES), f)
    both, system = np.zeros(SAMPLES, f), np.empty((7, 7))
    for cut in range(len(spacing)):
        level, slope, centre = f(own[_LEVEL, cut]), f(own[_SLOPE, cut]), f(own[_CENTRE, cut])
        area, width = f(own[_AREA, cut]), f(np.sqrt(own[_SQUARED_WIDTH, cut]))
        sharp, thin, half, step = f(1 / blurs[cut]), f(1) / width, width * f(0.5), spacing[cut]
        edge = area * thin * sharp
        for k in range(SAMPLES):
            x = ACROSS[k] * step
            near, far = (x - centre + half) * sharp, (x - centre - half) * sharp
            (entered, entering), (left, leaving) = _normal(near), _normal(far)
            band = (entered - left) * thin
            raw[_LEVEL, k], raw[_SLOPE, k], raw[_AREA, k] = 1, x, -band
            raw[_CENTRE, k] = edge * (entering - leaving)
            widening = area * band * thin - edge * (entering + leaving) * f(0.5)
            raw[_SQUARED_WIDTH, k] = widening * thin * f(0.5)
            raw[_BLUR, k] = edge * (near * entering - far * leaving)
            raw[_RESIDUAL, k] = brightness[cut, k] - level - slope * x + area * band
        for k in range(SAMPLES - 1):
            both[k] = usable[cut, k] * usable[cut, k + 1]
        for i in range(7):
            for k in range(SAMPLES):
                white[i, k] = both[k] * (raw[i, k + 1] - f(_CARRY_OVER) * raw[i, k])
        for i in range(7):
            for j in range(i, 7):
                total = f(0)
                for k in range(SAMPLES):
                    total += white[i, k] * white[j, k]
                system[i, j] = total
        # Loose priors, to which a cut falls back if it shows only one of its edges.
        noise = system[_RESIDUAL, _RESIDUAL] / max(both.sum() - _OWN, 1) + 1e-7
        system[_CENTRE, _RESIDUAL] -= noise * centre
        system[_CENTRE, _CENTRE] += noise
        system[_SQUARED_WIDTH, _SQUARED_WIDTH] += noise / (3 * width**2 + 30) ** 2
        for i in range(_OWN):
            system[i, i] = 1 / (system[i, i] * 1.001 + noise * 1e-4)
            for j in range(i + 1, _RESIDUAL):
                share = system[i, j] * system[i, i]
                for k in range(j, 7):
                    system[j, k] -= share * system[i, k]
        for i in range(_OWN - 1, -1, -1):
            move, coupling = system[i, _RESIDUAL], system[i, _BLUR]
            for j in range(i + 1, _OWN):
                move -= system[i, j] * solved[0, j, cut]
                coupling -= system[i, j] * solved[1, j, cut]
            solved[0, i, cut], solved[1, i, cut] = move * system[i, i], coupling * system[i, i]
        solved[0, _BLUR, cut] = system[_BLUR, _RESIDUAL] / noise
        solved[1, _BLUR, cut] = max(system[_BLUR, _BLUR], 0) / noise
        solved[2, _SQUARED_WIDTH, cut] = noise * system[_SQUARED_WIDTH, _SQUARED_WIDTH]
