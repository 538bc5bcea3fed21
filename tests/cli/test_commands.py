import io
import json
import random
import subprocess
import sys
from html.parser import HTMLParser

import pytest
import tensorflow as tf
import transformers

import keras_tok as kt
from keras_tok import views
from keras_tok.cli.arguments import TRAINABLE
from keras_tok.corpus.paths import progress_bar
from tests.cli.harness import COMMAND, keras_tok, numbers_tokenizer
from tests.formats import samples
from tests.layers.small import run_python, untraced


@pytest.fixture
def bert(tmp_path):
    return samples.write(tmp_path / "bert", {"vocab.txt": "\n".join(samples.BERT_TOKENS)})


@pytest.mark.network
def test_encode_prints_ids_and_nothing_else():
    command = [*COMMAND, "encode", "bert_base_en_uncased", "Hello world"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stdout, done.stderr) == (0, '{"token_ids": [7592, 2088]}\n', "")


def test_help_and_presets_answer_without_tensorflow():
    script = """
import contextlib, sys
sys.argv[0] = "keras-tok"
from keras_tok.cli.main import run
for command in ([], ["encode"], ["decode"], ["show"], ["train"], ["export"]):
    with contextlib.suppress(SystemExit):
        run([*command, "--help"])
run(["presets"])
sys.exit("tensorflow" in sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("usage: keras-tok") == 6
    assert "xlm_roberta_base_multi" in done.stdout


def test_decode_reads_what_encode_prints(bert):
    encoded = keras_tok("encode", bert, stdin="The cats\r\n\r\nsat [SEP]".encode("utf-16"))
    assert encoded.out == '{"token_ids": [5, 6, 7]}\n{"token_ids": [8, 3]}\n'
    decoded = keras_tok("decode", bert, "--skip-special-tokens", stdin=encoded.out.encode())
    assert decoded.out == "the cats\nsat\n"
    assert keras_tok("decode", bert, "--json", "[10,", "-100", "3]").out == '{"text": "é [SEP]"}\n'


def test_options_may_stand_among_the_texts(bert):
    done = keras_tok("encode", bert, "the", "--plain-special-tokens", "[SEP]", "")
    assert done.out == '{"token_ids": [5]}\n{"token_ids": [1, 1, 1]}\n{"token_ids": []}\n'


def test_a_saved_length_does_not_cut_a_corpus(tmp_path):
    kt.WordTokenizer(["<unk>", "a"], sequence_length=1).save_to_preset(tmp_path)
    assert keras_tok("encode", tmp_path, "a a").out == '{"token_ids": [1, 1]}\n'


class TextOfPage(HTMLParser):
    def __init__(self):
        super().__init__()
        self.tags, self.text, self.inside = set(), "", False

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.inside |= tag == "pre"

    def handle_endtag(self, tag):
        self.inside &= tag != "pre"

    def handle_data(self, data):
        self.text += data * self.inside


def test_show_colours_tokens_and_the_text_stays_text(tmp_path, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.delenv("NO_COLOR", raising=False)
    path = samples.file_with(tmp_path, "tokenizer.json", samples.byte_level_json())
    text = "the 😀 <script>&amp;\r\n\x1b[2J {x}"
    shown = keras_tok("show", path, text, "--html", tmp_path / "page.html").out
    assert shown.startswith("\x1b[30;48;5;153m")
    assert "\x1b[2J" not in shown
    assert shown.count("  4:5 ") == 4  # the bytes of the emoji
    page = TextOfPage()
    page.feed((tmp_path / "page.html").read_bytes().decode())
    assert page.text == text
    assert not page.tags & {"script", "link", "img"}


def test_a_trained_folder_exports_as_a_saved_model(tmp_path):
    corpus = samples.file_with(tmp_path, "a.csv", "Id;Body\n1;B a\n2;b c\n")
    options = ["--field", "body", "--lowercase", "--vocabulary-size", "3", "--output"]
    assert keras_tok("train", "word", "--input", corpus, *options, tmp_path / "words").status == 0
    done = keras_tok("export", tmp_path / "words", tmp_path / "served", "--sequence-length", 3)
    assert done.status == 0
    served = tf.saved_model.load(str(tmp_path / "served")).serve(tf.constant(["A b"]))
    assert served["token_ids"].numpy().tolist() == [[2, 1, 0]]


@pytest.mark.parametrize(
    ("arguments", "stdin", "cause"),
    [
        ("encode bert_base_uncased hi", b"", "Did you mean 'bert_base_en_uncased'"),
        ("encode missing.model hi", b"", "missing.model does not exist"),
        ("encode tokenizer.json --input *.csv", b"", "No file matches *.csv"),
        ("encode tokenizer.json", b"1\n\xff\n", "standard input, line 2: this is not valid UTF-8"),
        ("encode tokenizer.json 1 --output tokenizer.json", b"", "tokenizer.json is a file"),
        ("encode tokenizer.json 1 --service nonsense", b"", "Write it as host:port"),
        ("decode tokenizer.json 1 x", b"", "'x' is not an id"),
        ("decode tokenizer.json", b"1\n[1, 9]\n", "line 2: The id 9 is out of range"),
        ("show tokenizer.json 1 --html no/page.html", b"", "no/page.html: No such file"),
        ("train bpe --input - --vocabulary-size 9 --output out", b"a", "Pass at least 256"),
    ],
)
def test_a_failure_is_one_line_that_names_the_cause(arguments, stdin, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(numbers_tokenizer(tmp_path, 5).parent)
    done = keras_tok(*arguments.split(), stdin=stdin)
    assert (done.status, done.out, done.err.count("\n")) == (1, "", 1)
    assert done.err.startswith("keras-tok: error: ")
    assert cause in done.err


def test_a_terminal_is_shown_megabytes_a_second(monkeypatch, tmp_path):
    (tmp_path / "a").write_bytes(bytes(4_000_000))
    terminal = io.StringIO()
    monkeypatch.setattr(terminal, "isatty", lambda: True)
    monkeypatch.setattr("sys.stderr", terminal)
    with progress_bar("Encoding", [str(tmp_path / "a")]) as bar:
        bar.update(3_000_000)
    assert "/4.00M" in terminal.getvalue()
    assert "B/s]" in terminal.getvalue()


def test_what_could_reorder_or_command_is_escaped_where_the_output_is_for_reading(tmp_path):
    text = "a\u202eb\x9bc"
    kt.ByteTokenizer().save_to_preset(tmp_path)
    shown = keras_tok("show", tmp_path, text, "--html", tmp_path / "page.html").out
    as_json = keras_tok("decode", tmp_path, *text.encode(), "--json").out
    for output in (shown, (tmp_path / "page.html").read_text(), as_json, views.readable(text)):
        assert "\u202e" not in output and "\x9b" not in output and r"\u202e" in output
    assert json.loads(as_json) == {"text": text}
    assert keras_tok("decode", tmp_path, *text.encode()).out == text + "\n"  # a pipe


def test_an_unknown_preset_is_reported_before_tensorflow_loads():
    code = "import sys; sys.argv[0] = 'keras-tok'; from keras_tok.cli.main import run\n"
    code += "print(run(['encode', 'gtp2', 'a']), 'tensorflow' in sys.modules)"
    assert run_python("-c", code) == "1 False\n"


@pytest.mark.parametrize("family", kt.models.__all__)
def test_every_family_can_be_trained(family, tmp_path):
    kind = next(kind for kind, name in TRAINABLE.items() if name == family)
    size = {"Bert": 200, "T5": 290}.get(family.removesuffix("Tokenizer"), 190)
    size = 300 if issubclass(getattr(kt.models, family), kt.BytePairTokenizer) else size
    rng = random.Random(0)
    words = ["".join(rng.choices("abcdefgh", k=rng.randint(2, 6))) for _ in range(300)]
    lines = [" ".join(rng.choices(words, k=8)) for _ in range(200)]
    corpus = samples.file_with(tmp_path, "a.txt", "\n".join(lines))
    options = "--input", corpus, "--vocabulary-size", size, "--output", tmp_path / "new"
    assert keras_tok("train", kind, *options).status == 0
    trained = kt.Tokenizer.from_preset(tmp_path / "new")
    assert (type(trained).__name__, trained.vocabulary_size()) == (family, size)
    with untraced():
        assert trained.decode(trained(lines[0])) == lines[0]


def test_chunk_numbers_the_texts_of_all_batches_and_keeps_columns(tmp_path):
    rows = [{"id": "a", "text": "é 2. 3 4 5"}, {"id": "b", "text": " " * 600_000}]
    rows += [{"id": "c", "text": "6"}]
    (tmp_path / "in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    command = "chunk", numbers_tokenizer(tmp_path, 9), "--input", tmp_path / "in.jsonl"
    assert "Pass --max-tokens N" in keras_tok(*command).err
    done = keras_tok(*command, "--max-tokens", 3, "--keep", "id")
    chunks = list(map(json.loads, done.out.splitlines()))
    assert {chunk.pop("file") for chunk in chunks} == {str(tmp_path / "in.jsonl")}
    assert chunks == [
        {"text": "é 2.", "start": 0, "end": 4, "sample_index": 0, "id": "a"},
        {"text": "3 4 5", "start": 5, "end": 10, "sample_index": 0, "id": "a"},
        {"text": "6", "start": 0, "end": 1, "sample_index": 2, "id": "c"},
    ]


def test_chunk_takes_a_text_file_as_one_document_and_names_the_line_of_an_error(tmp_path):
    kt.ByteTokenizer().save_to_preset(tmp_path / "bytes")
    (path := tmp_path / "doc.md").write_bytes("a\r\nb\r\n\r\ncc 🙂\n".encode())
    command = "chunk", tmp_path / "bytes", "--input", path, "--prefix", "p:", "--max-tokens"

    def spans(*more):
        chunks = map(json.loads, keras_tok(*command, 8, *more).out.splitlines())
        return [(chunk["text"], chunk["start"], chunk["sample_index"]) for chunk in chunks]

    assert spans() == [("p:a\r\nb", 0, 0), ("p:cc", 8, 0), ("p:🙂", 11, 0)]
    assert spans("--input-format", "text")[:2] == [("p:a", 0, 0), ("p:b", 0, 1)]
    error = keras_tok(*command, 5).err
    assert "doc.md, line 4: Character 3 of the text takes" in error and "--max-tokens" in error


@pytest.mark.parametrize("in_two_steps", [False, True])
def test_a_trained_vocabulary_reaches_transformers_with_its_length(in_two_steps, tmp_path):
    (tmp_path / "in.txt").write_text("the cat sat\n")
    command = ["train", "bert", "--input", tmp_path / "in.txt", "--max-length", 64, "--output"]
    error = keras_tok(*command, tmp_path / "new", "--vocabulary-size", 99).err
    assert "--vocabulary-size 99 is too large" in error and "--max-vocabulary-size" in error
    command += [tmp_path / "new", "--max-vocabulary-size", 99]
    if in_two_steps:
        assert keras_tok(*command).status == 0
        command = ["export", tmp_path / "new", tmp_path / "new"]
    assert keras_tok(*command, "--format", "transformers").status == 0
    theirs = transformers.AutoTokenizer.from_pretrained(tmp_path / "new")
    assert (theirs.tokenize("the cat"), theirs.model_max_length) == (["the", "cat"], 64)


def test_train_like_keeps_the_rules_and_takes_no_others(tmp_path):
    (tmp_path / "in.txt").write_text("b,a b,a c\n")
    command = "train", "--like", numbers_tokenizer(tmp_path, 9), "--input", tmp_path / "in.txt"
    command += "--vocabulary-size", 3, "--output", tmp_path / "new"
    assert keras_tok(*command).status == 0
    assert kt.Tokenizer.from_preset(tmp_path / "new").get_vocabulary() == ["0", "b,a", "c"]
    for extra in ("bpe", "--lowercase"):
        with pytest.raises(SystemExit, match="2"):
            keras_tok(*command, extra)
