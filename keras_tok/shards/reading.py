"""A folder of shards as a dataset."""

from pathlib import Path

import tensorflow as tf

from keras_tok.datasets.documents import unbatched
from keras_tok.formats.files import PathLike
from keras_tok.options import switch
from keras_tok.shards.files import FORMATS
from keras_tok.shards.manifest import MANIFEST, read_manifest


def read_shards(folder: PathLike, *, allow_unfinished: bool = False) -> tf.data.Dataset:
    """Each text's ids as an int32 vector, in order, from a folder that `keras-tok encode` wrote.

    It checks every shard against the manifest first, which reads the folder once, and names one
    that is missing or has changed.

    Args:
        folder: The shards, in any format, and their `manifest.json`.
        allow_unfinished: Read the shards that are there, though their run did not reach its end.
    """
    folder = Path(folder).expanduser().absolute()
    if not (folder / MANIFEST).is_file():
        raise FileNotFoundError(
            f"{folder} has no {MANIFEST}. Pass the --output folder of `keras-tok encode`."
        )
    manifest = read_manifest(folder)
    if not switch("allow_unfinished", allow_unfinished) and not manifest.complete:
        raise ValueError(
            f"{folder} is unfinished: it has {manifest.texts:,} texts so far. Run the same "
            "`keras-tok encode` again to finish it, or pass `allow_unfinished=True`."
        )
    kind = FORMATS[manifest.format]
    shards = [kind.paths(folder, index) for index in range(len(manifest.shards))]
    for shard, paths in zip(manifest.shards, shards, strict=True):
        if fault := shard.fault(paths):
            raise fault
    if not shards:
        return tf.data.Dataset.range(0).map(lambda size: tf.zeros([size], tf.int32))
    return unbatched(kind.read(shards), manifest.texts)
