"""A tiny task of each of keras-hub's architectures. `scripts/test-keras-hub` runs these."""

import inspect
import json
from copy import copy
from dataclasses import astuple

import keras
import keras_hub
import numpy as np
import pytest
import transformers

import keras_tok as kt
from keras_tok.loading.families import IN_KERAS_HUB
from tests.environments.keras_hub_folders import example_of, saved
from tests.layers import small
from tests.layers.small import plain, untraced

models = keras_hub.models
TEXTS = ["the cat", "the"]
# A value for each argument of a backbone, by the end of its name.
SIZES = {
    ("vocabulary_size", "vocab_size", "vocab_size_per_layer_input"): 600,
    ("layers", "_enc", "_dec", "heads", "top_k", "laurel_rank"): 1,
    ("altup_num_inputs",): 2,
    ("experts",): 4,
    ("dim", "size", "per_layer_input", "window"): 16,
    ("layer_types",): ["full_attention"],
    ("max_position_embeddings", "rope_theta"): 64,
    ("pad_token_id", "dropout", "bias"): 0,
    ("hidden_activation",): "gelu_approximate",
    ("rope_layer_enabled_list",): [True],
    ("epsilon", "factor"): 1.0,
}
CAUSAL = [
    "Bloom",
    "Falcon",
    "GPT2",
    "GPTNeoX",
    "Gemma",
    "Gemma3",
    "Gemma3n",
    "Gemma4",
    "GptOss",
    "Llama",
    "Llama3",
    "Mistral",
    "Mixtral",
    "OPT",
    "Phi3",
    "Qwen",
    "Qwen3",
    "Qwen3Moe",
    "Qwen3_5",
    "Qwen3_5Moe",
    "QwenMoe",
    "RWKV7",
    "SmolLM3",
]
SEQ2SEQ = ["Bart", "EdRec", "T5", "T5Gemma", "T5Gemma2"]
MASKED = [
    "Albert",
    "Bert",
    "DebertaV3",
    "DistilBert",
    "ESM",
    "FNet",
    "Roberta",
    "RoformerV2",
    "XLMRoberta",
]


def task_of(name, kind, layer, **options):
    backbone = getattr(models, f"{'Llama' if name == 'Llama3' else name}Backbone")
    required = [
        p.name for p in inspect.signature(backbone).parameters.values() if p.default is p.empty
    ]
    sizes = {
        key: next(v for ends, v in SIZES.items() if key.endswith(ends)) for key in required[:-1]
    }
    sizes |= {"intermediate_size": [16]} if name == "Gemma3n" else {}
    sizes |= {"top_k": 2, "head_dim": 16} if name == "Qwen3Moe" else {}
    backbone = getattr(models, f"{name}Backbone")(**sizes | options)
    preprocessor = layer if isinstance(layer, models.Preprocessor) else kt.for_keras_hub(layer)
    task = getattr(models, name + kind)(backbone=backbone, preprocessor=preprocessor)
    sampler = {} if "Masked" in kind else {"sampler": "greedy"}
    task.compile(optimizer="sgd", run_eagerly=True, jit_compile=False, **sampler)
    return task


def tokenizer_of(name, folder):
    name = {"RWKV7": "RWKV", "EdRec": "T5"}.get(name, name)
    return saved(example_of(getattr(models, f"{name}Tokenizer")), folder)


def fits(task, x):
    return np.isfinite(task.fit(x, batch_size=2, verbose=0).history["loss"][0])


def test_every_task_that_writes_text_is_listed():
    others = {"BLIP2", "Gemma4Assistant", "PARSeq", "PaliGemma", ""}  # they need images, or a model
    for kind, names in (("CausalLM", CAUSAL), ("Seq2SeqLM", SEQ2SEQ)):
        found = {
            cls.__name__.removesuffix(kind)
            for cls in vars(models).values()
            if isinstance(cls, type) and cls.__name__.endswith(kind)
        }
        assert found - others == set(names)


@pytest.mark.parametrize("name", CAUSAL)
def test_a_causal_model_fits_and_generates(name, tmp_path):
    task = task_of(name, "CausalLM", kt.CausalLMPreprocessor(tokenizer_of(name, tmp_path), 12))
    assert fits(task, TEXTS)
    written = task.generate({"prompts": TEXTS}, max_length=10)
    assert [text[: len(prompt)] for text, prompt in zip(written, TEXTS, strict=True)] == TEXTS


@pytest.mark.parametrize("name", SEQ2SEQ)
def test_a_model_with_two_sides_fits_and_generates(name, tmp_path):
    task = task_of(name, "Seq2SeqLM", kt.Seq2SeqPreprocessor(tokenizer_of(name, tmp_path), 12, 12))
    x = {"encoder_text": TEXTS, "decoder_text": TEXTS}
    assert fits(task, x) and task.generate(x, max_length=10)[0].startswith(TEXTS[0])


@pytest.mark.filterwarnings("error:The structure of `inputs`")
@pytest.mark.parametrize("name", MASKED)
def test_an_encoder_gets_just_the_inputs_that_it_declares(name, tmp_path):
    masker = kt.MaskedLMPreprocessor(tokenizer_of(name, tmp_path), 12)
    assert fits(task_of(name, "MaskedPLM" if name == "ESM" else "MaskedLM", masker), TEXTS)


