"""Prints where a tokenizer's time goes, op by op, in nanoseconds for each byte of text.

python -m benchmarks.profile_ops gpt2_base_en CORPUS.jsonl ...
"""

import argparse
from collections import Counter
from pathlib import Path

import tensorflow as tf

import keras_tok as kt
from references.corpora import BATCH_SIZE, batches, read_corpus

REPEATS, MOST_BATCHES = 5, 30
CONTROL_FLOW = {"If", "StatelessIf", "While", "StatelessWhile"}  # the ops inside are listed too


def op_times(name, text_batches):
    """Each node's time in nanoseconds on one core: for each batch, the least of several runs."""
    load = kt.Tokenizer.from_file if Path(name).is_file() else kt.Tokenizer.from_preset
    one_core = tf.compat.v1.ConfigProto(
        inter_op_parallelism_threads=-1, intra_op_parallelism_threads=1
    )
    trace = tf.compat.v1.RunOptions(trace_level=tf.compat.v1.RunOptions.SOFTWARE_TRACE)
    total = Counter()
    with tf.Graph().as_default(), tf.compat.v1.Session(config=one_core) as session:
        text = tf.compat.v1.placeholder(tf.string, [None])
        ids = load(name)(text)
        session.run(tf.compat.v1.tables_initializer())
        for batch in text_batches:
            least = {}
            for _ in range(REPEATS):
                record = tf.compat.v1.RunMetadata()
                session.run([ids.values, ids.row_splits], {text: batch}, trace, record)
                run = Counter()  # a node in a loop is listed once for each turn
                for node in record.step_stats.dev_stats[0].node_stats:
                    key = node.node_name, node.timeline_label.partition(" = ")[2].partition("(")[0]
                    if key[1] not in CONTROL_FLOW:
                        run[key] += node.all_end_rel_nanos
                least = {key: min(least.get(key, time), time) for key, time in run.items()}
            total.update(least)
    return total


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tokenizer")
    parser.add_argument("corpora", nargs="+", type=Path)
    parser.add_argument("--nodes", action="store_true", help="list single nodes, not kinds of op")
    parser.add_argument("--batch-size", type=int, default=BATCH_SIZE)
    arguments = parser.parse_args()
    for path in arguments.corpora:
        texts = read_corpus(path)
        chosen = batches(texts, arguments.batch_size)
        chosen = chosen[:: max(len(chosen) // MOST_BATCHES, 1)]
        size = sum(len(text.encode()) for batch in chosen for text in batch)
        times = Counter()
        for (node, op), time in op_times(arguments.tokenizer, chosen).items():
            times[node if arguments.nodes else op] += time / size
        leaders = ", ".join(f"{name} {time:.1f}" for name, time in times.most_common(24))
        print(f"{path.stem}: {times.total():.0f} ns/byte: {leaders}")


if __name__ == "__main__":
    main()
