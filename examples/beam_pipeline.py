"""Tokenizes Parquet files on Apache Beam. Each worker reads and writes its own.

python examples/beam_pipeline.py TOKENIZER 'corpus/*.parquet' OUTPUT [BEAM OPTION ...]
"""

import argparse
import posixpath
import uuid

import apache_beam as beam
import pyarrow as pa
import pyarrow.parquet as pq
from apache_beam.io.filesystem import CompressionTypes
from apache_beam.io.filesystems import FileSystems

import keras_tok as kt


class TokenizeFile(beam.DoFn):
    def __init__(self, tokenizer, output, field):
        self.tokenizer, self.output, self.field = tokenizer, output, field

    def process(self, path):
        target = FileSystems.join(self.output, posixpath.basename(path))
        partial = FileSystems.join(self.output, f".{uuid.uuid4()}")  # a runner may try a file twice
        try:
            self.write(path, partial)
            FileSystems.rename([partial], [target])
        finally:
            if FileSystems.exists(partial):
                FileSystems.delete([partial])
        yield target

    def write(self, path, partial):
        # Beam would unpack `x.parquet.gz`, though Parquet is compressed within.
        source = FileSystems.open(path, compression_type=CompressionTypes.UNCOMPRESSED)
        with source, FileSystems.create(partial) as sink:
            file = pq.ParquetFile(source, buffer_size=2**20, pre_buffer=False)
            schema = file.schema_arrow.append(pa.field("token_ids", pa.list_(pa.int32())))
            with pq.ParquetWriter(sink, schema) as writer:
                for batch in file.iter_batches(1024):
                    ids = self.tokenizer(batch[self.field].to_pylist())
                    column = pa.ListArray.from_arrays(ids.row_splits.numpy(), ids.values.numpy())
                    writer.write_batch(batch.append_column("token_ids", column))


def main(name, pattern, output, field, beam_options):
    tokenizer = kt.Tokenizer.from_preset(name, sequence_length=None, output_dtype="int32")
    paths = [match.path for match in FileSystems.match([pattern])[0].metadata_list]
    if not paths or len(set(map(posixpath.basename, paths))) < len(paths):
        raise SystemExit(f"{pattern} has to match files, each with a name of its own.")
    if FileSystems.match([FileSystems.join(output, "*")])[0].metadata_list:
        raise SystemExit(f"{output} has files, which the results could replace. Name a new folder.")
    with beam.Pipeline(argv=beam_options) as pipeline:
        files = pipeline | beam.Create(paths) | beam.Reshuffle()  # spreads them over the workers
        _ = files | beam.ParDo(TokenizeFile(tokenizer, output, field))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Tokenizes Parquet files on Apache Beam.")
    for argument in ("tokenizer", "input", "output"):
        parser.add_argument(argument)
    parser.add_argument("--field", default="text", help="the column that holds the text")
    known, rest = parser.parse_known_args()
    main(known.tokenizer, known.input, known.output, known.field, rest)
