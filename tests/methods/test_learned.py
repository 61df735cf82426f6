import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import retina_dask
from retina_dask.basics.errors import UsageError
from retina_dask.imaging.artery_vein import Vessels
from retina_dask.imaging.grid import on_grid
from retina_dask.imaging.simulate import draw_fundus
from retina_dask.methods.learned import loss
from retina_dask.methods.learned.agreement import arteries_and_veins
from retina_dask.methods.learned.contrast import UNIT, as_numbers, contrast
from retina_dask.methods.learned.filters import FLOOR, Filters, peaks_on
from retina_dask.methods.learned.patches import Patches
from retina_dask.methods.network.eight_bit import EightBitSession
from retina_dask.methods.network.session import Session
from retina_dask.methods.network.unet import Level, UNet
from retina_dask.runs import checkpoint
from retina_dask.runs.corpus import open_corpus

QUIET = {"workers": 1, "progress": False}
TINY = {
    "diameter": 128,
    "levels": [{"channels": 16}] * 3,
    "steps": 150,
    "patch": 64,
    "augmentation": 0.1,
    "samples": 5000,
    "k": 20,
    "table_nodes": 12,
}


def dice(one, other):
    return 2 * (one & other).sum() / (one.sum() + other.sum())


def ruled(seed):
    """Straight vessels, of which the arteries are red and the veins dark."""
    random = np.random.default_rng(seed)
    lines = np.zeros((2, 136, 136), np.uint8)
    for n in range(8):
        cv2.line(lines[n % 2], *random.integers(0, 136, (2, 2)).tolist(), 1, 2)
    fov = draw_fundus(seed, 136)[2]
    artery, vein = lines.view(bool) & fov
    rgb = np.where(artery[..., None], (180, 70, 40), (180, 110, 50))
    rgb = np.where(vein[..., None], (110, 60, 40), rgb) + random.normal(0, 2, rgb.shape)
    return (rgb * fov[..., None]).astype(np.uint8), Vessels(artery | vein, artery, vein)


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """Four photographs, of which the first three have their arteries and veins labelled."""
    folder, rows = tmp_path_factory.mktemp("ruled"), []
    for seed in range(4):
        rgb, vessels = ruled(seed)
        role, drawn = ("artery_vein", vessels.picture()) if seed < 3 else ("label", vessels.mask)
        rows.append({"path": str(folder / f"{seed}.png"), role: str(folder / f"{seed}-drawn.png")})
        Image.fromarray(rgb).save(rows[-1]["path"])
        Image.fromarray(drawn).save(rows[-1][role])
    return pd.DataFrame(rows)


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch")


@pytest.fixture(scope="module")
def tiny(mixed, torch):
    return retina_dask.train(mixed, parameters=TINY, **QUIET)


@pytest.fixture(scope="module")
def bundled():
    return retina_dask.load_model()


@pytest.fixture(scope="module")
def photograph(data):
    return np.array(Image.open(data / "DRIVE/training/images/21_training.tif"))


def test_a_mixed_set_teaches_vessels_and_their_kinds(tiny):
    rgb, truth = ruled(9)
    found = tiny.predict_maps(rgb)
    assert dice(found["mask"], truth.mask) > 0.85
    assert dice(found["artery"], truth.artery) > 0.75 < dice(found["vein"], truth.vein)
    assert np.array_equal(found["probability"], tiny.predict(rgb))


def test_a_model_that_saw_no_kinds_claims_none(mixed, torch):
    model = retina_dask.train(mixed[3:], parameters=TINY | {"steps": 2}, **QUIET)
    assert "artery" not in model.planes
    assert "artery" not in model.predict_maps(ruled(9)[0])


