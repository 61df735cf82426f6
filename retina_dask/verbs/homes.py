"""Where each public name lives. Nothing is imported until it is used, so that start-up is quick."""

import importlib
from typing import Any

HOMES = {
    "segment": "verbs.segment",
    "measure": "verbs.segment",
    "train": "verbs.train",
    "evaluate": "runs.evaluate",
    "cube": "verbs.cube",
    "scale_space": "verbs.cube",
    "status": "store.status",
    "verify": "runs.verify",
    "export": "runs.export",
    "open_results": "store.results",
    "open_table": "store.results",
    "local_cluster": "parallel.clusters",
    "load_model": "methods.model_file",
    "save_model": "methods.model_file",
    "draw_fundus": "imaging.simulate",
    "report": "views.report",
    "run": "pipeline.steps",
    "run_experiment": "experiments.run",
    "demo": "verbs.demo",
    "plot_overlay": "views.plots",
    "plot_result": "views.plots",
    "plot_scales": "views.plots",
    "plot_roc": "views.roc",
    "primitives_of": "views.ridges",
    "plot_ridges": "views.ridges",
    "plot_convex_sets": "views.ridges",
    "plot_regions": "views.ridges",
    "RetinaError": "basics.errors",
    "UsageError": "basics.errors",
    "ImageError": "basics.errors",
    "DamageError": "basics.errors",
}


def verb(name: str) -> Any:
    """The public function or class of this name."""
    return getattr(importlib.import_module(f"retina_dask.{HOMES[name]}"), name)
