"""`read_conversations`: every shape, in every kind of file."""

import csv
import gzip
import json
import tracemalloc

import pandas as pd
import pyarrow
import pyarrow.parquet
import pytest
import tensorflow as tf

import keras_tok as kt
from keras_tok.corpus.conversations import conversation_batches
from keras_tok.corpus.rows import ReadOptions
from tests.formats.samples import file_with

Q, A, B = (
    {"role": role, "content": text}
    for role, text in (("user", "Q é"), ("assistant", "A"), ("assistant", "B"))
)
SYSTEM, TOOLS = (
    {"role": "system", "content": "S"},
    [{"type": "function", "function": {"name": "f"}}],
)
CALL = {"type": "function", "function": {"name": "f", "arguments": {"x": 1}}}
SHAREGPT = [{"from": "human", "value": "Q é"}, {"from": "gpt", "value": "A"}]
PREFERENCE = {"prompt": [Q], "chosen": [A], "rejected": [B]}
ENDS = ("chosen", "A"), ("rejected", "B")


def user(content):
    return {"role": "user", "content": content}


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
    ({"question": "Q é", "chosen": "A", "rejected": "B"}, PREFERENCE),
    ({"conversations": SHAREGPT[:1], "chosen": SHAREGPT[1], "rejected": B}, PREFERENCE),
    ({"Messages": [Q], "Chosen": "A", "REJECTED": "B"}, PREFERENCE),
    ({"prompt": "Q é", "messages": [Q, A], "chosen": [Q, A], "rejected": [Q, B]}, PREFERENCE),
    (
        {"instruction": "a", "input": "b", "chosen": "A", "rejected": "B"},
        PREFERENCE | {"prompt": [user("a\n\nb")]},
    ),
    (
        {
            key: f"\n\nHuman: Q é\n\nAssistant: A\n\nHuman: c\n\nAssistant: {end}"
            for key, end in ENDS
        },
        PREFERENCE | {"prompt": [Q, A, user("c")]},
    ),
    ({"prompt": "\n\nHuman: Q é\n\nAssistant:", "chosen": "A", "rejected": "B"}, PREFERENCE),
    (
        {"prompt": "Q é", "chosen": [B, user("c"), A], "rejected": [B, user("c"), B]},
        PREFERENCE | {"prompt": [Q, B, user("c")]},
    ),
    (
        {"prompt": "Q é", "chosen": [SYSTEM, A], "rejected": [SYSTEM, B]},
        PREFERENCE | {"prompt": [SYSTEM, Q]},
    ),
    (
        {
            "input": {"messages": [Q], "tools": TOOLS},
            "preferred_output": [A],
            "non_preferred_output": [B],
        },
        PREFERENCE | {"tools": TOOLS},
    ),
    ({"system": "S", "messages": [Q, A]}, {"messages": [SYSTEM, Q, A]}),
    ({"system": "S", "messages": [SYSTEM, Q, A]}, {"messages": [SYSTEM, Q, A]}),
    ({"system": "S", **PREFERENCE}, PREFERENCE | {"prompt": [SYSTEM, Q]}),
    (
        {"system_prompt": "S", "question": "Q é", "response": "A"},
        {"prompt": [SYSTEM, Q], "completion": [A]},
    ),
    ({"prompt": "Q é", "messages": [Q, A]}, {"messages": [Q, A]}),
    ({"messages": [Q], "completion": "A"}, {"prompt": [Q], "completion": [A]}),
    ({"instruction": "a", "Input": 0, "output": "A"}, {"messages": [user("a\n\n0"), A]}),
    ({"instruction": "a", "context": "b", "response": "A"}, {"messages": [user("a\n\nb"), A]}),
    (
        {"instruction": "c", "output": "B", "history": [["Q é", "A"]], "system": "S"},
        {"messages": [SYSTEM, Q, A, user("c"), B]},
    ),
    ({"conversations": [SHAREGPT[0], {"from": "gpt", "text": "A"}]}, {"messages": [Q, A]}),
    ({"prompt": json.dumps([Q]), "completion": repr([A])}, {"prompt": [Q], "completion": [A]}),
    ({"messages": repr([Q, A]), "label": True}, {"messages": [Q, A], "label": True}),
    (
        {"prompt": "Q é", "completion": '[{"from": "Oslo", "to": "Rome"}]'},
        {"prompt": [Q], "completion": [A | {"content": '[{"from": "Oslo", "to": "Rome"}]'}]},
    ),
    (
        {"messages": [json.dumps(Q), json.dumps(A | {"tool_calls": [json.dumps(CALL)]})]},
        {"messages": [Q, A | {"tool_calls": [CALL]}]},
    ),
    ({"messages": [Q], "tools": [{"name": "f"}]}, {"messages": [Q], "tools": TOOLS}),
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
        ('{"question": "a", "n": 1}', "no known shape.* keys are 'question', 'n'"),
        ('{"messages": [1], "prompt": "a", "completion": "b"}', "a message has a `role`"),
        ('{"chosen": "Four.", "rejected": "Five."}', "have no prompt"),
        ('{"prompt": "a", "chosen": "b"}', "has no `rejected`"),
        ('{"prompt": "a", "completion": "b", "label": false}', "a reply to avoid"),
        ('{"instruction": "a", "output": "b", "kto_tag": "False"}', "a reply to avoid"),
        ('{"prompt": "a", "completion": "b", "Images": ["c.png"]}', "`images` would be left out"),
        ('{"prompt": "a", "question": "c", "completion": "b"}', "`question` would be left out"),
        ('{"prompt": "a", "completion": "b", "input": {"c": 1}}', "`input` is .* not text"),
        (json.dumps({"system": "T", "messages": [SYSTEM, Q]}), "`system` would be left out"),
        (json.dumps({"context": "c", "messages": [Q, A]}), "`context` would be left out"),
        (json.dumps({"prompt": "a", "completion": json.dumps([Q, A])}), "not as a reply"),
        ('{"conversations": [{"from": "gpt", "says": "a"}]}', "a message has a `value`"),
        ('{"messages": ["a"]}', "is the text 'a', which is not JSON"),
        ('{"prompt": "a", "completion": "b", "tools": "[{"}', "`tools` is the text .* not JSON"),
        ('{"messages": [], "messages": []}', "the key 'messages' twice"),
        ('{"prompt": "\\ud83d", "completion": ""}', "half of a surrogate pair"),
        ('{"messages": [', "not valid JSON"),
    ],
)
def test_a_bad_row_stops_with_its_file_and_line(line, cause, tmp_path):
    path = file_with(tmp_path, "a.jsonl", as_lines(ROWS[:1]) + line)
    with pytest.raises(ValueError, match=f"a.jsonl, line 2: .*{cause}"):
        kt.read_conversations(path)