def test_training_carries_on_to_the_same_model(mixed, tiny, tmp_path, monkeypatch):
    cut, cuts = Patches.cut, []

    def cut_until_stopped(*arguments):
        cuts.append(None)
        if len(cuts) == 31:
            raise KeyboardInterrupt
        return cut(*arguments)

    monkeypatch.setattr(Patches, "cut", cut_until_stopped)
    with monkeypatch.context() as often, pytest.raises(KeyboardInterrupt):
        often.setattr(checkpoint, "SECONDS_BETWEEN", 0)
        retina_dask.train(mixed, tmp_path / "m", parameters=TINY, **QUIET)
    with pytest.raises(UsageError, match=r"m\.checkpoint is not from a run with these"):
        retina_dask.train(mixed, tmp_path / "m", parameters=TINY, seed=1, **QUIET)
    assert retina_dask.train(mixed, tmp_path / "m", parameters=TINY, **QUIET).digest == tiny.digest
    assert len(cuts) == 3 * TINY["steps"] + 1
    assert [path.name for path in tmp_path.iterdir()] == ["m"]


def test_adapting_follows_the_observer_and_needs_no_pytorch(mixed, tiny, tmp_path, monkeypatch):
    def thinner(seed):
        return cv2.erode(ruled(seed)[1].mask.view(np.uint8), np.ones((3, 3), np.uint8)) > 0

    site = mixed[["path"]][:3].assign(label=[str(tmp_path / f"{n}.png") for n in range(3)])
    for seed, path in enumerate(site["label"]):
        Image.fromarray(thinner(seed)).save(path)
    monkeypatch.setitem(sys.modules, "torch", None)
    adapted = retina_dask.train(site, from_model=tiny, **QUIET)
    before, after = (model.predict_maps(ruled(9)[0]) for model in (tiny, adapted))
    assert dice(after["mask"], thinner(9)) > dice(before["mask"], thinner(9)) + 0.05
    assert after["artery"].any()
    with pytest.raises(UsageError, match=r"install retina-dask\[train\]"):
        retina_dask.train(site, **QUIET)


@pytest.mark.parametrize("role", ["label", "artery_vein"])
def test_blank_labels_are_refused(mixed, tmp_path, role):
    Image.new("L", (136, 136)).save(tmp_path / "blank.png")
    blank = mixed[["path"]][:1].assign(**{role: str(tmp_path / "blank.png")})
    with pytest.raises(UsageError, match=r"blank label: .*blank\.png"):
        retina_dask.train(blank, from_model="learned", **QUIET)


def test_kinds_may_come_in_a_file_beside_the_label(mixed):
    both = mixed[:1].assign(label=mixed["label"][3])
    with open_corpus(both, 128, workers=1) as corpus:
        [example] = corpus.map(lambda example: example)
    assert np.array_equal(example.label, ruled(3)[1].mask)
    assert np.array_equal(example.kinds, ruled(0)[1][1:])


def test_evaluate_scores_kinds_and_names_blank_labels(mixed, tiny, tmp_path):
    retina_dask.segment(mixed[["path"]], tmp_path / "s", model=tiny, measures=False, **QUIET)
    Image.new("L", (136, 136)).save(tmp_path / "blank.png")
    mixed.assign(label=[None] * 3 + [tmp_path / "blank.png"]).to_csv(
        tmp_path / "m.csv", index=False
    )
    scored = retina_dask.evaluate(
        tmp_path / "s", tmp_path / "m.csv", allow_training_images=True, **QUIET
    )
    assert [why[:11] for why in scored.not_scored.values()] == ["blank label"]

    maps, truths = zip(
        *((tiny.predict_maps(rgb), t) for rgb, t in map(ruled, range(3))), strict=True
    )
    fov = np.array([found["fov"] for found in maps])
    mask, artery, vein = (np.array([m[name] for m in maps])[fov] for name in Vessels._fields)
    _, is_artery, is_vein = (np.array(plane)[fov] for plane in zip(*truths, strict=True))
    right = ((artery == is_artery) & (vein == is_vein))[mask & (is_artery != is_vein)]
    expected = {"images": 3, "accuracy": right.mean()}
    expected |= {"artery_dice": dice(artery, is_artery), "vein_dice": dice(vein, is_vein)}
    assert scored.to_dict()["artery_vein"] == pytest.approx(expected, abs=2e-3)
    assert f"artery Dice {scored.artery_vein['artery_dice']:.4f}" in str(scored)


