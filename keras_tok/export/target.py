"""Where a SavedModel goes: a folder, a URL of TensorFlow's own file systems, or one of fsspec's."""

import tensorflow as tf
from google.protobuf.message import DecodeError
from tensorflow.core.protobuf import saved_model_pb2

from keras_tok.storage.paths import AnyPath, PathLike, as_os_error, as_path, url_in
from keras_tok.storage.publishing import output_folder

Target = AnyPath | str  # a str is a URL for TensorFlow

GRAPH_FILE = "saved_model.pb"  # written last, since a server takes it for the sign of a model
_MODEL_FILES = (GRAPH_FILE, "saved_model.pbtxt", "variables/variables.index")


def checked_target(path: PathLike, overwrite: bool) -> Target:
    scheme = (url := url_in(path) or "").partition("://")[0]
    is_tensorflows = url and scheme != "file" and scheme in tf.io.gfile.get_registered_schemes()
    folder: Target = url.rstrip("/") if is_tensorflows else as_path(path)
    if not isinstance(folder, str) and (url or folder.exists()):
        output_folder(folder)  # now, so that a file in the way or a missing bucket costs no work
    exists = tf.io.gfile.exists if is_tensorflows else lambda name: as_path(name).exists()
    with as_os_error(folder, tf.errors.OpError):
        holds_model = any(exists(f"{str(folder).rstrip('/')}/{name}") for name in _MODEL_FILES)
    if holds_model and not overwrite and not _is_our_export(folder):
        raise FileExistsError(
            f"{folder} holds another model, which the export would replace. Name another folder, "
            "or pass `overwrite=True`."
        )
    return folder


def _is_our_export(folder: Target) -> bool:
    """Our exports have a marker among the children of their root."""
    try:
        if isinstance(folder, str):
            raw = tf.io.read_file(f"{folder}/{GRAPH_FILE}").numpy()
        else:
            raw = (folder / GRAPH_FILE).read_bytes()
        model = saved_model_pb2.SavedModel.FromString(raw)
    except (OSError, DecodeError, tf.errors.OpError):
        return False
    roots = [root for graph in model.meta_graphs for root in graph.object_graph_def.nodes[:1]]
    return any(child.local_name == "keras_tok" for root in roots for child in root.children)
