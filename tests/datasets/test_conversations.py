"""`read_conversations`: every shape, in every kind of file."""

import csv
import gzip
import json
import tracemalloc

import pyarrow
import pyarrow.parquet
import pytest

import keras_tok as kt
from keras_tok.corpus.conversations import conversation_batches
from keras_tok.corpus.rows import ReadOptions
from tests.formats.samples import file_with

Q, A, B = (
    {"role": role, "content": text}
    for role, text in (("user", "Q é"), ("assistant", "A"), ("assistant", "B"))
)
SYSTEM, TOOLS = {"role": "system", "content": "S"}, [{"name": "f"}]
CALL = {"type": "function", "function": {"name": "f", "arguments": {"x": 1}}}
SHAREGPT = [{"from": "human", "value": "Q é"}, {"from": "gpt", "value": "A"}]
PREFERENCE = {"prompt": [Q], "chosen": [A], "rejected": [B]}
SHAPES = [
    ({"messages": [Q, A], "id": "7"}, {"messages": [Q, A], "id": "7"}),
    ({"messages": [Q], "tools": json.dumps(TOOLS)}, {"messages": [Q], "tools": TOOLS}),
    ({"conversations": SHAREGPT, "system": "S"}, {"messages": [SYSTEM, Q, A]}),
    (
        {"conversations": [{"from": "function_call", "value": json.dumps(CALL["function"])}]},
        {"messages": [{"role": "assistant", "content": "", "tool_calls": [CALL]}]},
    ),
    ({"instruction": "Q é", "input": "", "output": "A"}, {"messages": [Q, A]}),
    (
        {"instruction": "a", "input": "b", "output": "A"},
        {"messages": [{"role": "user", "content": "a\n\nb"}, A]},
    ),
    ({"prompt": "Q é", "completion": "A"}, {"prompt": [Q], "completion": [A]}),
    ({"prompt": [SYSTEM, Q], "completion": [A]}, {"prompt": [SYSTEM, Q], "completion": [A]}),
    ({"prompt": "Q é", "chosen": "A", "rejected": "B"}, PREFERENCE),
    ({"chosen": [Q, A], "rejected": [Q, B]}, PREFERENCE),
    ({"prompt": "Q é", "chosen": [Q, A], "rejected": [Q, B]}, PREFERENCE),
    ({"prompt": "Q é", "chosen": [A], "rejected": [B]}, PREFERENCE),
    (
        {"chosen": "Q é A", "rejected": "Q é B"},
        {"prompt": [Q], "chosen": [A | {"content": " A"}], "rejected": [B | {"content": " B"}]},
    ),
]
ROWS, EXPECTED = map(list, zip(*SHAPES, strict=True))


def read(path, **options):
    return list(map(json.loads, kt.read_conversations(path, **options).as_numpy_iterator()))


def as_lines(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


@pytest.mark.parametrize(
    "name, content",
    [
        ("a.jsonl", as_lines(ROWS).encode()),
        ("a.jsonl", as_lines(ROWS).replace("\n", "\r\n\r\n").encode("utf-16")),
        ("a.json", json.dumps(ROWS, indent=2).encode("utf-8-sig")),
        ("a.json.gz", gzip.compress(json.dumps(ROWS).encode())),
    ],
    ids=["lines", "windows", "array", "compressed"],
)
def test_each_row_is_read_by_its_own_shape(name, content, tmp_path):
    (tmp_path / name).write_bytes(content)
    assert read(tmp_path / name) == EXPECTED


def test_a_list_of_messages_is_one_conversation_and_a_list_of_those_is_several(tmp_path):
    for text in (as_lines([[Q, A], [Q]]), json.dumps([[Q, A], [Q]])):
        rows = read(file_with(tmp_path, "a.json", text))
        assert rows == [{"messages": [Q, A]}, {"messages": [Q]}]


def test_a_tables_cells_may_be_json(tmp_path):
    with open(tmp_path / "a.csv", "w", encoding="utf-8", newline="") as file:
        cells = [["Q é", "A"], [json.dumps([SYSTEM, Q]), "[1]"]]
        csv.writer(file, delimiter=";").writerows([["Prompt", "Completion"], *cells])
    assert read(tmp_path / "a.csv") == [
        {"prompt": [Q], "completion": [A]},
        {"prompt": [SYSTEM, Q], "completion": [A | {"content": "[1]"}]},
    ]


def test_the_nulls_that_parquet_adds_are_dropped_at_any_depth(tmp_path):
    other = {"type": "function", "function": {"name": "g", "arguments": {"y": "z"}}}
    rows = [
        {"messages": [Q, A | {"tool_calls": [CALL, other]}], "tools": json.dumps(TOOLS)},
        {"messages": [Q, A]},
    ]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "a.parquet")
    assert read(tmp_path) == [rows[0] | {"tools": TOOLS}, rows[1]]


def test_a_field_names_the_conversation_or_chooses_among_shapes(tmp_path):
    path = file_with(
        tmp_path, "a.jsonl", as_lines([PREFERENCE | {"messages": [Q], "talk": SHAREGPT}])
    )
    assert read(path, field="talk")[0]["messages"] == [Q, A]
    assert read(path, field="messages")[0]["messages"] == [Q]
    assert read(path, field="chosen")[0]["chosen"] == [A]


@pytest.mark.parametrize(
    "line, cause",
    [
        ('{"question": "a", "n": 1}', "no known shape .* keys are 'question', 'n'"),
        ('{"messages": [1], "prompt": "a", "completion": "b"}', "more than one shape"),
        ('{"messages": ["a"]}', "a message has a `role`"),
        ('{"messages": [], "tools": "[{"}', "`tools` is the text .* not JSON"),
        ('{"messages": [], "messages": []}', "the key 'messages' twice"),
        ('{"prompt": "\\ud83d", "completion": ""}', "half of a surrogate pair"),
        ('{"messages": [', "not valid JSON"),
    ],
)
def test_a_bad_row_stops_with_its_file_and_line(line, cause, tmp_path):
    path = file_with(tmp_path, "a.jsonl", as_lines(ROWS[:1]) + line)
    with pytest.raises(Exception, match=f"a.jsonl, line 2: .*{cause}"):
        read(path)


def test_an_array_on_one_line_is_not_held_whole(tmp_path):
    text = json.dumps([{"prompt": "a" * 10**4, "completion": "b"}] * 3000)
    path = file_with(tmp_path, "a.json", text)
    tracemalloc.start()
    count = sum(len(batch.texts) for batch in conversation_batches(str(path), ReadOptions()))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert count == 3000 and peak < len(text) / 4
