"""SmolLM2, as the chat examples use it."""

import keras_hub

import keras_tok as kt

MODEL = "hf://HuggingFaceTB/SmolLM2-135M-Instruct"


def load():
    """The tokenizer, and a model from `token_ids` and `padding_mask` to the next tokens' logits."""
    backbone = keras_hub.models.Backbone.from_preset(MODEL, dtype="float32")
    return kt.Tokenizer.from_preset(MODEL), keras_hub.models.Llama3CausalLM(backbone)
