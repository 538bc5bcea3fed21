"""What transformers' files say beside a tokenizer's own."""

import copy
import inspect
import json
import pickle

import keras
import pytest
import tokenizers
import transformers

import keras_tok as kt
from keras_tok.loading.transformers_classes import DEFAULT_TOKENS
from keras_tok.spec.roles import ROLE_KEYS
from references.pins import COMMITS, pinned_address
from tests.formats import samples
from tests.formats.samples import write
from tests.layers.small import plain, untraced

NAMED = [{"name": "default", "template": "a"}, {"name": "tool_use", "template": "b"}]


def load(folder, config, document=None, files=None, **options):
    own = {"tokenizer.json": document or samples.word_piece_json(), "tokenizer_config.json": config}
    return kt.Tokenizer.from_preset(write(folder, own | (files or {})), **options)


@pytest.mark.parametrize(
    "config",
    [
        {"additional_special_tokens": ["cat"]},
        {"extra_special_tokens": {"audio_token": "cat"}},
        {"image_token": "cat"},
        {"image_token": "<image>", "add_bos_token": True},
        {"pad_token": {"content": "cat", "lstrip": True, "__type": "AddedToken"}},
        {"added_tokens_decoder": {"6": {"content": "cat", "special": False}}},
    ],
    ids=str,
)
def test_a_token_that_the_config_names_is_never_split(config, tmp_path):
    tokenizer, text = load(tmp_path, config), "thecatsat <image>"
    reference = transformers.PreTrainedTokenizerFast.from_pretrained(tmp_path)
    with untraced():
        assert plain(tokenizer(text)) == reference(text, add_special_tokens=False)["input_ids"]


def test_the_side_that_is_cut_is_the_default_of_the_preprocessors(tmp_path):
    tokenizer = load(tmp_path, {"truncation_side": "left"})
    with untraced():
        assert plain(kt.Preprocessor(tokenizer, 3)("the cat")["token_ids"]) == [2, 6, 3]
        assert plain(kt.CausalLMPreprocessor(tokenizer, 2)("the cat")[1]) == [6, 3]
        chosen = kt.Preprocessor(tokenizer, 3, truncation_side="right")
        assert plain(chosen("the cat")["token_ids"]) == [2, 5, 3]


@pytest.mark.parametrize(("stated", "length"), [(77, 77), (int(1e30), None), (None, None)])
def test_the_longest_input_is_known_where_it_is_stated(stated, length, tmp_path):
    assert load(tmp_path, {"model_max_length": stated}).max_length == length


def test_a_longest_input_that_is_no_number_is_refused(tmp_path):
    with pytest.raises(ValueError, match='model_max_length should be a whole number, but is "77"'):
        load(tmp_path, {"model_max_length": "77"})


def test_a_config_that_contradicts_its_file_is_named_and_not_followed(tmp_path):
    document = samples.byte_level_json()
    with pytest.warns(UserWarning, match="add_prefix_space=True"):
        tokenizer = load(tmp_path, {"add_prefix_space": True}, document)
    expected = tokenizers.Tokenizer.from_str(json.dumps(document)).encode("the").ids
    assert plain(tokenizer("the")) == expected


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_config_that_agrees_gives_no_warning(tmp_path):
    assert load(tmp_path, {"do_lower_case": True, "add_prefix_space": True}).vocabulary_size() == 11


def test_beside_a_llama_proto_the_prefix_space_can_be_switched_off(tmp_path):
    config = {"tokenizer_class": "LlamaTokenizer", "add_prefix_space": False, "legacy": False}
    proto = samples.proto(model_type="bpe", remove_extra_whitespaces=False)
    folder = write(tmp_path, {"tokenizer.model": proto, "tokenizer_config.json": config})
    tokenizer = kt.Tokenizer.from_preset(folder)
    assert "".join(tokenizer.id_to_token(tokenizer("the cat"))) == "the▁cat"
    assert tokenizer.decode(tokenizer(" the")) == " the"


def test_capitals_of_any_script_show_a_cased_vocabulary(tmp_path):
    tokens = "\n".join([*samples.BERT_TOKENS, "Москва", "москва"])
    assert plain(kt.Tokenizer.from_preset(write(tmp_path, {"vocab.txt": tokens}))("Москва")) == [11]


