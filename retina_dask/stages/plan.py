"""Which stages a store has, in order."""

from retina_dask.methods.model import Model
from retina_dask.stages.grade import GRADE
from retina_dask.stages.grid import GRID, MASK_GRID, header_stage
from retina_dask.stages.landmarks import GIVEN_LANDMARKS, landmark_stage
from retina_dask.stages.maps import GIVEN_MAPS, cube_stage, vessel_stage
from retina_dask.stages.measures import MEASURES
from retina_dask.stages.quality import QUALITY
from retina_dask.stages.scale import SCALE
from retina_dask.stages.stage import Stage
from retina_dask.store.models import landmark_model
from retina_dask.store.reader import Store


def stages_of(store: Store, model: Model | None) -> list[Stage]:
    """The built-in stages for a store's kind and settings."""
    info = store.info
    if info.kind == "measure":
        stages = [MASK_GRID, GIVEN_MAPS]
    else:
        planes = model.planes if model else info.arrays
        maps = cube_stage() if info.kind == "cube" else vessel_stage(model, planes, info.settings)
        stages = [GRID, header_stage(info.settings), maps, QUALITY]
    if info.settings.measures:
        given = info.kind == "measure"
        stages += [GIVEN_LANDMARKS if given else landmark_stage(landmark_model(store))]
        stages += [MEASURES, SCALE]
    return [*stages, GRADE]
