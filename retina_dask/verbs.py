"""Where each public name lives. Nothing is imported until it is used, so that start-up is quick."""

import importlib
from typing import Any

HOMES = {
    "segment": "engine.segment",
    "measure": "engine.segment",
    "train": "engine.training",
    "evaluate": "engine.evaluate",
    "cube": "engine.cube",
    "scale_space": "engine.cube",
    "status": "engine.status",
    "verify": "engine.verify",
    "export": "engine.export",
    "open_results": "engine.results",
    "open_table": "engine.results",
    "local_cluster": "engine.clusters",
    "load_model": "io.model_file",
    "save_model": "io.model_file",
    "draw_fundus": "imaging.simulate",
    "report": "reporting.report",
    "run": "reporting.pipeline",
    "run_experiment": "reporting.experiments.run",
    "demo": "reporting.demo",
    "plot_overlay": "reporting.plots",
    "plot_result": "reporting.plots",
    "plot_scales": "reporting.plots",
    "plot_roc": "reporting.roc",
    "primitives_of": "reporting.ridges",
    "plot_ridges": "reporting.ridges",
    "plot_convex_sets": "reporting.ridges",
    "plot_regions": "reporting.ridges",
    "RetinaError": "errors",
    "UsageError": "errors",
    "ImageError": "errors",
    "DamageError": "errors",
}


def verb(name: str) -> Any:
    """The public function or class of this name."""
    return getattr(importlib.import_module(f"retina_dask.{HOMES[name]}"), name)
