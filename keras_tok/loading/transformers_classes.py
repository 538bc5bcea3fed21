"""What transformers' tokenizer classes add to their files: default tokens, and rules in code."""

from dataclasses import asdict, replace

from keras_tok import spec as s
from keras_tok.formats.transformers_config import TransformersConfig
from keras_tok.loading.families import IN_TRANSFORMERS, NO_PUNCTUATION
from keras_tok.spec.roles import ROLE_KEYS
from keras_tok.spec.templates import parse_template

_BERT = "unk=[UNK] sep=[SEP] pad=[PAD] cls=[CLS] mask=[MASK]"
_MBART50 = "eos=</s> unk=<unk> sep=</s> pad=<pad> cls=<s> mask=<mask>"
_GPT2 = "bos=<|endoftext|> eos=<|endoftext|> unk=<|endoftext|>"
_LLAMA = "bos=<s> eos=</s> unk=<unk>"
_DEFAULTS = {
    "albert rembert": f"{_BERT} bos=[CLS] eos=[SEP] pad=<pad> unk=<unk>",
    "barthez blenderbot camembert mbart nllb roberta xlmroberta": f"{_MBART50} bos=<s>",
    "bert": _BERT,
    "bigbird": f"{_BERT} {_LLAMA} pad=<pad>",
    "clip": "bos=<|startoftext|> eos=<|endoftext|> unk=<|endoftext|> pad=<|endoftext|>",
    "codegen gpt2 whisper": _GPT2,
    "codellama llama": _LLAMA,
    "cohere": "bos=<BOS_TOKEN> eos=<|END_OF_TURN_TOKEN|> unk=<UNK> sep=<SEP> pad=<PAD> cls=<CLS> "
    "mask=<MASK_TOKEN>",
    "deberta debertav2": f"{_BERT} bos=[CLS] eos=[SEP]",
    "funnel xlnet": f"{_LLAMA} sep=<sep> pad=<pad> cls=<cls> mask=<mask>",
    "gemma siglip2": "bos=<bos> eos=<eos> unk=<unk> pad=<pad> mask=<mask>",
    "gptneox": f"{_GPT2} pad=<|padding|>",
    "mbart50": _MBART50,
    "mpnet": f"{_MBART50} bos=<s> unk=[UNK]",
    "qwen2 qwen35": "eos=<|endoftext|> unk=<|endoftext|> pad=<|endoftext|>",
    "t5": "eos=</s> unk=<unk> pad=<pad>",
}
# By class: the token of each role that a config does not mention.
DEFAULT_TOKENS = {
    name: {f"{part.split('=')[0]}_token": part.split("=")[1] for part in tokens.split()}
    for names, tokens in _DEFAULTS.items()
    for name in names.split()
}
# The names that a Whisper config may give its language.
_LANGUAGES = (
    "afrikaans=af albanian=sq amharic=am arabic=ar armenian=hy assamese=as azerbaijani=az "
    "bashkir=ba basque=eu belarusian=be bengali=bn bosnian=bs breton=br bulgarian=bg burmese=my "
    "cantonese=yue castilian=es catalan=ca chinese=zh croatian=hr czech=cs danish=da dutch=nl "
    "english=en estonian=et faroese=fo finnish=fi flemish=nl french=fr galician=gl georgian=ka "
    "german=de greek=el gujarati=gu haitian=ht haitian_creole=ht hausa=ha hawaiian=haw hebrew=he "
    "hindi=hi hungarian=hu icelandic=is indonesian=id italian=it japanese=ja javanese=jw "
    "kannada=kn kazakh=kk khmer=km korean=ko lao=lo latin=la latvian=lv letzeburgesch=lb "
    "lingala=ln lithuanian=lt luxembourgish=lb macedonian=mk malagasy=mg malay=ms malayalam=ml "
    "maltese=mt mandarin=zh maori=mi marathi=mr moldavian=ro moldovan=ro mongolian=mn myanmar=my "
    "nepali=ne norwegian=no nynorsk=nn occitan=oc panjabi=pa pashto=ps persian=fa polish=pl "
    "portuguese=pt punjabi=pa pushto=ps romanian=ro russian=ru sanskrit=sa serbian=sr shona=sn "
    "sindhi=sd sinhala=si sinhalese=si slovak=sk slovenian=sl somali=so spanish=es sundanese=su "
    "swahili=sw swedish=sv tagalog=tl tajik=tg tamil=ta tatar=tt telugu=te thai=th tibetan=bo "
    "turkish=tr turkmen=tk ukrainian=uk urdu=ur uzbek=uz valencian=ca vietnamese=vi welsh=cy "
    "yiddish=yi yoruba=yo "
)


