import bz2
import csv
import gzip
import io
import json
import lzma
import random
import tarfile

import pyarrow
import pytest

from keras_tok.corpus import text_files
from keras_tok.corpus.batches import enlarged
from keras_tok.corpus.paths import expand_paths
from keras_tok.corpus.rows import ReadOptions, text_batches
from references.data import ROOT
from tests.formats.samples import SAVED_AS, file_with, read_texts

TEXTS = ["plain", ' spaced; "quoted", é 😀 ', "one\u2028line\x85still\x0c", "two\nlines", "a\tb"]


def read(folder, name, content, field=None, **options):
    path = file_with(folder, name, content)
    return [text.decode() for text in read_texts(str(path), field, **options)]


def table(delimiter, header=("id", "text", "label")):
    written = io.StringIO()
    rows = [header, *([number, text, "x"] for number, text in enumerate(TEXTS))]
    csv.writer(written, delimiter=delimiter, lineterminator="\n").writerows(rows)
    return written.getvalue()


def zstd(raw):
    return pyarrow.compress(raw, "zstd", asbytes=True)


def tar_archive():
    written = io.BytesIO()
    with tarfile.open(fileobj=written, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a.txt"))
    return written.getvalue()


pytestmark = pytest.mark.filterwarnings("error::UserWarning")

COMPRESSORS = {".gz": gzip.compress, ".bz2": bz2.compress, ".xz": lzma.compress, ".zst": zstd}
LONG_TSV = "id\ttext\n" + "1\tone\n" * 30_000
JSON_LINES = "".join(json.dumps({"id": 1, "text": t}, ensure_ascii=False) + "\n" for t in TEXTS)
CLEAN = {
    "a.txt": ("\n".join(TEXTS[:3]) + "\n", TEXTS[:3]),
    "a.jsonl": (JSON_LINES, TEXTS),
    "a.csv": (table(","), TEXTS),
    "a.tsv": (table("\t"), TEXTS),
}


@pytest.mark.parametrize("name", CLEAN)
@pytest.mark.parametrize("how", [how for how in SAVED_AS if "unmarked" not in how])
def test_a_file_gives_the_same_texts_however_it_was_saved_named_or_packed(name, how, tmp_path):
    content, texts = CLEAN[name]
    raw = SAVED_AS[how](content)
    assert read(tmp_path, name, raw) == texts
    for suffix, compress in COMPRESSORS.items():
        assert read(tmp_path, name.upper() + suffix, compress(raw[:9]) + compress(raw[9:])) == texts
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
def test_a_title_above_the_header_is_skipped(title, tmp_path):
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
        ("a.txt.gz", gzip.compress(b"a\n" * 99)[:-9], "line 1: the compressed data is cut off"),
        ("a.jsonl", '{"text": "a"}\n{"text": "b', "line 2: .* is not valid JSON"),
        ("a.jsonl", '{"body": "a"}', "line 1: there is no key 'text'. It has 'body'"),
        ("a.jsonl", '{"text": null}', "line 1: 'text' is null"),
        ("a.jsonl", '{"text": "\\ud83d"}', "line 1: .*surrogate"),
        ("a.jsonl", "[" * 100_000, "line 1: .*recursion"),
        ("a.json", '["1", "a"]\n["2", "b"]', "line 2: a row is a list"),
        ("a.csv", "id,body\n1,a\n", "line 1: no header has a column 'text'"),
        ("a.csv", "Text,TEXT\na,b\n", "line 2: 2 columns are named 'text'"),
        ("a.csv", "text,text\na,b\n", "line 2: 2 columns are named 'text'"),
        ("a.csv", "id,text\n1,a\n2,b, c\n", "line 3: this row has 3 cells, and the header has 2"),
        ("a.csv", "text,id\na\nb,1\n", "line 2: this row has 1 cells"),
        ("a.csv", 'id,text\n1,"a\n2,b\n', "line 2: a quote in this row is not closed"),
        ("a", b"PAR1\x15\x04", "is not text, but Parquet"),
        ("a.tar.gz", tar_archive(), "is not text, but a tar archive"),
        ("a.txt.bz2", bz2.compress(b"a")[:-9], "line 1: the compressed data is cut off"),
        ("a.txt.xz", lzma.compress(b"a")[:-9], "line 1: the compressed data is cut off"),
        ("a.txt.zst", zstd(b"a\n" * 99)[:-3], "line 1: the compressed data is cut off"),
        ("a.csv", "id,text,note\n1,a,x\n2,b,c,\n", "line 3: this row has 4 cells"),
        ("a.tsv", LONG_TSV + '1\t"a\n2\tb"\n', "line 30002: .*joins 2 lines.*plain-tsv"),
        ("a.jsonl", '{"text": "a"},{"text": "b"}', "line 1: .* is not valid JSON"),
        ("a.txt", "a\nb\0", "line 2: this holds NUL.*--encoding"),
        ("a.tsv", 'text\n"a\nb"\n', "line 2: .*joins 2 lines.*plain-tsv"),
        ("a.tsv", 'id\ttext\n1\t"a\n2\tb"\n', "line 2: .*joins 2 lines.*plain-tsv"),
        ("a.tsv", 'id\ttext\n1\t"if a:\n\tb"\n', "line 2: .*--input-format tsv"),
        ("a.csv", "text\na\ntext\nb\n", "line 3: this line can be a header again"),
        ("a.csv", "word,text\na,b\nText,Word\nc,d\n", "line 3: this line can be a header again"),
        ("a.csv", "id,text\n1,a\n2,b,\n", "line 3: this row has 3 cells"),
        (
            "a.csv",
            "Dataset:,Text\nid,text\n1,hello\n",
            "line 2: this can be the header, but line 1",
        ),
        ("a.csv", "1,hello\n2,text\n3,b\n", "line 2: this can be the header, but line 1"),
        ("a.csv", "first\ntext\nlast\n", "line 2: this can be the header, but line 1"),
        ("a.csv", "text\nimage,text\na,b\n", "line 2: this can be the header, but line 1"),
        ("a", "My title\nid,text\n1,hello\n", "line 2: this can be a table's header, or text"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_broken_or_ambiguous_file_is_named_with_its_line(name, content, cause, tmp_path):
    with pytest.raises(ValueError, match=f"{name},? {cause}"):
        read(tmp_path, name, content)


def test_an_endless_line_is_refused_without_being_held(tmp_path, monkeypatch):
    monkeypatch.setattr(text_files, "MAX_LINE_CHARACTERS", 100)
    with pytest.raises(ValueError, match="line 2: this line is over"):
        read(tmp_path, "a.txt", "short\n" + "long" * 100_000)


def test_globs_expand_in_order_and_must_match(tmp_path):
    paths = [str(file_with(tmp_path, name, "x")) for name in ("b.txt", "a.txt", "[c].csv")]
    assert expand_paths([paths[2], tmp_path / "*.txt"]) == paths[::-1]
    with pytest.raises(FileNotFoundError, match=r"No file matches .*\*.tsv"):
        expand_paths(tmp_path / "*.tsv")
    (tmp_path / "gone.txt").symlink_to(tmp_path / "nothing")
    with pytest.raises(FileNotFoundError, match="gone.txt is a link to nothing"):
        expand_paths(tmp_path / "*.txt")


def test_a_folder_means_its_files_but_not_the_hidden_ones(tmp_path):
    paths = [str(file_with(tmp_path / "[a]", name, "x")) for name in ("a", ".b")]
    deeper = str(file_with(tmp_path / "[a]" / "deeper", "c", "x"))
    assert expand_paths(tmp_path / "[a]") == [paths[0], deeper]
    assert expand_paths(tmp_path / "*" / "*") == [paths[0], deeper]


@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        ("a.csv", "text\na\nb; text; c\n", ["a", "b; text; c"]),
        ("a.csv", "text\na\nc, text\na, b\n", ["a", "c, text", "a, b"]),
        ("a.csv", "Export;Text;2024;v1\n\nid;label;text\n1;pos;hello\n", ["hello"]),
        ("a.csv", "Type,Text\ntext,hello\nimage,a cat\n", ["hello", "a cat"]),
        ("a.tsv", "id\ttext\nx\tfoo,text\ny\tb\n", ["foo,text", "b"]),
        ("a.csv", 'id;text\nx;"a,text,b"\n', ["a,text,b"]),
        ("a.csv", "Reviews, text\nid,kind,text\n1,a,hello\n", ["hello"]),
        ("a.csv", "id,Text,kind\n1,hello,text\n", ["hello"]),
        ("a.csv", "label,text\npos,text\nneg,b\n", ["text", "b"]),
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


MISREAD = json.loads((ROOT / "tests/corpus/awkward_files.json").read_bytes())["files"]


@pytest.mark.parametrize("case", MISREAD, ids=lambda case: case["name"])
def test_an_awkward_file_gives_its_texts_or_a_message_that_names_it(case, tmp_path):
    try:
        texts = read(tmp_path, case["name"], case["content"].encode(case["encoding"]))
    except ValueError as error:
        assert case["name"] in str(error) and (case["message_will_do"] or not case["right"])
    else:
        assert texts == case["right"]


@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        ("a", json.dumps({"id": "x" * 72_000, "text": "a"}), ["a"]),
        ("a.txt", "id,text\n1,a", ["id,text", "1,a"]),
        ("a.txt", '{"text": "a"}', ['{"text": "a"}']),
        ("a.md", '{"a": 1} is an object', ['{"a": 1} is an object']),
        ("a.tsv", 'text\n"a" b\n', ['"a" b']),
        ("a.csv", "text,id\na,1,\n", ["a"]),
        ("a.tsv", "text\tid\na\t1\nb\t2\t\n", ["a", "b"]),
        ("a.csv", "id,text\n1,a\ntext,id\nb,2\n", ["a", "b"]),
        ("a.json", '[{"text": "a"},\n "b"]', ["a", "b"]),
        ("a.txt", bz2.compress(b"a"), ["a"]),
    ],
    ids=range(10),
)
def test_the_name_decides_the_format_and_else_the_content(name, content, texts, tmp_path):
    assert read(tmp_path, name, content) == texts


