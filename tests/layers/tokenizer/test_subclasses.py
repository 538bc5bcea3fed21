"""A user's subclass passes its arguments on, and returns its own from `get_config`."""

import copy
import pickle
import pydoc

import keras
import pytest
import tensorflow as tf

import keras_tok as kt
from tests.fixtures.subclasses import HidesDigits, Tagged
from tests.layers import small
from tests.layers.small import plain, untraced

WORDS = small.WORDS.split()
register = keras.saving.register_keras_serializable("test_subclasses")


@register
class WithVocabulary(Tagged, kt.models.BertTokenizer):
    def __init__(self, vocabulary, tag, **options):
        super().__init__(vocabulary, lowercase=True, sequence_length=3, **options)
        self.tag = tag


@register
class WithOtherNames(Tagged, kt.WordPieceTokenizer):
    def __init__(self, words, *, tag):
        super().__init__(words, lowercase=True, sequence_length=3)
        self.tag = tag


@register
class WithStars(Tagged, kt.models.BertTokenizer):
    def __init__(self, *args, tag="default", **options):
        super().__init__(*args, **{"lowercase": True, "sequence_length": 3} | options)
        self.tag, self.shout, self.lowercase = tag, tag.upper(), True


@register
class WithItsOwnVocabulary(Tagged, kt.models.BertTokenizer):
    def __init__(self, tag):
        super().__init__(WORDS, lowercase=True, sequence_length=3)
        self.tag = tag


MAKERS = {
    WithVocabulary: lambda: WithVocabulary(WORDS, "mine"),
    WithOtherNames: lambda: WithOtherNames(WORDS, tag="mine"),
    WithStars: lambda: WithStars(WORDS, tag="mine"),
    WithItsOwnVocabulary: lambda: WithItsOwnVocabulary("mine"),
}


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("cls", MAKERS)
def test_a_subclass_survives_copying_and_saving(cls, tmp_path):
    larger = MAKERS[cls]().with_tokens(["<x>"])
    keras.Sequential([keras.Input((), dtype="string"), larger]).save(tmp_path / "model.keras")
    copies = [
        larger,
        copy.deepcopy(larger),
        pickle.loads(pickle.dumps(larger)),
        copy.deepcopy(kt.Preprocessor(larger)).tokenizer,
        keras.models.load_model(tmp_path / "model.keras").layers[0],
    ]
    with untraced():
        found = [(type(each), each.tag, plain(each("Cat<x>"))) for each in copies]
    assert found == [(cls, "mine", [6, 20, 0])] * len(copies)


def test_loading_runs_the_constructor_of_a_subclass_that_passes_its_arguments_on(tmp_path):
    larger = WithStars(WORDS, tag="mine").with_tokens(["<x>"])
    larger.save_to_preset(tmp_path)
    for each in (larger, copy.deepcopy(larger), WithStars.from_preset(tmp_path, tag="mine")):
        assert (each.shout, each.token_to_id("<x>")) == ("MINE", 20)


def test_a_subclass_that_would_drop_or_contradict_a_folder_is_refused(tmp_path):
    class Deaf(kt.models.BertTokenizer):
        def __init__(self, **_):
            super().__init__(WORDS[:-1])

    kt.models.BertTokenizer(WORDS).save_to_preset(tmp_path)
    with pytest.raises(TypeError, match="must pass `vocabulary` on"):
        Deaf.from_preset(tmp_path)
    with pytest.raises(TypeError, match="lowercase=True, but .* another rule"):
        WithStars.from_preset(tmp_path)


def test_a_step_that_cannot_run_a_subclasses_call_refuses_it(tmp_path):
    hiding = HidesDigits(*small.byte_pair_files(), "#")
    texts = tf.data.Dataset.from_tensors("1")
    for step in (
        kt.Preprocessor,
        lambda tokenizer: kt.Chunker(tokenizer, 8),
        lambda tokenizer: kt.pack_documents(texts, tokenizer, 4),
        lambda tokenizer: tokenizer.export_to_transformers(tmp_path),
    ):
        with pytest.raises(TypeError, match="HidesDigits overrides `call`"):
            step(hiding)
    assert plain(kt.Detokenizer(hiding)(hiding("a1"))) == "a#"


def test_train_on_an_instance_names_retrain():
    with pytest.raises(TypeError, match="`retrain`"):
        small.bert().train(["a b"], max_vocabulary_size=50)


@pytest.mark.parametrize("name", [name for name in kt.__all__ if name.endswith("Preprocessor")])
def test_help_shows_the_options_of_the_rows(name):
    shown = pydoc.render_doc(getattr(kt, name).__init__)
    assert all(f"{option}:" in shown for option in ("padding_side", "outputs", "names"))


def test_a_slip_in_an_argument_of_a_subclass_is_an_error(tmp_path):
    small.bert().save_to_preset(tmp_path)
    with pytest.raises(ValueError, match="tga"):
        WithStars.from_preset(tmp_path, tga="mine")


def test_a_family_is_constructed_through_its_parent(monkeypatch):
    seen = []

    class Watching(kt.WordPieceTokenizer):
        def __init__(self, *args, **options):
            seen.append(type(self))
            super().__init__(*args, **options)

    class Both(kt.models.BertTokenizer, Watching):
        pass

    assert Both(WORDS).token_to_id("cat") == 6 and seen == [Both]
    with pytest.raises(TypeError, match="got oov_token='cat'"):
        kt.models.BertTokenizer(WORDS, oov_token="cat")


def test_an_option_cannot_be_set_afterwards_to_another_value():
    class Mine(kt.CausalLMPreprocessor):
        def __init__(self, tokenizer):
            super().__init__(tokenizer, 4)
            self.sequence_length = 4

    for layer, name in [
        (kt.Preprocessor(small.bert()), "padding_side"),
        (kt.Preprocessor(small.bert()), "tokenizer"),
        (OwnPreprocessor(small.bert()), "padding_side"),
        (WithStars(WORDS), "sequence_length"),
        (kt.CausalLMPreprocessor(small.bert(), 4), "sequence_length"),
        (small.bert(), "pad_token"),
        (small.bert(), "lowercase"),
        (small.bert(), "chat_template"),
        (small.bert(), "padding_side"),
        (kt.CausalLMPreprocessor(small.bert(), 4), "truncation_side"),
    ]:
        with pytest.raises(AttributeError, match=f"Make a new layer.*{name}="):
            setattr(layer, name, "left")
    assert Mine(small.bert()).sequence_length == 4


def test_the_advice_names_a_call_that_takes_the_option():
    with pytest.raises(AttributeError, match=r"`ByteTokenizer\(\.\.\., pad_token="):
        kt.ByteTokenizer().pad_token = "<pad>"
    with pytest.raises(AttributeError, match=r"`BertTokenizer\(\.\.\., vocabulary="):
        small.bert().vocabulary = WORDS


class WithDefaults(kt.models.BertTokenizer):
    def __init__(self, vocabulary, pad_token="[PAD]", **options):
        super().__init__(vocabulary, pad_token=pad_token, **options)
        self.filler = pad_token


class OwnPreprocessor(kt.Preprocessor):
    pass


def test_a_copy_keeps_the_defaults_of_a_subclass_that_is_not_registered():
    copied = pickle.loads(pickle.dumps(OwnPreprocessor(WithDefaults(WORDS))))
    assert type(copied) is OwnPreprocessor and copied.tokenizer.filler == "[PAD]"
