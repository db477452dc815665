"""Vectors for service and operation names, seen in training or not."""

import re
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
import torch

from tools.detectors.arrays import Array, text_keys
from tools.errors import InputError

NAMES_AT_ONCE = 64
_CASE_CHANGE = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


def words(name: str) -> list[str]:
    """Split at punctuation, digits and changes of case."""
    return re.findall(r"[^\W\d_]+|\d+", _CASE_CHANGE.sub(" ", name).lower())


def hashed_vectors(names: Sequence[str], width: int) -> Array:
    """Signed counts of words and character trigrams, scaled to a mean square of one."""
    vectors = np.zeros((len(names), width))
    for vector, name in zip(vectors, names, strict=True):
        marked = [f"<{word}>" for word in words(name)]
        keys = text_keys(marked + [w[i : i + 3] for w in marked for i in range(len(w) - 2)])
        sign = np.where(keys >> np.uint64(63), -1.0, 1.0)
        np.add.at(vector, (keys % np.uint64(width)).astype(np.int64), sign)
    return np.asarray(vectors / np.sqrt(np.maximum((vectors**2).mean(1, keepdims=True), 1e-12)))


def bert_vectors(names: Sequence[str], model: str) -> Array:
    """The frozen pooled output of a BERT model: a Hugging Face name, or a folder."""
    tokenizer, encoder = _bert(model)
    texts = [" ".join(words(name)) for name in names]
    parts = []
    for first in range(0, len(texts), NAMES_AT_ONCE):
        batch = texts[first : first + NAMES_AT_ONCE]
        with torch.no_grad():
            tokens = tokenizer(batch, padding=True, truncation=True, return_tensors="pt")
            parts.append(encoder(**tokens).pooler_output.numpy())
    return np.concatenate(parts)


@cache
def _bert(model: str) -> tuple[Any, Any]:
    try:
        transformers = import_module("transformers")
    except ImportError:
        raise InputError("the setting bert needs a package: pip install transformers") from None
    # Naming the classes, and safetensors, keeps a model's own code and pickles from running.
    tokenizer = transformers.BertTokenizer.from_pretrained(model)
    return tokenizer, transformers.BertModel.from_pretrained(model, use_safetensors=True).eval()
