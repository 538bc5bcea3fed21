"""What each name in `tokenizer.ggml.pre` means, by llama.cpp's `src/llama-vocab.cpp`.

Where llama.cpp approximates a model's pattern for its regular expressions, this has the model's.
"""

from typing import NamedTuple

from keras_tok.spec.known_patterns import (
    BLOOM_PATTERN,
    NAMED_PATTERNS,
    QWEN35_PATTERN,
    TEKKEN_PATTERN,
)


class Splitting(NamedTuple):
    patterns: tuple[str, ...]  # each isolates its matches within the words of the one before
    ignore_merges: bool = False
    adds_start: bool = False  # unless the file says


_GPT2, _LLAMA3, _QWEN2, _O200K = map(
    NAMED_PATTERNS.__getitem__, ("gpt2", "llama3", "qwen2", "o200k")
)
_DIGIT, _DIGITS, _THREE_DIGITS = r"\p{N}", r"\p{N}+", "[0-9][0-9][0-9]"
_LINE_END, _SPACES = r"[\r\n]", r"\s*[\r\n]+|\s+(?!\S)|\s+"
_DEEPSEEK_SCRIPTS = "[\u4e00-\u9fa5\u0800-\u4e00\uac00-\ud7ff]+"
_DEEPSEEK_CASED = (
    "\u00b5\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u01ba\u01bc-\u01bf\u01c4-\u0293\u0295-\u02af\u0370-"
    "\u0373\u0376\u0377\u037b-\u037d\u037f\u0386\u0388-\u038a\u038c\u038e-\u03a1\u03a3-\u03f5"
    "\u03f7-\u0481\u048a-\u052f\u0531-\u0556\u10a0-\u10c5\u13a0-\u13f5\u13f8-\u13fd\u1c90-\u1cba"
    "\u1cbd-\u1cbf\u1d00-\u1d2b\u1d6b-\u1d77\u1d79-\u1d9a\u1e00-\u1f15\u1f18-\u1f1d\u1f20-\u1f45"
    "\u1f48-\u1f4d\u1f50-\u1f57\u1f59\u1f5b\u1f5d\u1f5f-\u1f7d\u1f80-\u1fb4\u1fb6-\u1fbc\u1fbe"
    "\u1fc2-\u1fc4\u1fc6-\u1fcc\u1fd0-\u1fd3\u1fd6-\u1fdb\u1fe0-\u1fec\u1ff2-\u1ff4\u1ff6-\u1ffc"
    "\u2102\u2107\u210a-\u2113\u2115\u2119-\u211d\u2124\u2126\u2128\u212a-\u212d\u212f-\u2134"
    "\u2139\u213c-\u213f\u2145-\u2149\u214e\u2183\u2184\u2c00-\u2c7b\u2c7e-\u2ce4\u2ceb-\u2cee"
    "\u2cf2\u2cf3\ua640-\ua66d\ua680-\ua69b\ua722-\ua76f\ua771-\ua787\ua78b-\ua78e\uab70-\uabbf"
    "\ufb00-\ufb06\ufb13-\ufb17\uff21-\uff3a\uff41-\uff5a\U00010400-\U0001044f\U000104b0-"
    "\U000104d3\U000104d8-\U000104fb\U00010c80-\U00010cb2\U00010cc0-\U00010cf2\U000118a0-"
    "\U000118df\U0001e900-\U0001e943"
)
_DEEPSEEK = (
    _LINE_END,
    rf"\s?[A-Za-z{_DEEPSEEK_CASED}]+",
    "\\s?[!-/:-~\uff01-\uff0f\uff1a-\uff5e\u2018-\u201f\u3000-\u3002]+",
    r"\s+\z",
    _DEEPSEEK_SCRIPTS,
    _DIGITS,
)
_DEEPSEEK_V3 = (
    r"\p{N}{1,3}",
    "[\u4e00-\u9fa5\u3040-\u30ff]+",
    r"[!-/:-@\[-`{-~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+[\r\n]*|"
    + _SPACES,
)
_KIMI = r"\p{Han}+|" + _O200K.replace(r"\p{M}]", r"\p{M}&&[^\p{Han}]]").replace(r"\n/]", r"\n]")

_BY_NAMES = {
    "default": Splitting((r"[\p{P}$+<=>^~|]+", _GPT2, _DIGITS, _THREE_DIGITS)),
    "gpt-2 phi-2 mpt olmo jais trillion granite-docling gigachat a.x-4.0 mellum modern-bert "
    "exaone4 roberta-bpe jina-es jina-de jina-v1-en jina-v2-es jina-v2-de jina-v2-code": (
        Splitting((_GPT2,))
    ),
    "starcoder refact command-r smollm codeshell exaone minerva-7b mellum2": (
        Splitting((_DIGIT, _GPT2))
    ),
    "falcon": Splitting((r"[\p{P}$+<=>^~|`]+", _GPT2, _THREE_DIGITS)),
    "llama3 llama-v3 llama-bpe falcon3 falcon-h1 lfm2 midm-2.0 jina-v5-nano": (
        Splitting((_LLAMA3,), ignore_merges=True, adds_start=True)
    ),
    "dbrx smaug-bpe chatglm-bpe": Splitting((_LLAMA3,)),
    "glm4 glm5": Splitting((_LLAMA3,), ignore_merges=True),
    "qwen2 deepseek-r1-qwen stablelm2 hunyuan solar-open megrez kormo grok-2 bailingmoe "
    "bailingmoe2 llada-moe f2llmv2 domyn-edge": Splitting((_QWEN2,)),
    "laguna": Splitting((r"[^\n]+|\n+", _QWEN2)),
    "minicpm5": Splitting(
        (r"\p{N}{1,3}", _LLAMA3.replace(r"\p{N}{1,3}", _DIGITS)), ignore_merges=True
    ),
    "kimi-k2": Splitting((_KIMI,)),
    "qwen35": Splitting((QWEN35_PATTERN.text,)),
    "seed-coder": Splitting((_QWEN2.replace(r"\p{N}]+[\r\n]*", r"\p{N}]+"),)),
    "gpt-4o llama4 kanana2 minimax-m2 talkie": Splitting((_O200K,)),
    "granite-embed-multi-97m inkling2": Splitting((_O200K,), ignore_merges=True),
    "tekken pixtral nemotron-3.5-embed": (
        Splitting((TEKKEN_PATTERN.text,), ignore_merges=True, adds_start=True)
    ),
    "bloom poro-chat gpt3-finnish": Splitting((BLOOM_PATTERN.text,)),
    "viking": Splitting((BLOOM_PATTERN.text, _DIGIT)),
    "deepseek-llm": Splitting(_DEEPSEEK),
    "deepseek-coder": Splitting((_LINE_END, r"\s?\p{L}+", r"\s?\p{P}+", _DEEPSEEK_SCRIPTS, _DIGIT)),
    "deepseek-v3 hunyuan-dense joyai-llm hy_v4": Splitting(_DEEPSEEK_V3),
}
SPLITTINGS = {name: rule for names, rule in _BY_NAMES.items() for name in names.split()}
