import base64
import hashlib
import json
import zlib
from dataclasses import replace

import pytest

import keras_tok as kt
from keras_tok.formats import saved
from keras_tok.formats.tokenizer_json.read import spec_from_tokenizer_json
from keras_tok.spec import Spec, WordLevel
from tests.formats import samples

SMALL = Spec(WordLevel(("<unk>", None, "a")))
SMALL_JSON = (
    '{"format_version":1,"spec":{"type":"Spec","model":{"type":"WordLevel",'
    '"tokens":["<unk>",null,"a"]}}}'
)


def packed(text):
    return base64.b64encode(zlib.compress(text.encode())).decode()


@pytest.mark.parametrize(
    "make", [samples.byte_level_json, samples.word_piece_json, samples.unigram_json]
)
def test_a_packed_spec_comes_back_equal(make):
    spec = spec_from_tokenizer_json(make(), "sample")
    assert saved.decompress_spec(saved.compress_spec(spec)) == spec


def test_version_1_still_opens():
    assert saved.decompress_spec(packed(SMALL_JSON)) == SMALL


def test_version_2_without_chat_tokens_still_gives_a_template_its_roles():
    roles = '"roles":{"type":"Roles","end":"a"}'
    config = kt.ByteTokenizer().get_config()
    earlier = packed(f"{SMALL_JSON[:-2]},{roles}}}}}".replace(":1,", ":2,"))
    tokenizer = kt.Tokenizer.from_config(config | {"spec": earlier})
    chat = kt.ChatPreprocessor(tokenizer, chat_template="{{ messages[0].content + eos_token }}")
    assert chat.render([{"role": "user", "content": "b"}]) == "ba"
    assert tokenizer.stop_token_ids == [2]


def test_a_fingerprint_covers_the_bare_ids_and_nothing_else():
    described = '{"type":"Spec","model":{"type":"WordLevel","tokens":["<unk>",null,"a"]}}'
    assert saved.fingerprint(SMALL) == hashlib.sha256(described.encode()).hexdigest()
    assert saved.fingerprint(replace(SMALL, trailing_ids=(0,))) != saved.fingerprint(SMALL)
    dressed = replace(SMALL, max_length=9, padding_side="left", chat_templates=(("a", "b"),))
    assert saved.fingerprint(dressed) == saved.fingerprint(SMALL)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (packed(SMALL_JSON.replace(":1,", ":99,")), "format version 99.*Upgrade"),
        (packed(SMALL_JSON.replace('"WordLevel"', '"os.system"')), "spec.model cannot be"),
        (packed(SMALL_JSON.replace('"tokens"', '"words"')), "unknown field, 'words'"),
        (packed(SMALL_JSON.replace("null", "7")), r"spec.model.tokens\[1\] cannot be 7"),
        (packed(SMALL_JSON)[:-8], "cut off"),
        ("not base64!", "damaged"),
    ],
)
def test_a_damaged_or_newer_spec_is_refused(text, cause):
    with pytest.raises(ValueError, match=cause):
        saved.decompress_spec(text)


def test_unpacking_stops_at_the_size_limit(monkeypatch):
    monkeypatch.setattr(saved, "MAX_FILE_BYTES", 1000)
    with pytest.raises(ValueError, match="more than the limit"):
        saved.decompress_spec(packed(" " * 10**6))


def test_a_preset_folder_keeps_the_class_and_options_and_wins_over_other_files(tmp_path):
    folder = samples.write(tmp_path / "saved", {"tokenizer.json": samples.byte_level_json()})
    options = {"sequence_length": 5, "output_dtype": "int64", "special_tokens": ["<new>"]}
    kt.models.BertTokenizer(samples.BERT_TOKENS, lowercase=True, **options).save_to_preset(folder)
    loaded = kt.Tokenizer.from_preset(folder)
    assert type(loaded) is kt.models.BertTokenizer
    ids = loaded("The cats<new>")
    assert (ids.numpy().tolist(), ids.dtype) == ([5, 6, 7, 11, 0], "int64")
    assert kt.Tokenizer.from_file(folder / "keras_tok.json", sequence_length=2).sequence_length == 2


def test_a_preset_folder_can_name_only_a_tokenizer_class(tmp_path):
    document = json.loads(SMALL_JSON) | {"class": "export_saved_model", "options": {}}
    with pytest.raises(ValueError, match="'export_saved_model' is not a tokenizer"):
        kt.Tokenizer.from_preset(samples.write(tmp_path, {"keras_tok.json": document}))


def test_a_flag_that_is_only_truthy_saves_and_opens_even_from_version_1():
    tokenizer = kt.ByteTokenizer(special_tokens=[kt.AddedToken("<x>", normalized=1, lstrip=None)])
    assert kt.ByteTokenizer.from_config(tokenizer.get_config()).token_to_id("<x>") == 256
    token = '{"type":"AddedToken","content":"a","normalized":1,"lstrip":null}'
    earlier = f'{SMALL_JSON[:-2]},"added":[{{"type":"Added","id":2,"token":{token}}}]}}}}'
    assert saved.decompress_spec(packed(earlier)).added[0].token == kt.AddedToken(
        "a", normalized=True
    )
