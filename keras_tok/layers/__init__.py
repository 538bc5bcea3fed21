"""The Keras layers."""

import sys
from types import ModuleType

import keras_tok

# A function's pickle names its module, and those in `datasets` were released in these.
for _name in ("documents", "labels", "packed_examples"):
    _former = sys.modules[f"{__name__}.{_name}"] = ModuleType(f"{__name__}.{_name}")
    vars(_former)["__getattr__"] = keras_tok.__getattr__
for _name in ("constructors", "export", "hub_adapters"):
    _former = sys.modules[f"{__name__}.{_name}"] = ModuleType(f"{__name__}.{_name}")
    vars(_former)["__getattr__"] = keras_tok.__getattr__
