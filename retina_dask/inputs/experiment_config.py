"""The `[experiment]` table of a pipeline file. Its `kind` says which of these it is."""

from typing import Annotated, Any, Literal, TypeAlias

import msgspec

from retina_dask.basics.options import Option

Dataset: TypeAlias = Annotated[str, Option("labelled photographs", path=True)]
Count: TypeAlias = Annotated[int, msgspec.Meta(ge=1)]
Counts: TypeAlias = Annotated[list[Count], msgspec.Meta(min_length=1)]
# Names stand in tables, so they hold nothing that Markdown or a spreadsheet would act on.
Name: TypeAlias = Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9 ,.()'/_-]*\Z")]
# The database whose published figures are shown, under the name that Staal et al. give it.
Database: TypeAlias = Literal["utrecht", "hoover"]


class Recipe(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """A method, with parameters as `train` takes them."""

    method: str
    parameters: dict[str, Any] = {}


Recipes: TypeAlias = Annotated[dict[Name, Recipe], msgspec.Meta(min_length=1)]


class _Experiment(
    msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True, tag_field="kind"
):
    output: Annotated[str, Option("the folder for tables and plots", path=True)]


class _Splits(_Experiment, frozen=True, kw_only=True):
    """Seeded halves of `dataset`. `normal` lists the healthy eyes by file name, up to its dot."""

    dataset: Dataset
    normal: list[str]
    diameter: Count
    splits: Count = 5
    seed: Annotated[int, msgspec.Meta(ge=0)] = 0


class Sensitivity(_Splits, frozen=True, kw_only=True, tag="sensitivity"):
    """Salem and Nandi's Table 1. `salem` and `niemeijer` hold those methods' parameters."""

    salem: dict[str, Any] = {}
    niemeijer: dict[str, Any] = {}


class ChoiceOfK(_Splits, frozen=True, kw_only=True, tag="choice-of-k"):
    """Salem and Nandi's choice of k, with the exact vote."""

    k: Counts
    salem: dict[str, Any] = {}


class FeatureTime(_Experiment, frozen=True, kw_only=True, tag="feature-time"):
    """Salem and Nandi's Fig. 4: the time for one image with the first `counts` of 31 features."""

    dataset: Dataset
    counts: Counts
    niemeijer: dict[str, Any] = {}


class FeatureSelection(_Experiment, frozen=True, kw_only=True, tag="selection"):
    """Forward selection for a method; for `staal`, the paper's Tables I and II."""

    dataset: Dataset
    method: str = "staal"
    parameters: dict[str, Any] = {}
    paper: Database | None = None


class Comparison(_Experiment, frozen=True, kw_only=True, tag="comparison"):
    """Staal's Table III and ROC plot. Without `test`, each training image is left out in turn."""

    training: Dataset
    test: Annotated[str | None, Option("labelled photographs to score on", path=True)] = None
    methods: Recipes
    paper: Database | None = None


class Alternatives(_Experiment, frozen=True, kw_only=True, tag="alternatives"):
    """Settings of `staal` or `niemeijer`, scored on their training samples, an image left out."""

    dataset: Dataset
    methods: Recipes


Experiment: TypeAlias = (
    Sensitivity | ChoiceOfK | FeatureTime | FeatureSelection | Comparison | Alternatives
)