def test_a_late_error_is_short_and_a_repeated_key_among_many_is_found(tmp_path):
    keys = ", ".join(f'"k{number}": 1' for number in [*range(100_000), 99_999])
    path = file_with(tmp_path, "a.jsonl", as_lines(ROWS[:1]) * 20_000 + f"{{{keys}}}")
    with pytest.raises(tf.errors.InvalidArgumentError, match="line 20001: .*k99999") as info:
        kt.read_conversations(path).batch(10**5).get_single_element()
    assert "Traceback" not in str(info.value) and len(str(info.value)) < 800


@pytest.mark.parametrize(("row", "expected"), SHAPES, ids=range(len(SHAPES)))
def test_a_row_reads_alike_from_a_table_that_pandas_wrote(row, expected, tmp_path):
    pd.DataFrame([row]).to_csv(tmp_path / "a.csv", index=False)
    (batch,) = conversation_batches(str(tmp_path / "a.csv"), ReadOptions())
    found = json.loads(batch.texts[0])
    assert found | {"label": None} == expected | {"label": None}


def test_columns_name_other_keys_and_ignore_those_that_would_be_refused(tmp_path):
    path = file_with(tmp_path, "a.csv", "Topic,good,answer,label,n\nQ é,A,B,0,1\n")
    columns = {"prompt": "topic", "completion": "good", "label": None}
    assert read(path, columns=columns) == [{"prompt": [Q], "completion": [A], "n": "1"}]
    with pytest.raises(ValueError, match="'topic' is no part of a conversation"):
        read(path, columns={"topic": "prompt"})
    with pytest.raises(ValueError, match="line 2: this row has no 'best'"):
        read(path, columns=columns | {"completion": "best"})


def test_each_reply_is_a_row_with_all_that_came_before_it(tmp_path):
    skipped = A | {"weight": 0}
    rows = [
        {"messages": [Q, A, Q, skipped, Q, B, Q], "tools": TOOLS},
        {"prompt": [Q, A, Q], "completion": [B]},
    ]
    assert read(file_with(tmp_path, "a.jsonl", as_lines(rows)), each_reply=True) == [
        {"prompt": [Q], "completion": [A], "tools": TOOLS},
        {"prompt": [Q, A, Q, skipped, Q], "completion": [B], "tools": TOOLS},
        rows[1],
    ]


def test_an_array_on_one_line_is_not_held_whole(tmp_path):
    text = json.dumps([{"prompt": "a" * 10**4, "completion": "b"}] * 3000)
    path = file_with(tmp_path, "a.json", text)
    tracemalloc.start()
    count = sum(len(batch.texts) for batch in conversation_batches(str(path), ReadOptions()))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert count == 3000 and peak < len(text) / 4