def test_a_script_without_case_that_lowercasing_would_decompose_needs_the_option(tmp_path):
    tokens = "\n".join([*samples.BERT_TOKENS, "한국", "서울"])
    with pytest.raises(ValueError, match="3 of its tokens cannot occur"):
        kt.Tokenizer.from_preset(write(tmp_path, {"vocab.txt": tokens}))
    assert plain(kt.Tokenizer.from_preset(tmp_path, lowercase=False)("서울")) == [12]


def test_without_a_template_the_second_text_is_segment_1_but_only_on_request(tmp_path):
    document = samples.byte_level_json()
    expected = tokenizers.Tokenizer.from_str(json.dumps(document)).encode("the", "cat").type_ids
    from_file = load(tmp_path / "file", {}, document)
    from_file.export_to_transformers(tmp_path / "exported")
    of_family = kt.models.GPT2Tokenizer(document["model"]["vocab"], document["model"]["merges"])
    for tokenizer in (from_file, of_family, kt.Tokenizer.from_preset(tmp_path / "exported")):
        with untraced():
            segments = kt.Preprocessor(tokenizer, outputs=["segment_ids"])("the", "cat")
            assert plain(segments["segment_ids"]) == expected and 1 in expected
            assert list(kt.Preprocessor(tokenizer)("the", "cat")) == ["token_ids", "padding_mask"]


@pytest.mark.parametrize(
    ("config", "files", "template"),
    [
        ({}, {}, None),
        ({"chat_template": "a"}, {}, "a"),
        ({"chat_template": NAMED}, {}, {"default": "a", "tool_use": "b"}),
        ({"chat_template": "old"}, {"chat_template.jinja": "\ufeffa\r\nb"}, "a\nb"),
        ({}, {"chat_template.json": {"chat_template": "a"}}, "a"),
        ({"chat_template": "{% broken"}, {}, "{% broken"),
    ],
    ids=str,
)
def test_a_chat_template_travels_with_its_tokenizer(config, files, template, tmp_path):
    tokenizer = load(tmp_path / "model", config, files=files)
    tokenizer.save_to_preset(tmp_path / "saved")
    for folder in ("exported", "model"):
        tokenizer.export_to_transformers(tmp_path / folder)
    copies = [
        tokenizer.with_tokens(["<x>"]),
        pickle.loads(pickle.dumps(tokenizer)),
        copy.deepcopy(tokenizer),
        keras.saving.deserialize_keras_object(keras.saving.serialize_keras_object(tokenizer)),
        *(kt.Tokenizer.from_preset(tmp_path / name) for name in ("saved", "exported", "model")),
        transformers.AutoTokenizer.from_pretrained(tmp_path / "exported"),
    ]
    assert [each.chat_template for each in copies] == [template] * len(copies)


@pytest.mark.network
@pytest.mark.parametrize("name", ["FacebookAI/roberta-base", "distilbert/distilgpt2"])
def test_cls_and_sep_answer_where_transformers_do(name):
    ours = kt.Tokenizer.from_preset(pinned_address(name))
    theirs = transformers.AutoTokenizer.from_pretrained(name, revision=COMMITS[name])
    assert (ours.cls_token_id, ours.sep_token_id) == (theirs.cls_token_id, theirs.sep_token_id)
    assert ours.max_length == theirs.model_max_length


@pytest.mark.parametrize("config", [{"chat_template": [1]}, {"truncation_side": "Right"}], ids=str)
def test_a_slip_in_a_key_is_refused_by_name(config, tmp_path):
    with pytest.raises(ValueError, match=f"tokenizer_config.json: .*{next(iter(config))}"):
        load(tmp_path, config)


def test_a_key_for_the_hub_does_not_become_a_token(tmp_path):
    assert "dummy" not in load(tmp_path, {"use_auth_token": "dummy"}).get_vocabulary()


def with_markers():
    """A byte-level file whose one usual special token could be taken for any role."""
    tokenizer = tokenizers.Tokenizer.from_str(json.dumps(samples.byte_level_json()))
    tokenizer.add_special_tokens(["<|endoftext|>", "<|im_end|>"])
    tokenizer.add_tokens(["<think>", "</think>"])
    return json.loads(tokenizer.to_str())


HELLO = [{"role": "user", "content": "the<think>"}]


