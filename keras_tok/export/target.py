"""Where a SavedModel goes: a folder, a URL of TensorFlow's own file systems, or one of fsspec's."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import tensorflow as tf
from google.protobuf.message import DecodeError
from tensorflow.core.protobuf import saved_model_pb2

from keras_tok.storage.files import PathLike, Place, place, url_in
from keras_tok.storage.urls import Url
from keras_tok.storage.writing import output_folder, staged_folder

Target = Place | str  # a str is a URL for TensorFlow

_GRAPH = "saved_model.pb"  # it is written last, since a server takes it for the sign of a model
_MODEL_FILES = (_GRAPH, "saved_model.pbtxt", "variables/variables.index")
_OUR_SIGNATURES = {"serving_default", "detokenize", "pair", "__saved_model_init_op"}


def checked_target(path: PathLike, overwrite: bool) -> Target:
    scheme = (url := url_in(path) or "").partition("://")[0]
    is_tensorflows = url and scheme != "file" and scheme in tf.io.gfile.get_registered_schemes()
    folder: Target = url.rstrip("/") if is_tensorflows else place(path)
    if not isinstance(folder, str) and folder.is_file():
        raise NotADirectoryError(f"{folder} is a file, and a SavedModel is a folder. Name another.")
    if isinstance(folder, Url):
        output_folder(folder)  # now, so that a missing bucket costs no work
    with _as_os_error(folder):
        holds_model = any(_has(folder, name) for name in _MODEL_FILES)
    if holds_model and not overwrite and not _is_our_export(folder):
        raise FileExistsError(
            f"{folder} holds another model, which the export would replace. Name another folder, "
            "or pass `overwrite=True` (`--overwrite` on the command line)."
        )
    return folder


@contextmanager
def staged(folder: Target) -> Iterator[Path]:
    """An empty local folder, whose files go to `folder` once all are written."""
    if isinstance(folder, Path):
        with staged_folder(folder, last=_GRAPH) as stage:
            yield stage
        return
    with tempfile.TemporaryDirectory(prefix="keras-tok-") as name:
        yield (stage := Path(name))
        files = filter(Path.is_file, stage.rglob("*"))
        for path in sorted(files, key=lambda path: path.name == _GRAPH):
            inner = path.relative_to(stage)
            if isinstance(folder, Url):
                output_folder(folder / inner.parent)
                (folder / inner).upload(path)
                continue
            with _as_os_error(folder):
                tf.io.gfile.makedirs(f"{folder}/{inner}".rpartition("/")[0])
                tf.io.gfile.copy(str(path), f"{folder}/{inner}", overwrite=True)


@contextmanager
def _as_os_error(folder: Target) -> Iterator[None]:
    try:
        yield
    except tf.errors.OpError as error:
        raise OSError(f"{folder} cannot be reached ({error.message[:200]}).") from None


def _has(folder: Target, name: str) -> bool:
    if isinstance(folder, str):
        return tf.io.gfile.exists(f"{folder}/{name}")
    return (folder / name).exists()


def _graph_of(folder: Target) -> bytes:
    if isinstance(folder, str):
        return tf.io.read_file(f"{folder}/{_GRAPH}").numpy()
    return (folder / _GRAPH).read_bytes()


def _is_our_export(folder: Target) -> bool:
    """Ours is marked. An earlier release's has these signatures, and no weights."""
    try:
        model = saved_model_pb2.SavedModel.FromString(_graph_of(folder))
    except (OSError, DecodeError, tf.errors.OpError):
        return False
    return len(model.meta_graphs) == 1 and all(
        any(
            child.local_name == "keras_tok"
            for root in graph.object_graph_def.nodes[:1]
            for child in root.children
        )
        or (
            {"serving_default", "detokenize"} <= set(graph.signature_def) <= _OUR_SIGNATURES
            and not any(node.HasField("variable") for node in graph.object_graph_def.nodes)
        )
        for graph in model.meta_graphs
    )
