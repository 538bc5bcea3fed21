"""Counts the texts on which a GGUF file's ids are not those of llama.cpp's `llama-tokenize`.

python -m benchmarks.gguf_parity --program llama-tokenize --models *.gguf --corpora corpus/*.jsonl
"""

import argparse
import json
import subprocess
import tempfile
from itertools import groupby
from pathlib import Path

import keras_tok as kt


def their_ids(program, model, texts, separator, separator_id):
    """One run for all the texts, with a control token between them."""
    with tempfile.NamedTemporaryFile() as file:
        file.write("".join(text + separator for text in texts).encode())
        file.flush()
        command = [program, "-m", model, "-f", file.name, "--ids", "--no-bos", "--no-escape"]
        output = subprocess.run([*command, "--log-disable"], capture_output=True, check=True).stdout
    runs = groupby(json.loads(output.splitlines()[-1]), lambda id_: id_ == separator_id)
    return [list(ids) for is_separator, ids in runs if not is_separator][: len(texts)]


def main(program, models, corpora, every):
    lines = [line for path in corpora for line in Path(path).read_bytes().splitlines()[::every]]
    texts = [json.loads(line)["text"] for line in lines]
    for model in models:
        tokenizer = kt.Tokenizer.from_file(model)
        separator = tokenizer.start_token or tokenizer.end_token
        separator_id = tokenizer.token_to_id(separator)
        rows = zip(texts, tokenizer(texts).to_list(), strict=True)
        ours = {text: ids for text, ids in rows if ids and separator_id not in ids}
        theirs = their_ids(program, model, list(ours), separator, separator_id)
        other = [text for text, ids in zip(ours, theirs, strict=True) if ids != ours[text]]
        example = f", such as {min(other, key=len)[:80]!a}" if other else ""
        print(f"{Path(model).name}: {len(other)} of {len(ours)} differ{example}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", required=True)
    parser.add_argument("--models", nargs="+", required=True)
    parser.add_argument("--corpora", nargs="+", required=True)
    parser.add_argument("--every", type=int, default=1, help="take every nth text")
    main(**vars(parser.parse_args()))