def test_the_gradient_is_that_of_the_loss(torch):
    random = np.random.default_rng(0)
    truth, fov = random.integers(0, 256, (2, 6, 8, 4), np.uint8), random.random((2, 6, 8)) < 0.8
    output = torch.tensor(random.normal(size=(2, 3, 4, 16)), requires_grad=True)
    planes = torch.pixel_shuffle(output.permute(0, 3, 1, 2), 2).permute(1, 0, 2, 3)
    vessel, centre, kind, crossing = planes[:, fov]
    is_vessel, is_centre, artery, vein = torch.tensor(truth[fov].T / 255)
    entropy = torch.nn.functional.binary_cross_entropy_with_logits
    overlap = (2 * vessel.sigmoid() @ is_vessel + 1) / ((vessel.sigmoid() + is_vessel).sum() + 1)
    both, either = artery.minimum(vein), artery.maximum(vein)
    parts = (
        1 - overlap,
        entropy(centre, is_centre, reduction="sum") / (fov.sum() + 1),
        entropy(kind, (artery > vein).double(), either - both, reduction="sum"),
        entropy(crossing, both / either, either, reduction="sum"),
    )
    weights = np.array(loss.WEIGHTS) / [1, 1, *[loss.USUAL_SHARE * fov.size] * 2]
    total = entropy(vessel, is_vessel, reduction="sum") / (fov.sum() + 1)
    (total + sum(weight * part for weight, part in zip(weights, parts, strict=True))).backward()
    slopes = loss.gradient(output.detach().sigmoid().float().numpy(), truth, fov)
    np.testing.assert_allclose(slopes, output.grad, atol=1e-6)


def test_onnx_runtime_gives_the_logits_that_pytorch_trained(torch, bundled):
    from retina_dask.methods.network.descent import _Torch

    net = bundled.settings.net
    weights = net.checked(bundled.fitted.arrays, peaks=True)
    image = on_grid(draw_fundus(0, 140)[0], 140).image
    image.fov[[0, -1]] = image.fov[:, [0, -1]] = True  # So that nothing is cropped.
    tensors = _Torch({name: torch.tensor(weight) for name, weight in weights.items()})
    seen = as_numbers(contrast(image.rgb, image.fov)).transpose(2, 0, 1)
    output, pyramid = net.wire(tensors, torch.tensor(seen)[None])
    np.testing.assert_allclose(Session(net, weights)(seen), output[0], atol=1e-3)

    planes = torch.pixel_shuffle(output, 2).numpy().reshape(4, -1)
    first = peaks_on(net, weights, image)["down0.0"]
    np.testing.assert_allclose(first, pyramid[0].amax(dim=(0, 2, 3)), atol=1e-3)
    response = Filters(net, weights)(image)
    assert np.abs(response.logits - planes[:, response.pixels].clip(-8, 8)).mean() < 0.2
    listed = np.isin(np.arange(planes.shape[1]), response.pixels)
    assert not listed[~image.fov.ravel()].any() and 1000 < listed.sum() < image.fov.sum()
    assert listed[image.fov.ravel() & (planes[0] > FLOOR / 2)].all()
    assert response.logits[0].min() == FLOOR + 1 / 16
    _, summary = EightBitSession(net, weights, UNIT, 1)(contrast(image.rgb, image.fov))
    means = torch.cat([level.mean(dim=(0, 2, 3)) for level in pyramid])
    np.testing.assert_allclose(summary, means, atol=0.03, rtol=0.15)


@pytest.mark.parametrize(("looks", "axes"), [(2, (1,)), (4, (0,)), (4, (1,))])
def test_more_looks_give_a_mirrored_picture_the_mirrored_logits(bundled, looks, axes):
    net = bundled.settings.net
    seen = np.random.default_rng(0).integers(100, 156, (64, 96, 3), np.uint8)

    def logits(count, picture):
        filters = Filters(net, net.checked(bundled.fitted.arrays, peaks=True), count)
        output = filters._look(picture.copy())[0].reshape(32, 48, 4, 2, 2)
        return output.transpose(0, 3, 1, 4, 2).reshape(64, 96, 4)

    for count in (1, looks):
        mirrored = np.flip(logits(count, np.flip(seen, axes)), axes)
        assert np.array_equal(mirrored, logits(count, seen)) == (count > 1)


