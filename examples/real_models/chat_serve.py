"""SmolLM2: one SavedModel from a chat-completion request to its whole response.

pip install -r examples/real_models/requirements.txt
python examples/real_models/chat_serve.py /tmp/chat_model
python examples/real_models/chat_http.py /tmp/chat_model
"""

import argparse

import chat_model
import tensorflow as tf

import keras_tok as kt

CONTEXT = 512  # the most tokens of a prompt and its reply together


class Assistant(tf.Module):
    def __init__(self, tokenizer, model):
        outputs = ["token_ids", "error"]  # with `error`, a bad request costs only its own row
        self.chat = kt.ChatPreprocessor(
            tokenizer, CONTEXT * 3 // 4, add_generation_prompt=True, padding="none", outputs=outputs
        )
        self.parse, self.model = kt.ChatPostprocessor(self.chat), model
        model.compile(sampler="greedy")

    def generate(self, prompts, max_tokens):
        """What the model writes after each ragged prompt, until all stop or reach a limit."""
        lengths = tf.cast(prompts.row_lengths(), tf.int32)
        width = tf.reduce_max(lengths + tf.minimum(max_tokens, CONTEXT - lengths))
        in_prompt = tf.sequence_mask(lengths, width)
        rows = {
            "token_ids": prompts.to_tensor(shape=[tf.size(lengths), width]),
            "padding_mask": in_prompt,
        }
        rows = self.model.generate_step(rows, self.chat.stop_token_ids)
        return tf.ragged.boolean_mask(rows["token_ids"], ~in_prompt).to_tensor(-1)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
    def respond(self, body):
        prompts = self.chat(body)
        good = tf.where(prompts["error"] == "")[:, 0]
        limits = tf.gather(self.parse.max_tokens(body), good)
        written = tf.cond(
            tf.size(good) > 0,
            lambda: self.generate(tf.gather(prompts["token_ids"], good), limits),
            lambda: tf.zeros([0, 0], tf.int32),
        )
        shape = [tf.size(body, tf.int64), tf.shape(written, tf.int64)[1]]
        reply = self.parse(tf.scatter_nd(good[:, None], written, shape), body)
        error = tf.where(prompts["error"] == "", reply["error"], prompts["error"])
        prompt_tokens = tf.cast(prompts["token_ids"].row_lengths(), tf.int32)
        return {
            "response": tf.where(
                error == "", completion(reply, prompt_tokens), error_object(error)
            ),
            "status": tf.where(error == "", 200, 400),
        }


def completion(reply, prompt_tokens):
    ids = tf.random.uniform(tf.shape(prompt_tokens), maxval=2**62, dtype=tf.int64)
    now, count = tf.cast(tf.timestamp(), tf.int64), reply["completion_tokens"]
    parts = [
        *('{"id": "chatcmpl-', tf.as_string(ids), '", "object": "chat.completion", "created": '),
        *(tf.as_string(now), ', "model": "smollm2", "choices": [{"index": 0, "message": '),
        *(reply["message"], ', "finish_reason": "', reply["finish_reason"], '"}], "usage": {'),
        *('"prompt_tokens": ', tf.as_string(prompt_tokens), ', "completion_tokens": '),
        *(tf.as_string(count), ', "total_tokens": ', tf.as_string(prompt_tokens + count), "}}"),
    ]
    return tf.strings.join(parts)


def error_object(error):
    message = tf.strings.regex_replace(error, r'["\\]', r"\\\0")
    message = tf.strings.regex_replace(message, r"[\x00-\x1f]", " ")
    return '{"error": {"message": "' + message + '", "type": "invalid_request_error"}}'


def export(tokenizer, model, folder):
    assistant = Assistant(tokenizer, model)
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(assistant, folder, assistant.respond, options)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Exports SmolLM2 with its chat template.")
    parser.add_argument("folder", help="where to write the SavedModel")
    folder = parser.parse_args().folder
    export(*chat_model.load(), folder)
