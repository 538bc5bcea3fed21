import json

import pytest
import sentencepiece
import tokenizers
from huggingface_hub import hf_hub_download

import keras_tok as kt
from keras_tok.loading.presets import PRESETS
from references.data import HARD_TEXTS, shared_path
from references.libraries import XLNetReference
from references.pins import pinned_address
from tests.formats import samples


def tokens_of(tokenizer, ids):
    return [tokenizer.id_to_token(id_) for id_ in ids.numpy()]


@pytest.mark.network
def test_xlm_r_moves_the_ids_on_top_of_the_unaltered_proto():
    preset = PRESETS["xlm_roberta_base_multi"]
    path = hf_hub_download(preset.repository, "sentencepiece.bpe.model", revision=preset.commit)
    reference = sentencepiece.SentencePieceProcessor(model_file=path)
    pieces = reference.id_to_piece(list(range(3, len(reference))))
    tokenizer = kt.models.XLMRobertaTokenizer(path)

    assert tokenizer.vocabulary_size() == 250002
    assert tokenizer.get_vocabulary() == ["<s>", "<pad>", "</s>", "<unk>", *pieces, "<mask>"]
    assert [tokenizer.token_to_id(t) for t in ("<unk>", ",", "<mask>")] == [3, 4, 250001]
    assert [tokenizer.id_to_token(id_) for id_ in (1, 4, 250001)] == ["<pad>", ",", "<mask>"]
    assert tokenizer("Hello world\0").numpy().tolist() == [35378, 8999, 3]
    assert tokenizer.detokenize([35378, 8999, 4, 3, 250001]) == "Hello world,<unk><mask>"
    assert kt.SentencePieceTokenizer(path)(HARD_TEXTS).to_list() == reference.encode(HARD_TEXTS)


def test_xlm_r_refuses_a_proto_whose_ids_its_move_would_scramble():
    with pytest.raises(ValueError, match="XLM-R's ids assume <unk>, <s>, </s>"):
        kt.models.XLMRobertaTokenizer(samples.proto(pad_id=0, unk_id=3))


def test_a_self_trained_albert_leaves_no_stray_space_mark(tmp_path):
    with open(tmp_path / "spiece.model", "wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(["a b", "b a", "a a b"]),
            model_writer=file,
            model_type="word",
            vocab_size=5,
            minloglevel=2,
        )
    with pytest.warns(UserWarning, match=r"ALBERT needs.*\[CLS\] is 5.*embedding table"):
        tokenizer = kt.models.AlbertTokenizer.from_preset(tmp_path)
    ids = kt.Preprocessor(tokenizer)("a\n b")["token_ids"]
    assert tokens_of(tokenizer, ids) == ["[CLS]", "▁a", "▁b", "[SEP]"]


@pytest.mark.filterwarnings("ignore:The vocabulary lacks")
@pytest.mark.parametrize(
    ("token", "expected", "decoded"),
    [
        ("<special>", "A Ġ <special> Ġ t o k e n .", "A <special> token."),
        (kt.AddedToken("<special>", lstrip=True), "A <special> Ġ t o k e n .", "A<special> token."),
        (kt.AddedToken("<special>", rstrip=True), "A Ġ <special> t o k e n .", "A <special>token."),
    ],
)
def test_a_special_token_of_a_self_trained_gpt2_stays_whole(token, expected, decoded, tmp_path):
    trained = tokenizers.ByteLevelBPETokenizer()
    trained.train_from_iterator(
        ["Training data including a <special> token."],
        special_tokens=["<special>"],
        show_progress=False,
    )
    tokenizer = kt.models.GPT2Tokenizer(*trained.save_model(str(tmp_path)), special_tokens=[token])
    ids = tokenizer("A <special> token.")
    assert tokens_of(tokenizer, ids) == expected.split()
    assert tokenizer.detokenize(ids) == decoded


@pytest.mark.network
def test_albert_from_the_hub_rewrites_quotes_and_the_preset_does_not():
    preset = kt.Tokenizer.from_preset("albert_large_en_uncased")
    hub = kt.Tokenizer.from_preset(pinned_address("albert/albert-base-v2"))
    assert type(preset) is type(hub) is kt.models.AlbertTokenizer
    assert "".join(tokens_of(preset, preset("so''"))) == "▁so''"
    assert "".join(tokens_of(hub, hub("so''"))) == '▁so"'


