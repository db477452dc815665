"""Makes importing the libraries quicker, since a question can take less time than they do."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec, module_from_spec

# LangGraph imports one name from each. The one would build 200 unused models, the other a client.
DEFERRED_PACKAGES = ("langsmith.types", "langgraph_sdk")


@contextmanager
def quick_imports() -> Iterator[None]:
    """For a process of our own. Imports make no garbage, yet collecting takes a fifth of them."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        for name in DEFERRED_PACKAGES:
            defer_package(name)
        yield
    finally:
        gc.freeze()
        if collecting:
            gc.enable()


def defer_package(name: str) -> None:
    """Run a package's `__init__` only when a name in it is wanted. Its modules import as usual."""
    if name in sys.modules or (spec := find_spec(name)) is None or spec.loader is None:
        return
    package, loader = module_from_spec(spec), spec.loader

    def on_first_use(attribute: str) -> object:
        if vars(package).pop("__getattr__", None):
            loader.exec_module(package)
        return getattr(package, attribute)

    vars(package)["__getattr__"] = on_first_use
    sys.modules[name] = package
    parent, _, child = name.rpartition(".")
    if parent:
        setattr(sys.modules[parent], child, package)
