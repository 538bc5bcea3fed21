import json
import pickle

import pytest

from keras_tok.formats.merges import byte_pair_model
from keras_tok.formats.vocabularies import read_vocabulary
from keras_tok.storage import files
from tests.formats import samples
from tests.formats.samples import SAVED_AS, file_with


@pytest.mark.parametrize("how", SAVED_AS)
def test_a_vocab_txt_has_the_same_ids_however_it_was_saved(how, tmp_path):
    tokens = ("[UNK]", "\u2028", "##\u2028", "\x85", "\x0c", " ", "\u3000", '"', "{", "é", "last")
    path = file_with(tmp_path, "vocab.txt", SAVED_AS[how]("\n".join(tokens) + "\n"))
    assert read_vocabulary(path) == tokens


def test_a_blank_line_keeps_its_id_and_is_pointed_out(tmp_path):
    with pytest.warns(UserWarning, match="vocab.txt, line 2 is blank"):
        assert read_vocabulary(file_with(tmp_path, "vocab.txt", "a\n\nb \n")) == ("a", "", "b")


@pytest.mark.parametrize("how", SAVED_AS)
def test_vocab_json_and_merges_are_the_same_however_they_were_saved(how, tmp_path):
    vocabulary, merges = samples.vocabulary_and_merges()
    model = samples.byte_level_json()["model"]
    tokens = read_vocabulary(file_with(tmp_path, "vocab.json", SAVED_AS[how](vocabulary + "\n")))
    assert {token: index for index, token in enumerate(tokens)} == model["vocab"]
    spaced = merges.replace("\n", " \n\n", 5)
    found = read_merges(file_with(tmp_path, "merges.txt", SAVED_AS[how](spaced)), tokens)
    assert list(found) == [model["vocab"][part] for pair in model["merges"] for part in pair]


def test_a_dict_may_be_in_any_order_and_leave_ids_unused():
    assert read_vocabulary({"b": 3, "a": 0}) == ("a", None, None, "b")


def test_a_merge_may_begin_with_a_hash_and_a_repeated_one_ranks_last():
    assert read_merges(["a b", "# #", ("a", "b")], ("#", "##", "a", "b", "ab")) == (0, 0, 2, 3)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("vocab.txt", b"", "is empty"),
        ("vocab.txt", b"\n \n", "empty but for blank lines"),
        ("vocab.txt", b"a\nb\ncaf\xe9\n", "line 3: this is not UTF-8"),
        ("vocab.txt", "#version: 0.2\na b\n", "merges file"),
        ("vocab.txt", "the\t120\ncat\t7\n", "line 1.* is not one token"),
        ("vocab.txt", "version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        ("vocab.txt", "<!DOCTYPE html>\n<p>404", "web page"),
        ("vocab.txt", pickle.dumps(["a"]), "pickle, which is never loaded"),
        ("spiece.model", b"\n\x0e\n\x05<unk>", "SentencePiece model"),
        ("vocab.json", '{"a": 0, "b', "line 1, column 10.*cut off"),
        ("vocab.json", '{"a": 0, "b": 0}', "'a' and 'b' both have the id 0"),
        ("vocab.json", '{"a": "0"}', "the id of 'a'"),
        ("vocab.json", '{"a": 4000000000}', "ids can be unused"),
        ("vocab.json", '{"\\ud800": 0}', "lone surrogate"),
        ("vocab.json", "{}", "no tokens"),
        ("vocab.json", json.dumps({"model": {"vocab": {}}}), "Tokenizer.from_file"),
        ("vocab.json", "[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_vocabulary_file_is_named_with_the_cause(name, content, cause, tmp_path):
    with pytest.raises(ValueError, match=f"{name}.*{cause}"):
        read_vocabulary(file_with(tmp_path, name, content))


def test_brackets_inside_tokens_do_not_count_as_nesting(tmp_path):
    tokens = ("[" * 100, '\\"' + "{" * 100, "\\", "[[" * 50 + '"')
    path = file_with(tmp_path, "vocab.json", {token: id_ for id_, token in enumerate(tokens)})
    assert read_vocabulary(path) == tokens


def test_a_missing_file_a_folder_and_an_oversized_file_are_refused(tmp_path):
    with pytest.raises(FileNotFoundError, match="vocab.txt does not exist"):
        read_vocabulary(tmp_path / "vocab.txt")
    with pytest.raises(IsADirectoryError, match="is a folder"):
        read_vocabulary(tmp_path)
    with open(tmp_path / "huge.txt", "wb") as sparse:
        sparse.truncate(files.MAX_FILE_BYTES + 1)
    with pytest.raises(ValueError, match="huge.txt is over the limit of 256 MiB"):
        read_vocabulary(tmp_path / "huge.txt")


@pytest.mark.parametrize("source", [None, 3, b"a\nb", {"a", "b"}])
def test_a_vocabulary_of_another_type_is_refused(source):
    with pytest.raises(TypeError, match="a path, a list of tokens or a dict"):
        read_vocabulary(source)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("a b a", "'a b a' is not a pair"),
        ("ab", "'ab' is not a pair"),
        ("b a", "needs the token 'ba'"),
    ],
)
def test_a_bad_merge_is_named_by_its_line(line, cause, tmp_path):
    path = file_with(tmp_path, "merges.txt", f"#version: 0.2\na b\n{line}\n")
    with pytest.raises(ValueError, match=f"merges.txt, line 3: .*{cause}"):
        read_merges(path, ("a", "b", "ab"))


def test_merges_that_are_cut_off_between_two_lines_are_noticed(tmp_path):
    vocabulary, merges = samples.vocabulary_and_merges()
    tokens, lines = read_vocabulary(json.loads(vocabulary)), merges.splitlines(keepends=True)
    with pytest.raises(ValueError, match="no merge for 30 tokens.*cut off"):
        read_merges(file_with(tmp_path, "merges.txt", "".join(lines[:-30])), tokens)
    with pytest.warns(UserWarning, match="no merge for 2 tokens"):
        read_merges(file_with(tmp_path, "merges.txt", "".join(lines[:-2])), tokens)


def test_html_tags_can_be_tokens_but_an_error_page_is_none(tmp_path):
    tokens = ("<html>", "<body>", "</body>", "></", "new york", "</html>")
    assert read_vocabulary(file_with(tmp_path, "vocab.txt", "\n".join(tokens))) == tokens
    page = "<html>\r\n<head><title>404</title></head>\r\n</html>"
    with pytest.raises(ValueError, match="web page"):
        read_vocabulary(file_with(tmp_path, "vocab.txt", page))


def read_merges(source, tokens):
    return byte_pair_model(tokens, source).merges
