"""A forked child gives the right ids or says to use spawn. It never hangs."""

import json

import pytest

from tests.layers.small import run_python

PRELUDE = """
import json, os, signal
import tensorflow as tf

def in_child(name, work):
    if os.fork():
        assert os.wait()[1] == 0, f"{name} hung or crashed"
        return
    signal.alarm(40)
    try:
        result = work()
    except RuntimeError as error:
        result = "refused" if "spawn" in str(error) else str(error)
    print(json.dumps([name, result]), flush=True)
    os._exit(0)

def new():
    import keras_tok as kt
    return kt.BytePairTokenizer({"a": 0, "b": 1, "ab": 2, "Ġ": 3}, ["a b"])

def encoded(tokenizer):
    texts = ["abb " + format(n, "b").replace("0", "a").replace("1", "b") for n in range(20_000)]
    return tokenizer(texts)[2].numpy().tolist()

def decoded(tokenizer):
    return tokenizer.detokenize([[2, 1] * 100] * 2000)[0].numpy().decode()[:3]
"""
IDS = [2, 1, 3, 1, 0]


def outcomes(script):
    return dict(map(json.loads, run_python("-c", PRELUDE + script).splitlines()))


@pytest.mark.wide
def test_a_child_works_until_tensorflow_starts_and_is_refused_from_then_on():
    assert outcomes("""
in_child("early", lambda: encoded(new()))
tf.constant(1) + 1
in_child("imported late", lambda: encoded(new()))
tokenizer = new()
in_child("encode", lambda: encoded(tokenizer))
in_child("decode", lambda: decoded(tokenizer))
in_child("make", lambda: encoded(new()))
print(json.dumps(["parent", encoded(tokenizer)]))
""") == {"early": IDS, "parent": IDS} | dict.fromkeys(
        ["imported late", "encode", "decode", "make"], "refused"
    )


@pytest.mark.wide
def test_a_child_works_with_one_thread_for_each_op():
    assert outcomes("""
tf.config.threading.set_intra_op_parallelism_threads(1)
tokenizer = new()
tokenizer("ab")
in_child("encode", lambda: encoded(tokenizer))
in_child("decode", lambda: decoded(tokenizer))
in_child("make", lambda: encoded(new()))
""") == {"encode": IDS, "decode": "abb", "make": IDS}