def with_stated_roles(spec: s.Spec, config: TransformersConfig) -> s.Spec:
    """The config's roles, then its class's. A guess stays where those do not rule it out."""
    known = _default_tokens(spec, config)
    stated = config.named_tokens.keys() | config.unset
    defaults = {key: name for key, name in (known or {}).items() if key not in stated}
    added = {entry.token.content for entry in spec.added}
    slots = (*spec.template, *spec.pair_template)
    in_templates = {spec.vocabulary[x.content] for x in slots if isinstance(x.content, int)}
    roles = asdict(spec.roles) | config.roles
    for role, key in ROLE_KEYS.items():
        if role in config.roles or role == "unknown":  # that one is the model's own
            continue
        # A start token changes what a model is trained on, so it is not left to a guess.
        is_ruled_out = key in config.unset or (role == "start" and known is not None)
        if defaults.get(key) in added:
            roles[role] = defaults[key]
        elif is_ruled_out and roles[role] not in in_templates:
            roles[role] = None
    says_nothing = known is None and not stated
    for_templates = None if says_nothing else tuple((defaults | config.named_tokens).items())
    return replace(spec, roles=s.Roles(**roles), chat_tokens=for_templates)


def _default_tokens(spec: s.Spec, config: TransformersConfig) -> dict[str, str] | None:
    """None where the class is not known. transformers passes over Llama's for a byte-level file."""
    if config.is_generic or (config.family == "llama" and s.ByteLevel() in spec.splitters):
        return {}
    family = IN_TRANSFORMERS.get(name := config.family or "")
    return DEFAULT_TOKENS.get(name) or DEFAULT_TOKENS.get(
        family.in_transformers[0] if family else ""
    )


def with_class_rules(spec: s.Spec, config: TransformersConfig) -> s.Spec:
    """For a `tokenizer.json` whose class overrules it, and whose model was trained that way."""
    match None if config.is_generic else config.family:
        case "mbart" | "mbart50" | "nllb":
            return _with_source_language(spec, config)
        case "whisper":
            return _with_whispers_prefix(spec, config)
        case "siglip" if NO_PUNCTUATION not in spec.normalizers:
            # Its file leaves `/`, `<` and `>` out of the punctuation that it removes.
            return replace(spec, normalizers=(NO_PUNCTUATION, *spec.normalizers))
    return spec


def _with_templates(spec: s.Spec, single: str, pair: str) -> s.Spec:
    return replace(
        spec,
        template=parse_template("template", single, spec.token_ids),
        pair_template=parse_template("pair_template", pair, spec.token_ids),
    )


def _with_source_language(spec: s.Spec, config: TransformersConfig) -> s.Spec:
    """The file holds whichever language was set when it was saved, or none."""
    is_nllb = config.family == "nllb"
    language = config.setting("src_lang", str, "eng_Latn" if is_nllb else "en_XX")
    if not {language, "</s>"} <= spec.token_ids.keys():
        return spec
    at_end = (
        config.setting("legacy_behaviour", bool, False) if is_nllb else config.family == "mbart"
    )
    form = f"{{}} </s> {language}" if at_end else f"{language} {{}} </s>"
    return _with_templates(spec, form.format("$A"), form.format("$A $B"))


def _with_whispers_prefix(spec: s.Spec, config: TransformersConfig) -> s.Spec:
    language, task = (config.setting(key, str, "") for key in ("language", "task"))
    has_times = config.setting("predict_timestamps", bool, False)
    if not (language or task or has_times):
        return spec
    codes = dict(entry.split("=") for entry in _LANGUAGES.split())
    code = codes.get(language.lower().replace(" ", "_"), language.lower().strip("<|>"))
    if code and f"<|{code}|>" not in spec.token_ids:
        raise ValueError(
            f"`language` is {language!r} in tokenizer_config.json, and no token is <|{code}|>. "
            'Write the code of a language that this model has, such as "fr".'
        )
    names = ("startoftranscript", code, task, "" if has_times else "notimestamps")
    prefix = " ".join(f"<|{name}|>" for name in names if name)
    return _with_templates(spec, f"{prefix} $A <|endoftext|>", f"{prefix} $A $B:1 <|endoftext|>:1")
