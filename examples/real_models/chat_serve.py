"""SmolLM2: one SavedModel with a request body in and the reply's text out.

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
import json, sys
sys.modules.update(keras_tok=None, keras_hub=None, jinja2=None)
import tensorflow as tf, tensorflow_text

model = tf.saved_model.load(sys.argv[1])
france, japan = (
    {"role": "user", "content": f"What is the capital of {name}?"} for name in ("France", "Japan")
)
conversations = [france], [{"role": "system", "content": "Be brief."}, japan]
bodies = [json.dumps({"model": "smollm2", "messages": messages}) for messages in conversations]
result = model.signatures["serving_default"](body=tf.constant(bodies))
for reply in result["reply"].numpy():
    print(reply.decode())
"""


class Assistant(tf.Module):
    def __init__(self, tokenizer, model, length=64):
        self.chat, self.model = kt.for_keras_hub(kt.ChatPreprocessor(tokenizer, length)), model
        model.compile(sampler="greedy")

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
    def reply(self, body):
        """keras-hub's `generate_step` reads the prompts once, and goes on from its cache."""
        prompts = self.chat.generate_preprocess(body)
        rows = self.model.generate_step(prompts, self.chat.tokenizer.stop_token_ids)
        rows["padding_mask"] &= ~prompts["padding_mask"]
        return {"reply": self.chat.generate_postprocess(rows)}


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