@pytest.mark.parametrize("seed", range(4))
def test_json_gives_its_texts_and_lines_wherever_a_block_ends(seed, tmp_path, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(text_files, "_BLOCK", rng.randrange(8, 200))
    texts = ["".join(rng.choices('a é😀"\n\\', k=rng.randrange(40))) for _ in range(200)]
    rows = [{"n": rng.random(), "text": text} for text in texts]
    lines = "".join(json.dumps(row) + rng.choice(["\n", "\n", "\r\n", "\n\n"]) for row in rows)
    for content in (lines, json.dumps(rows), json.dumps(rows, indent=1, ensure_ascii=False)):
        assert read(tmp_path, "a.json", gzip.compress(content.encode())) == texts
    with pytest.raises(ValueError, match=f"line {lines.count(chr(10)) + 1}: 'text' is 5"):
        read(tmp_path, "a.json", lines + '{"text": 5}\n' + lines)


def test_a_long_cell_leaves_the_limit_of_the_csv_module_alone(tmp_path):
    assert read(tmp_path, "a.csv", "text\n" + "a" * 200_000) == ["a" * 200_000]
    assert csv.field_size_limit() == 131_072


@pytest.mark.filterwarnings("error")
def test_the_flags_that_the_messages_name_settle_the_matter(tmp_path):
    assert read(tmp_path, "a.txt", "Да, мир".encode("utf-16-le"), encoding="utf-16-le") == [
        "Да, мир"
    ]
    late = read(tmp_path, "a.tsv", LONG_TSV + '1\t"a\n2\tb"\n', input_format="plain-tsv")
    assert late[-3:] == ["one", '"a', 'b"']
    assert read(tmp_path, "a.tsv", 'text\n"a\nb"\n', input_format="tsv") == ["a\nb"]
    assert read(tmp_path, "a.tsv", 'id\ttext\n1\t"a\nb\tc"\n', input_format="tsv") == ["a\nb\tc"]
    assert read(tmp_path, "a.txt", "a\0b", encoding="utf-8") == ["a\0b"]
    assert read(tmp_path, "a.csv", 'text\na\n"image,text"\n') == ["a", "image,text"]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", "\r\r\n"])
@pytest.mark.parametrize("first", [65_533, 65_534, 65_535, 65_536, 200_000])
def test_a_line_end_may_fall_anywhere_in_a_block(end, first, tmp_path):
    texts = ["a" * first, *["é" * 999] * 70]
    assert read(tmp_path, "a.txt", end.join(texts)) == texts


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv"])
def test_other_columns_are_kept_beside_each_text(name, tmp_path):
    content = {
        "a.jsonl": '{"text": "a", "ID": "1"}\n{"id": "2", "text": "b"}',
        "a.csv": "ID,text\n1,a\n\ufefftext,id\nb,2",
    }
    path = str(file_with(tmp_path, name, content[name]))
    assert list(enlarged(text_batches(path, ReadOptions(keep=["id", "text"])))) == [
        ([b"a", b"b"], [("1", "a"), ("2", "b")], [])
    ]
    with pytest.raises(ValueError, match="line [12]: .* no .* 'label'.*--keep"):
        list(text_batches(path, ReadOptions(keep=["label"])))


@pytest.mark.parametrize("suffix", COMPRESSORS)
@pytest.mark.parametrize("place", [0, 5])
def test_a_damaged_later_stream_is_not_taken_for_the_end(suffix, place, tmp_path):
    whole = COMPRESSORS[suffix](b"text\n" * 20)
    damaged = whole[:place] + b"\xff" * 8 + whole[place + 8 :]
    with pytest.raises(ValueError, match="cut off or damaged"):
        read(tmp_path, f"a.txt{suffix}", whole + damaged + whole)


def test_xz_may_pad_between_streams(tmp_path):
    raw = lzma.compress(b"a\n" * 99_999) + bytes(4) + lzma.compress(b"b\n") + bytes(8)
    assert read(tmp_path, "a.txt.xz", raw) == ["a"] * 99_999 + ["b"]


def test_a_folder_counts_once_however_many_links_lead_to_it(tmp_path):
    path = str(file_with(tmp_path / "data", "a.txt", "x"))
    (tmp_path / "latest").symlink_to(tmp_path / "data")
    (tmp_path / "data" / "up").symlink_to(tmp_path)
    assert expand_paths(tmp_path) == [path]


@pytest.mark.parametrize("name", ["a.jsonl", "a.txt"])
def test_a_readme_is_not_part_of_a_dataset_but_is_one_of_a_manuals_pages(name, tmp_path):
    readme, _, data = [str(file_with(tmp_path, n, "x")) for n in ("README.md", "LICENSE", name)]
    assert expand_paths(tmp_path) == expand_paths(tmp_path / "*") == [data]
    assert expand_paths(readme) == expand_paths(tmp_path / "*.md") == [readme]
    page = str(file_with(tmp_path, "b.md", "x"))
    assert expand_paths(tmp_path) == [readme, data, page]


def test_the_output_is_left_out_where_a_shell_expanded_the_glob(tmp_path):
    corpus = str(file_with(tmp_path, "a.txt", "x"))
    shard = str(file_with(tmp_path / "ids", "shard", "x"))
    assert expand_paths([corpus, shard, tmp_path / "ids"], shard.__eq__) == [corpus]
    with pytest.raises(FileNotFoundError, match="own output"):
        expand_paths(shard, shard.__eq__)


def test_an_object_over_two_lines_is_refused_whatever_stands_beside_it(tmp_path):
    content = '{"n": 1\n"text": "a"}\n{"text": "b"}, {"text": "c"}\n'
    with pytest.raises(ValueError, match="line 1: .* is not valid JSON"):
        read(tmp_path, "a.jsonl", content)