def test_added_layers_start_as_the_identity():
    net, deeper = (UNet(3, 16, (Level(16), Level(16, n, n), Level(16, n, 0))) for n in (1, 3))
    planes = np.random.default_rng(0).standard_normal((3, 32, 32), np.float32)
    after = Session(deeper, deeper.deepened(net.initial(0)))(planes)
    np.testing.assert_allclose(after, Session(net, net.initial(0))(planes), atol=1e-5)


def test_contrast_is_log_colour_less_its_surroundings():
    rgb, _, fov = draw_fundus(0, 320)
    log, inside = np.log(rgb + 8.0), fov[..., None] * np.ones(3)
    smooth = [cv2.GaussianBlur(x, (0, 0), 20, borderType=0) for x in (log * inside, inside)]
    plain = (log - smooth[0] / np.maximum(smooth[1], 1e-9)) * inside
    plain = (plain / (2 * np.abs(plain[fov, 1]).mean())).clip(-6, 6)
    assert np.abs(as_numbers(contrast(rgb, fov)) - plain).mean() < 0.025


def test_kinds_agree_along_vessels_and_through_a_crossing():
    artery, vein = np.zeros((2, 200, 200), bool)
    artery[98:103, 10:190] = artery[60:100, 40:43] = vein[10:190, 118:123] = True
    kind = np.where(artery, 4.0, -4.0)
    kind[98:103, 70:85] = -3  # A short doubt along the artery,
    kind[60:92, 40:43] = -0.5  # a faint one in its branch,
    kind[98:103, 127:190] = -0.1  # and a fainter one beyond the crossing.
    crossing = np.where(artery & vein, 3.0, -6.0)
    pixels = np.flatnonzero(artery | vein)
    logits = (plane.ravel()[pixels].astype(np.float32) for plane in (kind, crossing))
    assert np.array_equal(arteries_and_veins(artery | vein, pixels, *logits), [artery, vein])


@pytest.mark.parametrize("share", [0, 0.05, 0.5, 0.9, 1])
def test_kinds_cover_any_mask(share):
    random = np.random.default_rng(0)
    mask, pixels = np.pad(random.random((60, 60)) < share, 1), np.arange(0, 62 * 62, 2)
    logits = random.normal(0, 2, (2, len(pixels))).astype(np.float32)
    assert np.array_equal(arteries_and_veins(mask, pixels, *logits).any(axis=0), mask)


def test_threads_and_the_exact_vote_agree_with_one_call(bundled, tiny):
    images = [on_grid(draw_fundus(seed)[0], bundled.diameter).image for seed in (0, 1, 0, 1)]
    with ThreadPoolExecutor(2) as pool:
        together = list(pool.map(bundled.predict_planes, images))
    for image, found in zip(images, together, strict=True):
        alone = bundled.predict_planes(image)
        assert all(
            np.array_equal(found.planes[name], alone.planes[name]) for name in bundled.planes
        )
    table, exact = (tiny.predict_maps(ruled(9)[0], exact=exact) for exact in (False, True))
    assert dice(table["mask"], exact["mask"]) > 0.96


def test_the_bundled_model_on_an_unseen_camera(bundled, photograph, data):
    found = bundled.predict_maps(photograph)
    truth = Vessels.of_picture(
        np.array(Image.open(data / "artery-vein/DRIVE/21_training.png").convert("RGB"))
    )
    assert dice(found["mask"], truth.mask) > 0.78
    assert (found["artery"] == truth.artery)[found["mask"] & truth.mask].mean() > 0.9
    mirrored = bundled.predict_maps(photograph[:, ::-1])
    assert dice(found["mask"], mirrored["mask"][:, ::-1]) > 0.92
    for edited in (photograph[..., 1], photograph * np.uint8([0, 1, 1])):
        assert dice(found["mask"], bundled.predict_maps(edited, found["fov"])["mask"]) > 0.9


def test_what_is_no_fundus_is_unfamiliar(bundled, photograph, data):
    scan = np.array(Image.open(next((data / "wild").glob("notfundus*"))).convert("RGB"))
    near, far = (
        bundled.predict_planes(on_grid(rgb, bundled.diameter).image).values["unfamiliarity"]
        for rgb in (photograph, scan)
    )
    assert near < 2 < 3 < far
