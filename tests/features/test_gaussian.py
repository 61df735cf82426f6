import numpy as np
import pytest
from scipy import ndimage

from benchmarks.plain_salem import plain_features
from retina_dask.features.gaussian import derivatives, kernels, radius, smooth
from retina_dask.features.salem import fused_features, image_moments
from retina_dask.features.scale_space import PLANES, scale_planes

ORDERS = ((0, 0), (0, 1), (1, 0), (0, 2), (1, 1), (2, 0))


def noise(shape):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


def plain_derivatives(plane, sigma):
    half = kernels(sigma).astype(float)
    whole = np.hstack([half[:, :0:-1] * [[1], [-1], [1]], half])
    return [
        ndimage.correlate1d(ndimage.correlate1d(plane * 1.0, whole[y], 0), whole[x], 1)
        for y, x in ORDERS
    ]


@pytest.mark.parametrize("shape", [(1, 1), (3, 70), (40, 15), (33, 16), (20, 17), (64, 97)])
@pytest.mark.parametrize("sigma", [0.5, 1.75, 8])
def test_derivatives_match_plain_correlation_up_to_the_borders(shape, sigma):
    plane = noise(shape)
    expected = plain_derivatives(plane, sigma)
    np.testing.assert_allclose(derivatives(plane, sigma), expected, atol=2e-3)
    np.testing.assert_allclose(smooth(plane, sigma), expected[0], atol=2e-3)


@pytest.mark.parametrize("sigma", [0.3, 0.5, 1, 2.5])
def test_derivatives_of_a_quadratic_are_exact_at_any_scale(sigma):
    y, x = np.mgrid[-16:17, -16:17]
    found = derivatives(100 + 2 * x - 3 * y + 0.25 * x**2 + 0.1 * x * y - 0.2 * y**2, sigma)
    inner = np.s_[radius(sigma) : -radius(sigma), radius(sigma) : -radius(sigma)]
    expected = (
        2 + 0.5 * x + 0.1 * y,
        -3 + 0.1 * x - 0.4 * y,
        0.5 + 0 * x,
        0.1 + 0 * x,
        -0.4 + 0 * x,
    )
    for plane, truth in zip(found[1:], expected, strict=True):
        np.testing.assert_allclose(plane[inner], truth[inner], atol=2e-4)


def test_scale_planes_hold_the_hessians_eigenvalues():
    planes = dict(zip(PLANES, scale_planes(noise((20, 30)), [1, 2]), strict=True))
    hessian = np.array([[planes["Lxx"], planes["Lxy"]], [planes["Lxy"], planes["Lyy"]]])
    smaller, larger = np.moveaxis(np.linalg.eigvalsh(np.moveaxis(hessian, (0, 1), (3, 4))), 3, 0)
    np.testing.assert_allclose(planes["lambda_plus"], larger, atol=1e-4)
    np.testing.assert_allclose(planes["lambda_minus"], smaller, atol=1e-4)


@pytest.mark.parametrize("scales", [(2,), (3.5, 0.5, 1.75)])
def test_fused_features_agree_with_the_cube(scales):
    green = noise((50, 75))
    fov = np.random.default_rng(1).random(green.shape) < np.linspace(0, 1.2, 50)[:, None]
    planes = dict(zip(PLANES, scale_planes(green, scales), strict=True))
    ridge = planes["lambda_plus"] * np.reshape(scales, (-1, 1, 1))
    expected = np.stack([green, planes["gradient_magnitude"].max(axis=0), ridge.max(axis=0)])
    np.testing.assert_allclose(fused_features(green, fov, scales), expected[:, fov], atol=1e-3)


def test_fused_features_agree_with_scipy():
    green, scales = noise((60, 60)), (1.75, 2.5, 3.5)
    found = fused_features(green, np.ones(green.shape, bool), scales)
    # SciPy's second derivative does not sum to zero, and so is a little off on a bright image.
    np.testing.assert_allclose(found, plain_features(green, scales).reshape(3, -1), atol=0.1)


def test_a_flat_image_standardises_to_nothing():
    features = fused_features(np.full((40, 40), 200, np.uint8), np.ones((40, 40), bool), (1, 2))
    mean, deviation = image_moments(features)
    np.testing.assert_allclose((features.T - mean) / deviation, 0, atol=0.01)