@pytest.mark.parametrize(
    "name", ["PreTrainedTokenizerFast", "GPT2Tokenizer", "Qwen2Tokenizer", "LlamaTokenizerFast"]
)
@pytest.mark.parametrize("stated", [{}, {"bos_token": None}], ids=str)
def test_an_unstated_role_is_the_classes_own_and_null_is_none(name, stated, tmp_path):
    config = {"tokenizer_class": name, "eos_token": "<|im_end|>"} | stated
    template = "{{ bos_token }}/{{ unk_token }}/{{ pad_token }}/{{ messages[0].content }}"
    ours = load(tmp_path / "model", config, with_markers(), chat_template=template)
    theirs = transformers.AutoTokenizer.from_pretrained(tmp_path / "model")
    expected = theirs.apply_chat_template(HELLO, chat_template=template, tokenize=False)
    assert (ours.start_token, ours.pad_token) == (theirs.bos_token, theirs.pad_token)
    assert kt.ChatPreprocessor(ours).render(HELLO).numpy().decode() == expected
    ours.export_to_transformers(tmp_path / "out")
    exported = transformers.AutoTokenizer.from_pretrained(tmp_path / "out")
    assert exported.apply_chat_template(HELLO, tokenize=False) == expected
    assert kt.Tokenizer.from_preset(tmp_path / "out").start_token == theirs.bos_token


def test_the_default_tokens_are_those_of_transformers_classes():
    names = {name.lower().replace("_", ""): name for name in dir(transformers)}
    for name, tokens in DEFAULT_TOKENS.items():
        theirs = inspect.signature(getattr(transformers, names[f"{name}tokenizer"])).parameters
        defaults = {key: theirs[key].default for key in ROLE_KEYS.values() if key in theirs}
        assert tokens == {key: token for key, token in defaults.items() if token}, name


def test_control_tokens_are_guarded_and_unused_keys_survive(tmp_path):
    carried = {
        "chat_control_tokens": ["<think>"],
        "sanitize_control_tokens": True,
        "response_template": {"fields": {"content": {}}},
        "made_by": ["someone", 1],
    }
    config = carried | {"chat_template": "{{ messages[0].content }}", "use_auth_token": "dummy"}
    load(tmp_path / "model", config, with_markers()).save_to_preset(tmp_path / "saved")
    tokenizer = kt.Tokenizer.from_preset(tmp_path / "saved")
    ids = plain(kt.ChatPreprocessor(tokenizer)(HELLO)["token_ids"])
    assert tokenizer.token_to_id("<think>") not in ids and tokenizer.decode(ids) == "the<think>"
    tokenizer.export_to_transformers(tmp_path / "out")
    written = json.loads((tmp_path / "out/tokenizer_config.json").read_text())
    assert carried.items() <= written.items() and "use_auth_token" not in written


@pytest.mark.parametrize("own", ["{{ 1 }}", {"rag": "{{ 1 }}"}], ids=str)
def test_an_export_leaves_only_its_own_templates(own, tmp_path):
    stale = {"chat_template.jinja": "old", "additional_chat_templates/tool_use.jinja": "old"}
    (tmp_path / "additional_chat_templates").mkdir()
    write(tmp_path, stale)
    kt.WordPieceTokenizer(samples.BERT_TOKENS, chat_template=own).export_to_transformers(tmp_path)
    assert kt.Tokenizer.from_preset(tmp_path).chat_template == own
    assert transformers.AutoTokenizer.from_pretrained(tmp_path).chat_template == own


def test_a_chat_template_is_source_or_the_name_of_one(tmp_path):
    named = {"chat_template": [{"name": "rag", "template": "{{ 2 }}"}]}
    assert load(tmp_path, named, chat_template="rag").chat_template == "{{ 2 }}"
    with pytest.raises(ValueError, match="For a file, pass its text"):
        load(tmp_path, named, chat_template="chat_template.jinja")


@pytest.mark.parametrize(
    ("stated", "files", "length"),
    [
        (512, {"sentence_bert_config.json": {"max_seq_length": 256.0}}, 256),
        (512, {"config.json": {"max_position_embeddings": 1024}}, 512),
        (1e30, {"config.json": {"model_type": "bart", "max_position_embeddings": 1024}}, 1024),
        (None, {"config.json": {"model_type": "roberta", "max_position_embeddings": 514}}, 512),
        (None, {"config.json": {"text_config": {"max_position_embeddings": 77}}}, 77),
        (None, {"config.json": {"max_position_embeddings": -1}}, None),
    ],
)
def test_the_longest_input_is_the_one_that_the_model_is_run_with(stated, files, length, tmp_path):
    assert load(tmp_path, {"model_max_length": stated}, files=files).max_length == length


