"""Species distribution models that can be trusted somewhere else."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rangecast.errors import InputError
from rangecast.version import __version__

if TYPE_CHECKING:
    from rangecast.data.reading import read_sites, read_species
    from rangecast.data.sites import Sites
    from rangecast.storage.fitted_model import FittedModel, load
    from rangecast.workflows.assess import assess
    from rangecast.workflows.assessment import Assessment
    from rangecast.workflows.batch import each_species
    from rangecast.workflows.best_subsets import best_subsets
    from rangecast.workflows.demo import demo
    from rangecast.workflows.final import Fit
    from rangecast.workflows.fit import fit
    from rangecast.workflows.folds import assign_folds
    from rangecast.workflows.maps import Maps
    from rangecast.workflows.predict import predict_table
    from rangecast.workflows.predict_map import predict_map
    from rangecast.workflows.subsets import Subsets

__all__ = [
    "Assessment",
    "Fit",
    "FittedModel",
    "InputError",
    "Maps",
    "Sites",
    "Subsets",
    "__version__",
    "assess",
    "assign_folds",
    "best_subsets",
    "demo",
    "each_species",
    "fit",
    "load",
    "predict_map",
    "predict_table",
    "read_sites",
    "read_species",
]

# Imported on first use, so that `rangecast --help` does not wait for scikit-learn.
_HOMES = {
    "Assessment": "workflows.assessment",
    "Sites": "data.sites",
    "assess": "workflows.assess",
    "best_subsets": "workflows.best_subsets",
    "Subsets": "workflows.subsets",
    "demo": "workflows.demo",
    "each_species": "workflows.batch",
    "Fit": "workflows.final",
    "FittedModel": "storage.fitted_model",
    "fit": "workflows.fit",
    "load": "storage.fitted_model",
    "predict_table": "workflows.predict",
    "predict_map": "workflows.predict_map",
    "Maps": "workflows.maps",
    "assign_folds": "workflows.folds",
    "read_sites": "data.reading",
    "read_species": "data.reading",
}


def __getattr__(name: str) -> Any:
    if name in ("folds", "metrics", "models", "selection"):
        return import_module(f"rangecast.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'rangecast' has no attribute {name!r}")
    return getattr(import_module(f"rangecast.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "folds", "metrics", "models", "selection"]