def test_xlnet_splits_commas_ends_with_cls_and_pads_on_the_left():
    tokenizer = kt.Tokenizer.from_preset(shared_path("public/vocab/xlnet"))
    assert type(tokenizer) is kt.models.XLNetTokenizer
    inputs = kt.Preprocessor(tokenizer, 8)("in 2009,", "in")
    assert inputs["token_ids"].numpy().tolist() == [5, 25, 1307, 19, 4, 25, 4, 3]
    assert inputs["segment_ids"].numpy().tolist()[1:] == [0, 0, 0, 0, 1, 1, 2]


def test_an_xlnet_of_ones_own_follows_the_pre_training_code(tmp_path):
    symbols = "<cls>,<sep>,<pad>,<mask>,<eod>"
    joins = {"model_type": "bpe", "split_by_number": False, "split_by_unicode_script": False}
    proto = samples.proto(control_symbols=symbols, **joins)
    path = samples.file_with(tmp_path, "spiece.model", proto)
    tokenizer, reference = kt.Tokenizer.from_preset(tmp_path), XLNetReference(str(path))
    assert type(tokenizer) is kt.models.XLNetTokenizer
    assert any(piece[-2:] == "1," for piece in tokenizer.get_vocabulary())  # the comma rule applies
    assert tokenizer(samples.SENTENCES).to_list() == list(map(reference.encode, samples.SENTENCES))
    inputs = kt.Preprocessor(tokenizer, 6)("a", "a")
    assert tokens_of(tokenizer, inputs["token_ids"]) == [
        "<pad>",
        "▁a",
        "<sep>",
        "▁a",
        "<sep>",
        "<cls>",
    ]
    assert inputs["segment_ids"].numpy().tolist() == [0, 0, 0, 1, 1, 2]


def test_a_falcon_of_ones_own_splits_at_punctuation_and_after_three_digits():
    steps = tokenizers.pre_tokenizers
    trained = tokenizers.ByteLevelBPETokenizer()
    texts = ["1000 1000 1234567, it's it's...", *samples.TEXTS]
    trained.train_from_iterator(texts, 600, 1, False, [">>TITLE<<", "<|endoftext|>"])
    model = json.loads(trained.to_str())["model"]
    as_gpt2 = [encoding.ids for encoding in trained.encode_batch(texts)]
    trained.pre_tokenizer = steps.Sequence(
        [
            steps.Punctuation("contiguous"),
            steps.ByteLevel(add_prefix_space=False),
            steps.Digits(),
            steps.Split(tokenizers.Regex("[0-9][0-9][0-9]"), "isolated"),
        ]
    )
    expected = [encoding.ids for encoding in trained.encode_batch(texts)]
    tokenizer = kt.models.FalconTokenizer(model["vocab"], model["merges"])
    assert tokenizer(texts).to_list() == expected != as_gpt2


def test_t5_counts_its_sentinels_backwards_from_the_last_id():
    proto = samples.proto(pad_id=0, eos_id=1, unk_id=2, bos_id=-1)
    tokenizer = kt.models.T5Tokenizer(proto, extra_ids=2)
    size = len(sentencepiece.SentencePieceProcessor(model_proto=proto))
    assert tokenizer.get_vocabulary()[size:] == ["<extra_id_1>", "<extra_id_0>"]
    assert (tokenizer.pad_token_id, tokenizer.end_token_id, tokenizer.start_token) == (0, 1, None)


def test_falcon_from_its_vocabulary_splits_as_its_tokenizer_json_does():
    path = shared_path("public/vocab/falcon/tokenizer.json")
    model = json.loads(path.read_bytes())["model"]
    tokenizer = kt.models.FalconTokenizer(model["vocab"], model["merges"])
    texts = [*HARD_TEXTS, "1000 it's 1234567...>>TITLE<< ²³"]
    reference = tokenizers.Tokenizer.from_file(str(path)).encode_batch(texts)
    assert tokenizer(texts).to_list() == [encoding.ids for encoding in reference]


def test_bert_gives_the_special_tokens_that_it_lacks_the_next_ids():
    with pytest.warns(UserWarning, match="new ids") as warned:
        tokenizer = kt.models.BertTokenizer(["a", "[PAD]"])
    assert "[UNK] is 2" in str(warned[0].message)
    assert tokenizer("a b [SEP]").numpy().tolist() == [0, 2, 4]
