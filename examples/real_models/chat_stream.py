"""SmolLM2: a reply streamed as each token is chosen, until a stop string.

pip install -r examples/real_models/requirements.txt
python examples/real_models/chat_stream.py "Count from 1 to 10, with commas." --stop ", 5"
"""

import argparse

import chat_model
import tensorflow as tf

import keras_tok as kt


def reply(tokenizer, model, question, stop, most_tokens=60):
    """Yields the pieces of the most likely reply. Text that may begin the stop string waits."""

    @tf.function(input_signature=[tf.TensorSpec([1, None], tf.int32)])
    def next_id(ids):
        return tf.argmax(model({"token_ids": ids, "padding_mask": tf.ones_like(ids)})[0, -1])

    chat = kt.ChatPreprocessor(tokenizer, add_generation_prompt=True)
    ids = chat([{"role": "user", "content": question}])["token_ids"].numpy().tolist()
    stream = kt.DecodeStream(tokenizer, skip_special_tokens=True, stop=[stop], prompt=ids)
    for _ in range(most_tokens):
        ids.append(int(next_id([ids])))
        yield stream.step(ids[-1])
        if stream.stopped or ids[-1] in chat.stop_token_ids:
            break
    yield stream.flush()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Streams SmolLM2's reply to a question.")
    parser.add_argument("question", nargs="?", default="What is the capital of France?")
    parser.add_argument("--stop", default=" is Paris", help="the reply ends before this text")
    arguments = parser.parse_args()
    for piece in reply(*chat_model.load(), arguments.question, arguments.stop):
        print(piece, end="", flush=True)
    print()
