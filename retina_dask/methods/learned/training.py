"""Learning the filters. Only training imports this, and with it PyTorch."""

from collections import Counter
from functools import partial

import numpy as np
import torch
from torch import Tensor

from retina_dask.basics.arrays import Array, Bytes, Mask
from retina_dask.basics.errors import UsageError
from retina_dask.methods.learned.lessons import Lesson, lesson
from retina_dask.methods.learned.loss import gradient
from retina_dask.methods.learned.patches import Patches
from retina_dask.methods.learned.settings import Settings
from retina_dask.methods.network.descent import Descent
from retina_dask.methods.network.unet import Weights
from retina_dask.methods.protocol import Corpus, Journal

_DECAY = 0.05
# Lessons are held in memory, at 9 MB each on the usual grid.
_MOST_LESSONS = 2000


def learn_filters(
    corpus: Corpus, settings: Settings, journal: Journal, start: Weights | None = None
) -> dict[str, Array]:
    """The network's weights after `settings.steps` steps, from `start` or else from nothing."""
    chances = _chances(corpus, settings)
    lessons = corpus.map(partial(lesson, diameter=settings.diameter, thinnest=settings.thinnest))
    patches = Patches(lessons, settings)
    styles = np.zeros((max(corpus.sources.values()) + 1, 3), np.float32)
    weights = {**(start or _first_weights(settings)), "styles": styles}
    descent = Descent(settings.net, weights, settings.steps, settings.rate, _DECAY)
    if state := journal.recall():
        descent.restore(state)

    torch.set_num_threads(1)  # More would change the order of sums, and so the model.
    for step in journal.steps(descent.done, settings.steps, descent.state):
        random = np.random.default_rng([settings.seed, step])
        chosen: list[Lesson] = [
            lessons[n] for n in random.choice(len(lessons), settings.batch, p=chances)
        ]
        planes, truth, fov = map(
            np.stack, zip(*(patches.cut(one, random) for one in chosen), strict=True)
        )
        sources = torch.tensor([one.source for one in chosen])
        style = descent.weights["styles"][sources] * (sources > 0)[:, None]
        descent.step(planes, partial(_loss, truth, fov, style))
    return {
        name: w.astype(np.float16) for name, w in descent.averaged().items() if name != "styles"
    }


def _chances(corpus: Corpus, settings: Settings) -> Array:
    """How likely each example is to give the next patch."""
    sizes = Counter(corpus.sources.values())
    if sizes.total() > _MOST_LESSONS:
        raise UsageError(
            f"{sizes.total():,} images are too many to hold; give {_MOST_LESSONS:,} at most"
        )
    if settings.shares and len(settings.shares) != len(sizes):
        raise UsageError(
            f"`shares` has {len(settings.shares)} numbers for {len(sizes)} data sets; give one each"
        )
    shares = dict(zip(sizes, settings.shares or sizes.values(), strict=True))
    chances = np.array([shares[source] / sizes[source] for source in corpus.sources.values()])
    return chances / chances.sum()


def _first_weights(settings: Settings) -> Weights:
    weights = settings.net.initial(settings.seed)
    weights["head.bias"][:] = np.repeat([-2, -2, 0, -3], 4)  # About how rare each plane is.
    return weights


def _loss(truth: Bytes, fov: Mask, style: Tensor, output: Tensor) -> Tensor:
    """A number with the loss's gradient.

    Observers differ in how wide they draw. So for each data set but the first, the vessel logit
    gets a learned `style`: a gain, some of the centreline's logit, and a shift.
    """
    gain, lean, shift = style.T[..., None, None]
    is_vessel = (torch.arange(output.shape[-1]) < 4).float()
    mix = torch.eye(len(is_vessel)) + gain * is_vessel.diag() + lean * is_vessel.diag().roll(4, 0)
    logits = torch.baddbmm(shift * is_vessel, output.flatten(1, 2), mix)
    slopes = gradient(logits.detach().sigmoid().view(output.shape).numpy(), truth, fov)
    return logits.ravel() @ torch.from_numpy(slopes).ravel()
