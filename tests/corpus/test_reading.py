import csv
import gzip
import io
import json

import pytest

from keras_tok.corpus import lines
from keras_tok.corpus.reading import expand_paths, read_texts
from tests.formats.samples import SAVED_AS, file_with

TEXTS = ["plain", ' spaced; "quoted", é 😀 ', "one\u2028line\x85still\x0c", "two\nlines", "a\tb\0"]


def read(folder, name, content, field=None, **options):
    path = file_with(folder, name, content)
    return [text.decode() for text in read_texts(str(path), field, **options)]


def table(delimiter, header=("id", "text", "label")):
    written = io.StringIO()
    rows = [header, *([number, text, "x"] for number, text in enumerate(TEXTS))]
    csv.writer(written, delimiter=delimiter, lineterminator="\n").writerows(rows)
    return written.getvalue()


JSON_LINES = "".join(json.dumps({"id": 1, "text": t}, ensure_ascii=False) + "\n" for t in TEXTS)
CLEAN = {
    "a.txt": ("\n".join(TEXTS[:3]) + "\n", TEXTS[:3]),
    "a.jsonl": (JSON_LINES, TEXTS),
    "a.csv": (table(","), TEXTS),
    "a.tsv": (table("\t"), TEXTS),
}


@pytest.mark.parametrize("name", CLEAN)
@pytest.mark.parametrize("how", SAVED_AS)
def test_a_file_gives_the_same_texts_however_it_was_saved_named_or_packed(name, how, tmp_path):
    content, texts = CLEAN[name]
    raw = SAVED_AS[how](content)
    assert read(tmp_path, name, raw) == texts
    assert read(tmp_path, name.upper() + ".gz", gzip.compress(raw)) == texts
    assert read(tmp_path, "unnamed", raw) == texts


@pytest.mark.parametrize(
    "content",
    [
        table(";"),
        table("|"),
        table(",", ("ID", " Text ", "Label")),
        table(",").replace("\n1,", "\n\n,,\n1,"),
        table(",").replace("\n1,", "\n\ufeffid,text,label\n1,"),
        table(",").replace(",x\n", ",x,\n"),
    ],
    ids=["semicolons", "bars", "case", "empty rows", "joined files", "trailing commas"],
)
def test_a_table_is_read_as_spreadsheets_write_it(content, tmp_path):
    assert read(tmp_path, "a.csv", content) == TEXTS


@pytest.mark.parametrize("title", ["Reviews, 2024\n\n", "Text;;\n;;\n", "sep=;\n\n"])
def test_a_title_above_the_header_is_skipped_and_pointed_out(title, tmp_path):
    with pytest.warns(UserWarning, match="a.csv: the header is on line 3"):
        assert read(tmp_path, "a.csv", title + table(";")) == TEXTS


@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        ("a.txt", "a\n\n \nb\rc\n", ["a", "b\rc"]),
        ("a.txt", "Well, text, like this\n{curly}\n", ["Well, text, like this", "{curly}"]),
        ("a.jsonl", '{"Text": "a"}\n\n\ufeff{"text": ""}\n"b"', ["a", "", "b"]),
        ("a.csv", 'text\none, two\n"a ""b"""\n', ["one, two", 'a "b"']),
        ("a.csv", "id,text\n1,\n", [""]),
        ("a.csv", 'id,text\r\n1,"a\nb\r\nc"\r\n', ["a\nb\r\nc"]),
        ("a.csv", 'id, text\n1, "a, b"\n', ["a, b"]),
        ("a.csv", f"text,id\n{'a' * 200_000},1\n", ["a" * 200_000]),
        ("a.tsv", 'text\tid\n"Hi," she said\t1\n"open\t2\n', ['"Hi," she said', '"open']),
        ("a.csv", 'id,text\r1,"a\nb"\r', ["a\nb"]),
    ],
    ids=range(10),
)
def test_only_blank_lines_and_empty_rows_are_left_out(name, content, texts, tmp_path):
    assert read(tmp_path, name, content) == texts


@pytest.mark.parametrize("content", ["", "id,text\n"])
def test_a_file_without_texts_is_pointed_out(content, tmp_path):
    with pytest.warns(UserWarning, match="a.csv has no texts"):
        assert read(tmp_path, "a.csv", content) == []