def test_sentence_transformers_lowercases_before_a_cased_tokenizer(tmp_path):
    files = {"sentence_bert_config.json": {"do_lower_case": True}}
    tokenizer = load(tmp_path, {}, samples.byte_level_json(), files)
    with untraced():
        assert tokenizer.decode(tokenizer("The CAT")) == "the cat"


def test_generation_stops_at_the_end_token_and_at_those_that_the_model_lists(tmp_path):
    files = {"generation_config.json": {"eos_token_id": [6, 3, 99]}}
    tokenizer = load(tmp_path / "model", {}, files=files)
    tokenizer.export_to_transformers(tmp_path / "out")
    copies = tokenizer, copy.deepcopy(tokenizer), kt.Tokenizer.from_preset(tmp_path / "out")
    assert [each.stop_token_ids for each in copies] == [[3, 6]] * 3
    assert kt.ByteTokenizer().stop_token_ids == []


@pytest.mark.parametrize(
    ("config", "row"),
    [
        ({"tokenizer_class": "MBart50Tokenizer", "src_lang": "de_DE"}, "de_DE cat </s>"),
        ({"tokenizer_class": "MBart50TokenizerFast", "src_lang": None}, "en_XX cat </s>"),
        ({"tokenizer_class": "MBartTokenizer", "src_lang": "de_DE"}, "cat </s> de_DE"),
        (
            {"tokenizer_class": "WhisperTokenizer", "language": "de", "predict_timestamps": True},
            "<|startoftranscript|> <|de|> cat <|endoftext|>",
        ),
        (
            {
                "tokenizer_class": "WhisperTokenizer",
                "language": "German",
                "predict_timestamps": True,
            },
            "<|startoftranscript|> <|de|> cat <|endoftext|>",
        ),
    ],
)
def test_the_language_of_the_config_stands_in_the_template(config, row, tmp_path):
    more = "</s> en_XX de_DE <|startoftranscript|> <|de|> <|endoftext|>"
    tokenizer = load(tmp_path, config | {"additional_special_tokens": more.split()})
    with untraced():
        assert tokenizer.id_to_token(kt.Preprocessor(tokenizer)("cat")["token_ids"]) == row.split()


@pytest.mark.parametrize(
    "config",
    [
        {"auto_map": {"AutoTokenizer": ["a.B", None]}},
        {"fix_mistral_regex": True},
        {"src_lang": "xx"},
        {"tgt_lang": "xx"},
    ],
    ids=str,
)
def test_a_key_that_is_not_followed_is_named(config, tmp_path):
    with pytest.warns(UserWarning, match=f"has {next(iter(config))}="):
        load(tmp_path, config)


def test_a_language_that_whisper_lacks_is_refused(tmp_path):
    with pytest.raises(ValueError, match="`language` is 'klingon'"):
        load(tmp_path, {"tokenizer_class": "WhisperTokenizer", "language": "klingon"})


@pytest.mark.network
@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    "name",
    [
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        "intfloat/e5-small-v2",
        "cross-encoder/ms-marco-MiniLM-L6-v2",
    ],
)
def test_a_published_model_loads_without_a_warning(name):
    assert kt.Tokenizer.from_preset(f"hf://{name}").max_length >= 512


def test_a_model_without_an_input_for_segments_gets_none(tmp_path):
    tokenizer = load(tmp_path, {"model_input_names": ["input_ids", "attention_mask"]})
    assert list(kt.Preprocessor(tokenizer).compute_output_shape(())) == [
        "token_ids",
        "padding_mask",
    ]


@pytest.mark.network
def test_siglip_drops_all_punctuation_as_it_was_trained():
    name, texts = "google/siglip-base-patch16-224", ["and/or", "A <b> c_d, / E."]
    ours = kt.Tokenizer.from_preset(f"hf://{name}")
    theirs = transformers.AutoTokenizer.from_pretrained(name)
    with untraced():
        assert plain(ours(texts)) == theirs(texts, add_special_tokens=False)["input_ids"]
