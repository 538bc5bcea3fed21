"""The reference for each built-in preset. No keras_tok in here."""

import unicodedata

from references.libraries import JsonReference, ProtoReference
from references.pins import pinned_file

REPOSITORIES = {
    "bert_base_en_uncased": "google-bert/bert-base-uncased",
    "bert_base_en": "google-bert/bert-base-cased",
    "bert_base_multi": "google-bert/bert-base-multilingual-cased",
    "gpt2_base_en": "openai-community/gpt2",
    "roberta_base_en": "FacebookAI/roberta-base",
    "xlm_roberta_base_multi": "FacebookAI/xlm-roberta-base",
    "albert_base_en_uncased": "albert/albert-base-v2",
}


def preset_reference(preset):
    repository = REPOSITORIES[preset]
    if preset.startswith("xlm"):
        return XLMRobertaReference(pinned_file(repository, "sentencepiece.bpe.model"))
    if preset.startswith("albert"):
        return AlbertReference(pinned_file(repository, "spiece.model"))
    return JsonReference(pinned_file(repository, "tokenizer.json"))


class XLMRobertaReference(ProtoReference):
    def __init__(self, path):
        super().__init__(path)
        last = self.library.vocab_size() + 1
        self.special = {"<s>": 0, "<pad>": 1, "</s>": 2, "<unk>": 3, "<mask>": last}

    def encode_stretch(self, text):
        return [id_ + 1 if id_ else 3 for id_ in self.library.encode(text)]


class AlbertReference(ProtoReference):
    """Right only on Python 3.11 for characters that are newer than its Unicode 14."""

    def __init__(self, path):
        super().__init__(path, ("<pad>", "<unk>", "[CLS]", "[SEP]", "[MASK]"))

    def encode_stretch(self, text):
        decomposed = unicodedata.normalize("NFKD", " ".join(text.split()))
        text = "".join(c for c in decomposed if not unicodedata.combining(c)).lower()
        ids = []
        for id_ in self.library.encode(text):
            piece = self.library.id_to_piece(id_)
            if piece.endswith(",") and piece[-2:-1].isdigit():
                ids += [*self.library.encode(piece[:-1].replace("▁", "")), self.library[","]]
            else:
                ids.append(id_)
        return ids