def test_the_field_format_and_encoding_can_be_named(tmp_path):
    assert read(tmp_path, "a.txt", '{"body": "a", "text": "b"}', "body") == ["a"]
    assert read(tmp_path, "a.csv", "id,text\n", input_format="text") == ["id,text"]
    assert read(tmp_path, "a.tsv", 'id\ttext\n1\t"a"', input_format="plain-tsv") == ['"a"']
    assert read(tmp_path, "a.txt", b"caf\xe9", encoding="cp1252") == ["café"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.txt", b"fine\n" * 30_000 + b"caf\xe9\n", "line 30001: this is not valid UTF-8"),
        ("a.txt", "a\nb".encode("utf-16")[:-1], "line 2: this is not valid UTF-16"),
        ("a.txt.gz", gzip.compress(b"a\n" * 99)[:-9], "line 1: the gzip data is cut off"),
        ("a.jsonl", '{"text": "a"}\n{"text": "b', "line 2: .* is not valid JSON"),
        ("a.jsonl", '{"body": "a"}', "line 1: this object has no key 'text'. It has 'body'"),
        ("a.jsonl", '{"text": null}', "line 1: 'text' is null"),
        ("a.jsonl", '{"text": "\\ud83d"}', "line 1: .*surrogate"),
        ("a.jsonl", "[" * 100_000, "line 1: .*too deeply nested"),
        ("a.json", '[{"text": "a"}]', "line 1: this is a JSON list"),
        ("a.csv", "id,body\n1,a\n", "line 1: no header has a column 'text'"),
        ("a.csv", "Text,TEXT\na,b\n", "line 1: 2 columns are named 'text'"),
        ("a.csv", "id,text\n1,a\n2,b, c\n", "line 3: this row has 3 cells, and the header has 2"),
        ("a.csv", "text,id\na\nb,1\n", "line 2: this row has 1 cells"),
        ("a.csv", 'id,text\n1,"a\n2,b\n', "line 2: a quote in this row is not closed"),
        ("a.parquet", b"PAR1\x15\x04", "is not text, but a Parquet file"),
    ],
    ids=range(15),
)
def test_a_broken_or_ambiguous_file_is_named_with_its_line(name, content, cause, tmp_path):
    with pytest.raises(ValueError, match=f"{name},? {cause}"):
        read(tmp_path, name, content)


def test_an_endless_line_is_refused_without_being_held(tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "MAX_LINE_CHARACTERS", 100)
    with pytest.raises(ValueError, match="line 2: this line is over"):
        read(tmp_path, "a.txt", "short\n" + "long" * 100)


def test_globs_expand_in_order_and_must_match(tmp_path):
    paths = [str(file_with(tmp_path, name, "x")) for name in ("b.txt", "a.txt", "[c].csv")]
    assert expand_paths([paths[2], tmp_path / "*.txt"]) == paths[::-1]
    with pytest.raises(FileNotFoundError, match=r"No file matches .*\*.tsv"):
        expand_paths(tmp_path / "*.tsv")
    with pytest.raises(IsADirectoryError, match="is a folder"):
        expand_paths(tmp_path)


@pytest.mark.filterwarnings("ignore:.*taken for a title")
@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        ("a.csv", "text\na\nb; text; c\n", ["a", "b; text; c"]),
        ("a.csv", "text\na\nc, text\na, b\n", ["a", "c, text", "a, b"]),
        ("a.csv", "Export;Text;2024\n\nid;label;text\n1;pos;hello\n", ["hello"]),
        ("a.csv", "Dataset:,Text\nid,text\n1,hello\n", ["hello"]),
        ("a.csv", "id,Text,kind\n1,hello,text\n", ["hello"]),
        ("a.csv", "label,text\npos,text\nneg,b\n", ["text", "b"]),
        ("unnamed", "My title\nid,text\n1,hello\n", ["hello"]),
        ("unnamed", "Use\nid,text\nas columns\n", ["Use", "id,text", "as columns"]),
        ("a.txt", "My title\nid,text\n1,hello\n", ["My title", "id,text", "1,hello"]),
    ],
)
def test_the_header_is_told_from_other_lines_that_name_the_field(name, content, texts, tmp_path):
    assert read(tmp_path, name, content) == texts


def test_unnamed_json_lines_without_the_field_are_not_taken_for_plain_text(tmp_path):
    with pytest.raises(ValueError, match="no key 'text'"):
        read(tmp_path, "unnamed", '{"content": "hello"}\n')


def test_a_stray_quote_in_one_column_is_explained(tmp_path):
    with pytest.raises(ValueError, match="line 2.*the line's end expected"):
        read(tmp_path, "a.csv", 'text\n"Hi," he said\n')