def test_rwkv_writes_what_its_own_forward_pass_finds_likeliest(tmp_path):
    keras.utils.set_random_seed(0)
    task = task_of("RWKV7", "CausalLM", kt.CausalLMPreprocessor(tokenizer_of("RWKV7", tmp_path), 6))
    task.set_weights([np.random.normal(0, 0.5, weight.shape) for weight in task.weights])
    prompts = task.preprocessor.generate_preprocess(TEXTS)
    rows = task.generate_step(prompts)
    likeliest = np.argmax(task(rows), -1)
    is_written = ~np.asarray(prompts["padding_mask"])[:, 1:]
    assert plain(np.asarray(rows["token_ids"])[:, 1:][is_written]) == plain(
        likeliest[:, :-1][is_written]
    )


IMAGES = np.ones((2, 16, 16, 3), "float32")


@pytest.mark.parametrize(
    ("name", "mark", "options"),
    [
        ("Gemma3", "<start_of_image>", {"image_size": (16, 16)}),
        ("Gemma3n", "<start_of_image>", {"image_size": (16, 16)}),
        ("Gemma4", "<|image|>", {"patch_size": 4, "max_soft_tokens": 4, "pooling_kernel_size": 2}),
        ("PaliGemma", "", {"image_size": (16, 16)}),
    ],
)
def test_our_tokenizer_serves_a_preprocessor_that_also_takes_images(name, mark, options, tmp_path):
    family = IN_KERAS_HUB[f"{name}Tokenizer"]
    symbols = [token for token in (*astuple(family.roles), *family.named.values()) if token]
    theirs = getattr(models, f"{name}Tokenizer")(
        small.proto(user_defined_symbols=",".join(symbols))
    )
    options = {"image_converter": getattr(keras_hub.layers, f"{name}ImageConverter")(**options)}
    options |= {"num_vision_tokens_per_image": 4} if mark else {}
    cls = getattr(models, f"{name}CausalLMPreprocessor")
    results = []
    for tokenizer in (theirs, kt.for_keras_hub(saved(theirs, tmp_path))):
        layer = cls(tokenizer, sequence_length=400, **options)
        x = {"prompts": [f"the {mark} cat"] * 2, "images": IMAGES}
        prompts = layer.generate_preprocess(dict(x))
        results.append(plain([layer(x | {"responses": TEXTS}), prompts]))
    assert results[0] == results[1]


SOUND = np.random.default_rng(0).random((2, 1600), "float32")
SEEN = {"prompts": TEXTS, "images": IMAGES}
layers = keras_hub.layers


@pytest.mark.parametrize(
    ("name", "tokenizer", "x", "options"),
    [
        ("SigLIP", "SigLIP", SEEN, dict),
        ("CLIP", "CLIP", SEEN, dict),
        (
            "SAM3PromptableConceptImageSegmenter",
            "SAM3",
            SEEN,
            lambda: {"image_converter": layers.SAM3ImageConverter(image_size=(16, 16))},
        ),
        (
            "BLIP2CausalLM",
            "BLIP2OPT",
            {"text": TEXTS, "images": IMAGES},
            lambda: {"image_converter": layers.BLIP2ImageConverter(image_size=(16, 16))},
        ),
        (
            "MoonshineAudioToText",
            "Moonshine",
            {"text": TEXTS, "audio": SOUND[..., None]},
            lambda: {"audio_converter": layers.MoonshineAudioConverter()},
        ),
        (
            "Gemma4CausalLM",
            "Gemma4",
            {"prompts": ["the <|audio|> cat"] * 2, "responses": TEXTS, "audio": SOUND},
            lambda: {"audio_converter": layers.Gemma4AudioConverter(max_audio_length=1)},
        ),
        (
            "Qwen3_5CausalLM",
            "Qwen3_5",
            {"prompts": ["the <|vision_start|><|image_pad|><|vision_end|>"], "images": IMAGES[:1]},
            lambda: {"image_converter": layers.Qwen3_5ImageConverter(4, min_pixels=256)},
        ),
    ],
)
def test_our_tokenizer_serves_the_other_models_that_see_or_hear(
    name, tokenizer, x, options, tmp_path
):
    theirs = example_of(getattr(models, f"{tokenizer}Tokenizer"))
    results = []
    for each in (theirs, kt.for_keras_hub(saved(theirs, tmp_path))):
        layer = getattr(models, f"{name}Preprocessor")(tokenizer=each, **options())
        with untraced():
            results.append(plain((layer.generate_preprocess if "Qwen" in name else layer)(copy(x))))
    assert results[0] == results[1]


def test_images_are_never_dropped_in_silence():
    with pytest.raises(ValueError, match="would drop 'images'"):
        kt.for_keras_hub(kt.CausalLMPreprocessor(small.gpt2(), 8)).generate_preprocess(
            {"prompts": TEXTS, "images": IMAGES}
        )


@pytest.mark.parametrize("is_theirs", [False, True])
def test_a_task_exports_to_transformers_with_our_tokenizer(is_theirs, tmp_path):
    tokenizer = small.gpt2()
    layer = kt.CausalLMPreprocessor(tokenizer, 8)
    if is_theirs:
        layer = models.GPT2CausalLMPreprocessor(kt.for_keras_hub(tokenizer))
        layer.export_to_transformers(tmp_path / "alone")
        assert kt.Tokenizer.from_preset(tmp_path / "alone").end_token == tokenizer.end_token
    task_of("GPT2", "CausalLM", layer).export_to_transformers(tmp_path)
    exported = transformers.AutoTokenizer.from_pretrained(tmp_path)
    assert exported(TEXTS)["input_ids"] == plain(tokenizer(TEXTS))
    assert (
        json.loads((tmp_path / "config.json").read_text())["eos_token_id"] == tokenizer.end_token_id
    )
    assert (tmp_path / "model.safetensors").is_file()
