"""A user's subclass keeps what its own `__init__` sets."""

import copy
import pickle

import keras
import pytest

import keras_tok as kt
from tests.layers import small
from tests.layers.small import plain, untraced

WORDS = small.WORDS.split()
register = keras.saving.register_keras_serializable("test_subclasses")


class Tagged:
    def get_config(self):
        return {**super().get_config(), "tag": self.tag}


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
        self.tag = tag


@register
class WithItsOwnVocabulary(Tagged, kt.models.BertTokenizer):
    def __init__(self, tag):
        super().__init__(WORDS, lowercase=True, sequence_length=3)
        self.tag = tag
        self.max_length, self.chat_template, self.vocab_size = 1, 2, 3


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
    larger.save_to_preset(tmp_path)
    copies = [
        larger,
        copy.deepcopy(larger),
        pickle.loads(pickle.dumps(larger)),
        copy.deepcopy(kt.Preprocessor(larger)).tokenizer,
        keras.models.load_model(tmp_path / "model.keras").layers[0],
        cls.from_preset(tmp_path, tag="mine"),
    ]
    with untraced():
        found = [(type(each), each.tag, plain(each("Cat<x>"))) for each in copies]
    assert found == [(cls, "mine", [6, 20, 0])] * len(copies)


@pytest.mark.parametrize("cls", [WithVocabulary, WithOtherNames, WithItsOwnVocabulary])
def test_where_its_init_cannot_run_it_loads_with_a_warning(cls, tmp_path):
    small.bert().save_to_preset(tmp_path)
    for load in (
        lambda: cls.from_preset(tmp_path),
        lambda: cls.from_config(small.bert().get_config()),
    ):
        with pytest.warns(UserWarning, match="without running its __init__.*tag"):
            tokenizer = load()
        assert type(tokenizer) is cls and not hasattr(tokenizer, "tag")
        assert tokenizer.token_to_id("cat") == 6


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
    with pytest.raises(TypeError, match="takes no `oov_token`"):
        kt.models.BertTokenizer(WORDS, oov_token="cat")


def test_an_option_cannot_be_set_afterwards_but_a_subclass_keeps_its_attributes():
    class Mine(kt.CausalLMPreprocessor):
        def __init__(self, tokenizer):
            super().__init__(tokenizer, 4)
            self.sequence_length = self.padding = 4

    for layer, name in [
        (kt.Preprocessor(small.bert()), "padding_side"),
        (kt.Preprocessor(small.bert()), "tokenizer"),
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
    assert WithItsOwnVocabulary("mine").max_length == 1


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
