"""SmolLM2: one SavedModel with messages in and the reply's text out.

pip install -r examples/real_models/requirements.txt
python examples/real_models/chat_serve.py /tmp/chat_model
"""

import argparse
import subprocess
import sys

import chat_model
import tensorflow as tf

import keras_tok as kt

# This runs in a new process, which imports neither keras_tok nor keras-hub nor jinja2.
CLIENT = """
import sys
sys.modules.update(keras_tok=None, keras_hub=None, jinja2=None)
import tensorflow as tf, tensorflow_text

model = tf.saved_model.load(sys.argv[1])
role = [["user", ""], ["system", "user"]]
content = [["What is the capital of France?", ""], ["Be brief.", "What is the capital of Japan?"]]
result = model.signatures["serving_default"](role=tf.constant(role), content=tf.constant(content))
for reply in result["reply"].numpy():
    print(reply.decode())
"""


class Assistant(tf.Module):
    def __init__(self, tokenizer, model, most_tokens=12):
        self.chat = kt.ChatPreprocessor(tokenizer, add_generation_prompt=True)
        self.tokenizer, self.model, self.most_tokens = tokenizer, model, most_tokens

    @tf.function(input_signature=[tf.TensorSpec([None, None], tf.string)] * 2)
    def reply(self, role, content):
        """Greedy, and without a cache, which keeps the example short."""
        prompts = self.chat({"role": role, "content": content})
        ids = tf.pad(prompts["token_ids"], [[0, 0], [0, self.most_tokens]])
        places = tf.range(tf.shape(ids)[1])
        starts = ends = tf.reduce_sum(tf.cast(prompts["padding_mask"], tf.int32), 1, keepdims=True)
        for _ in tf.range(self.most_tokens):
            mask = tf.cast(places < ends, tf.int32)
            logits = self.model({"token_ids": ids, "padding_mask": mask})
            chosen = tf.argmax(tf.gather(logits, ends - 1, batch_dims=1), -1, tf.int32)
            goes_on = chosen != self.tokenizer.end_token_id
            if not tf.reduce_any(goes_on):
                break
            ids = tf.reshape(tf.where(places == ends, chosen, ids), tf.shape(ids))
            ends += tf.cast(goes_on, tf.int32)
        replies = tf.ragged.boolean_mask(ids, (places >= starts) & (places < ends))
        return {"reply": self.tokenizer.detokenize(replies, skip_special_tokens=True)}


def main(tokenizer, model, folder):
    assistant = Assistant(tokenizer, model)
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(assistant, folder, assistant.reply, options)
    subprocess.run([sys.executable, "-c", CLIENT, folder], check=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Exports SmolLM2 with its chat template.")
    parser.add_argument("folder", help="where to write the SavedModel")
    folder = parser.parse_args().folder
    main(*chat_model.load(), folder)
