"""The one module that a fork server imports. It imports those that the environment names."""

import os
from importlib import import_module

from graphs.batch.process import PRELOAD_VARIABLE
from graphs.imports import quick_imports

with quick_imports():
    for _name in os.environ.pop(PRELOAD_VARIABLE, "").split():
        import_module(_name)
