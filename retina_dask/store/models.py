"""A store keeps the models that made it, so that a rerun need not be told."""

from contextlib import suppress

from retina_dask.basics.errors import UsageError
from retina_dask.basics.files import list_files, read_whole, write_whole
from retina_dask.methods.model import Model
from retina_dask.methods.model_file import load_model, model_bytes
from retina_dask.store.reader import Store
from retina_dask.store.root import TABLE_GROUP

_FOLDER = f"{TABLE_GROUP}/models"


def recall(url: str, method: str, digest: str) -> Model | None:
    """The model with this digest: the bundled one of its method, or else the store's copy."""
    for place in (method, _copy_url(url, digest)):
        with suppress(UsageError):
            if (model := load_model(place)).digest == digest:
                return model
    return None


def landmark_model(store: Store) -> Model:
    """The landmarks model that the store was given, or else the bundled one."""
    digest = store.info.settings.landmarks
    model = recall(store.url, "landmarks", digest) if digest else load_model("landmarks")
    if model is None:
        raise UsageError(f"{store.url} has lost its landmarks model; give one as --landmarks")
    return model


def remember(url: str, model: Model) -> None:
    if recall(url, model.method, model.digest) is None:
        write_whole(_copy_url(url, model.digest), model_bytes(model))


def copy_models(source: str, url: str) -> None:
    for name in list_files(f"{source}/{_FOLDER}"):
        write_whole(f"{url}/{_FOLDER}/{name}", read_whole(f"{source}/{_FOLDER}/{name}"))


def _copy_url(url: str, digest: str) -> str:
    return f"{url}/{_FOLDER}/{digest}.npz"
