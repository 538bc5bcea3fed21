"""Names for what the public layers take and give."""

from collections.abc import Sequence
from typing import TypeAlias, TypeVar

import numpy as np
import tensorflow as tf

T = TypeVar("T")

Nested: TypeAlias = T | Sequence["Nested[T]"]
Tensor: TypeAlias = tf.Tensor | tf.RaggedTensor
# pandas, JAX and torch arrays count as NumPy's. In a functional model, a `KerasTensor` stands in.
TextInput: TypeAlias = str | bytes | np.ndarray | Tensor | Sequence["TextInput"]
IdInput: TypeAlias = int | np.integer | np.ndarray | Tensor | Sequence["IdInput"]
Features: TypeAlias = dict[str, Tensor]
Example: TypeAlias = tuple[Features, tf.Tensor, tf.Tensor]  # x, y and sample_weight
