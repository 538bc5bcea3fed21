import pickle
import random
import re
from functools import cache

import keras
import numpy as np
import pytest
import tensorflow as tf

import keras_tok as kt
from tests.layers.small import SENTENCES, bert, of_kind, plain, untraced

OUTPUTS = ["token_ids", "offsets", "word_ids", "sequence_ids", "sample_index"]
KINDS = ["wordpiece", "byte_pair", "unigram", "sentencepiece_bpe"]
WORDS = re.findall(r"[^\W\d]+(?= )", " ".join(SENTENCES).replace("'", " "))
IOB = ["O", "B-X", "I-X", "B-Y", "I-Y"]
SCHEMES = [IOB, ["O", *(f"{tag}-{name}" for name in "XY" for tag in "BIES")], ["X", "O", "Y"]]


@cache
def windows(kind, unit="char", side="right"):
    return kt.Preprocessor(
        of_kind(kind),
        24,
        stride=5,
        truncation="only_second" if unit == "byte" else "longest_first",
        outputs=[*OUTPUTS, "padding_mask"],
        offset_unit=unit,
        padding_side=side,
        truncation_side=side,
    )


@cache
def finder(*labels):
    return kt.EntitySpans(labels, offset_unit="char")


def labelled(pick, touching):
    text, spans, names = pick.choice(["", " a "]), [], []
    for _ in range(pick.randrange(30)):
        words = pick.choice([" ", "  "]).join(pick.choices(WORDS, k=pick.randint(1, 4)))
        if pick.random() < 0.5:
            spans.append([len(text), len(text) + len(words)])
            names.append(pick.choice("XY"))
        text += words + (" " if touching else " on ")
    return text, spans, names


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("labels", SCHEMES)
def test_aligning_and_finding_undo_each_other(kind, labels):
    pick = random.Random(kind)
    texts, spans, names = map(
        list, zip(*(labelled(pick, "X" not in labels) for _ in range(20)), strict=True)
    )
    features = windows(kind, side="left" if kind == "byte_pair" else "right")(texts)
    targets = kt.align_spans(features, spans, names, labels)
    assert plain(targets == -100) == plain(features["sequence_ids"] != 0)
    found = plain(finder(*labels)(texts, features, tf.one_hot(targets, len(labels))))
    assert found["offsets"] == spans
    assert found["label"] == names
    assert found["text"] == [[t[a:b] for a, b in own] for t, own in zip(texts, spans, strict=True)]


def test_a_word_takes_its_first_tokens_label_from_the_window_with_the_most_context():
    pick, random_numbers = random.Random(0), np.random.default_rng(0)
    texts = [" ".join(pick.choices(["cats", "playing", "a"], k=size)) for size in (50, 0, 3, 41)]
    features = plain(windows("wordpiece")(texts))
    logits = random_numbers.normal(size=(*np.shape(features["word_ids"]), 5)).astype("float32")
    found = plain(finder(*IOB)(texts, features, logits))
    chances = np.exp(logits) / np.exp(logits).sum(-1, keepdims=True)
    for index, text in enumerate(texts):
        expected, last = [], None
        for word in re.finditer(r"\w+", text):
            votes = [
                (-min(place - 1, ids.count(0) - place), row, place)
                for row, ids in enumerate(features["sequence_ids"])
                for place, (start, end) in enumerate(features["offsets"][row])
                if features["sample_index"][row] == index and start == word.start() and end
            ]
            chance = chances[min(votes)[1:]]
            label = IOB[chance.argmax()]
            if label.startswith("B") or label[-1] != last:
                expected.append((label[-1], [word.start(), None], []))
            expected[-1][1][1], last = word.end(), label[-1]
            expected[-1][2].append(chance.max())
        expected = [each for each in expected if each[0] != "O"]
        assert found["label"][index] == [name for name, _, _ in expected]
        assert found["offsets"][index] == [span for _, span, _ in expected]
        assert found["score"][index] == pytest.approx([np.mean(s) for *_, s in expected], 1e-5)


@pytest.mark.parametrize(("kind", "allow_empty"), [("wordpiece", True), ("unigram", False)])
def test_answers_are_those_of_a_search_through_all_windows(kind, allow_empty):
    pick = random.Random(1)
    contexts = [" ".join(pick.choices(WORDS, k=size)) for size in (40, 0, 1, 25, 7)]
    features = windows(kind, "byte")(["a", "b", "c", "a b c " * 20, ""], contexts)
    starts, ends = np.random.default_rng(1).normal(size=(2, *features["word_ids"].shape))
    starts[:, 0] += 3
    layer = kt.AnswerSpans(
        top_k=12, max_answer_tokens=4, allow_empty=allow_empty, offset_unit="byte"
    )
    found, features = plain(layer(contexts, features, starts, ends)), plain(features)
    for index, context in enumerate(context.encode() for context in contexts):
        rows = [row for row, sample in enumerate(features["sample_index"]) if sample == index]
        scores = {(0, 0): min(starts[rows, 0] + ends[rows, 0])} if allow_empty else {}
        for row in rows:
            offsets, ids = features["offsets"][row], features["sequence_ids"][row]
            places = [place for place, sequence in enumerate(ids) if sequence == 1]
            for first, last in ((a, b) for a in places for b in places if 0 <= b - a < 4):
                piece = context[offsets[first][0] : offsets[last][1]]
                if piece.strip():
                    start = offsets[last][1] - len(piece.lstrip())
                    span, score = (
                        (start, start + len(piece.strip())),
                        starts[row, first] + ends[row, last],
                    )
                    scores[span] = max(scores.get(span, score), score)
        best = sorted(scores, key=scores.get, reverse=True)[:12]
        missing = 12 - len(best)
        assert found["offsets"][index] == [*map(list, best)] + [[0, 0]] * missing
        assert found["text"][index] == [context[a:b].decode() for a, b in best] + [""] * missing
        assert found["score"][index] == pytest.approx(
            [*map(scores.get, best)] + [-np.inf] * missing, 1e-4
        )


