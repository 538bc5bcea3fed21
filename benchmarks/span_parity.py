"""Compares entities with transformers' pipeline, and the examples with sentence-transformers.

pip install -r examples/real_models/requirements.txt torch transformers sentence-transformers
python -m benchmarks.span_parity CORPUS.jsonl ...
"""

import argparse
import importlib
import sys
import tempfile

import numpy as np
import sentence_transformers
import torch
import transformers

import keras_tok as kt
from references.corpora import batches, read_corpus
from references.data import ROOT

TAGGER = "dslim/bert-base-NER"


def entities(texts):
    pipeline = transformers.pipeline("token-classification", TAGGER, aggregation_strategy="first")
    inputs = ["input_ids", "attention_mask"]
    preprocess = kt.Preprocessor(
        kt.Tokenizer.from_preset(f"hf://{TAGGER}"),
        outputs=[*inputs, "offsets", "word_ids", "sequence_ids", "sample_index"],
        names="transformers",
        offset_unit="char",
    )
    find = kt.EntitySpans(pipeline.model.config.id2label, offset_unit="char")
    total, differing, gap = 0, 0, 0.0
    for batch in batches(texts, 4):
        rows = preprocess(batch)
        with torch.no_grad():
            logits = pipeline.model(**{k: torch.tensor(rows[k].numpy()) for k in inputs}).logits
        found = {key: column.to_list() for key, column in find(batch, rows, logits).items()}
        for row, theirs in enumerate(pipeline(batch)):
            total += len(theirs)
            ours = list(zip(found["label"][row], found["offsets"][row], strict=True))
            if ours != [(e["entity_group"].encode(), [e["start"], e["end"]]) for e in theirs]:
                differing += 1
            elif theirs:
                gap = max(
                    gap, *np.abs([e["score"] for e in theirs] - np.array(found["score"][row]))
                )
    print(f"{len(texts)} texts, {total} entities: {differing} texts differ; scores by {gap:.1e}")


def examples(folder):
    sys.path.insert(0, str(ROOT / "examples" / "real_models"))
    embed, rerank = map(importlib.import_module, ("embed_documents", "rerank"))
    chunks = embed.main(f"{folder}/embed")
    texts = [text.decode() for text in chunks["text"].numpy()]
    theirs = sentence_transformers.SentenceTransformer(embed.REPOSITORY).encode(texts)
    gap = np.abs(theirs - chunks["embedding"]).max()
    print(
        f"Embeddings differ by {gap:.1e}. Theirs begin",
        theirs[:, :3].astype(float).round(4).tolist(),
    )
    pairs = [(rerank.QUERY, passage) for passage in rerank.PASSAGES]
    theirs = sentence_transformers.CrossEncoder(rerank.REPOSITORY).predict(pairs)
    gap = np.abs(theirs - rerank.main(f"{folder}/rerank")).max()
    print(f"Scores differ by {gap:.1e}. Theirs are", theirs.astype(float).round(3).tolist())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpora", nargs="*")
    parser.add_argument("--texts", type=int, default=100, help="from each corpus")
    arguments = parser.parse_args()
    for path in arguments.corpora:
        texts = [text[:400] for text in read_corpus(path)]  # each then fits a row
        entities(texts[:: max(1, len(texts) // arguments.texts)])
    with tempfile.TemporaryDirectory() as name:
        examples(name)
