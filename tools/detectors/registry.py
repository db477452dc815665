"""Detectors by name. A neural detector, and torch with it, is imported only when asked for."""

from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

from tools.detectors.contract import Detector
from tools.detectors.model_file import read_archive
from tools.detectors.names import BUILT_IN
from tools.detectors.sdk import TADTemplate
from tools.errors import InputError

Entrant = type[Detector[Any]] | type[TADTemplate]
E = TypeVar("E", bound=Entrant)

_registered: dict[str, Entrant] = {}


def register_detector(detector: E) -> E:
    """A class decorator that enters a `TADTemplate` or `Detector` subclass in the leaderboard."""
    if not (isinstance(detector, type) and issubclass(detector, Detector | TADTemplate)):
        raise InputError(f"{detector!r} is not a subclass of TADTemplate or Detector")
    name = vars(detector).get("name", detector.__name__)
    if name.lower() in map(str.lower, BUILT_IN):
        raise InputError(f"{name} is the name of a built-in detector: give your class another")
    if issubclass(detector, Detector):
        detector.name = name
    _registered[name] = detector
    return detector


def detector_names() -> list[str]:
    return [*BUILT_IN, *_registered]


def full_name(name: str) -> str:
    """The detector's own spelling of a name given in any case."""
    for known in detector_names():
        if name.lower() == known.lower():
            return known
    raise InputError(f"there is no detector {name!r}: choose from {', '.join(detector_names())}")


def entrant(name: str) -> Entrant:
    name = full_name(name)
    if name in _registered:
        return _registered[name]
    module, attribute = BUILT_IN[name].split(":")
    found: Entrant = getattr(import_module(f"tools.detectors.{module}"), attribute)
    return found


def detector_class(name: str) -> type[Detector[Any]]:
    found = entrant(name)
    if not issubclass(found, Detector):
        raise InputError(f"{name} is a TADTemplate, which gives no scores for single traces")
    return found


def create_detector(
    name: str, preset: str = "small", seed: int = 0, **settings: Any
) -> Detector[Any]:
    """An untrained detector. `settings` override those of the preset, `small` or `reference`."""
    return detector_class(name)(preset, seed, **settings)


def load_detector(path: str | Path) -> Detector[Any]:
    """Load a saved model, whichever detector it belongs to."""
    header, _ = read_archive(Path(path), "model")
    return detector_class(str(header.get("detector"))).load(path)