def test_an_answer_is_aligned_only_in_the_windows_that_hold_all_of_it():
    context = "a " * 18 + "the cats sat " + "b " * 20
    features = windows("wordpiece", "byte")("c", [context, "a", context])
    starts, ends = plain(kt.align_answers(features, [[36, 48], [0, 0], [0, 1]]))
    assert plain(features["sample_index"]) == [0, 0, 0, 1, 2, 2, 2]
    assert (starts, ends) == ([0, 6, 0, 0, 3, 0, 0], [0, 9, 0, 0, 3, 0, 0])
    assert bert().id_to_token(features["token_ids"][1, 6:10]) == ["the", "cat", "##s", "sat"]


@untraced()
def test_one_text_ragged_rows_and_padded_spans():
    layer = kt.Preprocessor(bert(), padding="none", outputs=OUTPUTS)
    one = layer("the cats")
    assert plain(kt.align_spans(one, [[4, 8]], ["X"], IOB, ignore=-1)) == [-1, 0, 1, 2, -1]
    assert plain(finder(*IOB)("the cats", one, np.eye(5)[[0, 0, 3, 0, 0]])["text"]) == ["cats"]
    features, spans = layer(["the cats", "a"]), np.array([[[4, 8], [0, 3]], [[0, 0], [0, 0]]])
    targets = kt.align_spans(features, spans, [["X", "Y"], ["", ""]], dict(enumerate(IOB)))
    assert plain(targets) == [[-100, 3, 1, 2, -100], [-100, 0, -100]]
    assert plain(kt.align_spans(features, [[], []], [[], []], IOB))[0] == [-100, 0, 0, 0, -100]
    found = finder(*IOB)(["the cats", "a"], features, tf.one_hot(targets, 5))
    assert plain(found["text"]) == [["the", "cats"], []]


@untraced()
def test_mistakes_are_named():
    texts = ["a", "é the cat"]
    features = kt.Preprocessor(bert(), outputs=OUTPUTS, offset_unit="byte")(texts)
    words = kt.Preprocessor(bert(), outputs=OUTPUTS, is_split_into_words=True)([["hello", "a"]])
    logits = np.zeros([2, 5, 5])
    for message, call in {
        "row 1 the span Y from 4 to 8 overlaps": lambda: kt.align_spans(
            features, [[], [[4, 8], [0, 5]]], [[], ["Y", "X"]], IOB
        ),
        "row 1 the span Z .* name X, Y": lambda: kt.align_spans(
            features, [[], [[0, 2]]], [[], ["Z"]], IOB
        ),
        "row 0 .* reversed": lambda: kt.align_spans(features, [[[1, 0]], []], [["X"], []], IOB),
        "differ in length in row 0": lambda: kt.align_spans(
            features, [[], [[0, 2]]], [["X"], []], IOB
        ),
        r"outputs=\['token_ids', 'offsets', 'sequence_ids', 'sample_index'\]": lambda: (
            kt.align_answers({"input_ids": [1], "renamed_offsets": [[0, 1]]}, [[0, 1]])
        ),
        r"`\(questions, contexts\)`": lambda: kt.align_answers(features, [[0, 1], [0, 1]]),
        "`texts` has 1 entries": lambda: finder(*IOB)(["a"], features, logits),
        "same `offset_unit`": lambda: finder(*IOB)(texts, features, logits),
        "5 labels": lambda: finder(*IOB)(texts, features, logits[:, :, :3]),
        "is for 2 x 4 tokens": lambda: kt.EntitySpans(IOB)(texts, features, logits[:, :4]),
        "`align_labels`": lambda: kt.align_spans(words, [[]], [[]], IOB),
    }.items():
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.wide
def test_the_layers_in_a_model_that_is_saved_and_exported_and_targets_in_a_dataset(tmp_path):
    question, context = keras.Input((), dtype="string"), keras.Input((), dtype="string")
    single, pairs = windows("wordpiece")(context), windows("wordpiece", "byte")(question, context)
    logits = keras.layers.Embedding(30, 5)(single["token_ids"])
    edges = keras.layers.Embedding(30, 1)(pairs["token_ids"])
    found = pickle.loads(pickle.dumps(finder(*IOB)))(context, single, logits)
    found["answers"] = kt.AnswerSpans(top_k=2, offset_unit="byte")(context, pairs, edges, edges)[
        "text"
    ]
    model, texts = keras.Model([question, context], found), [tf.constant(SENTENCES)] * 2
    expected = plain(model(texts))
    assert all(expected["answers"][0])
    model.save(tmp_path / "m.keras")
    keras.models.load_model(tmp_path / "m.keras").export(tmp_path / "served", verbose=False)
    assert plain(tf.saved_model.load(tmp_path / "served").serve(texts)) == expected

    def targets(text, spans, names):
        features = windows("wordpiece", "byte")("a", text)
        answer = kt.align_answers(features, spans[:, :1].values)
        return kt.align_spans(windows("wordpiece")(text), spans, names, IOB)[:, :4], answer

    rows = ["the cat", "a"], tf.ragged.constant([[[4, 7], [0, 3]], [[0, 1]]], ragged_rank=1)
    dataset = tf.data.Dataset.from_tensor_slices((*rows, tf.ragged.constant([["X", "Y"], ["X"]])))
    assert plain(dataset.ragged_batch(2).map(targets).get_single_element()) == [
        [[-100, 3, 1, -100], [-100, 1, -100, -100]],
        [[4, 3], [4, 3]],
    ]
