"""The fields of a SentencePiece model that the package reads or writes. Others pass through.

sentencepiece ships generated classes for these, but they import only with a protobuf as new as the
one that generated them, and older releases of TensorFlow need an older one.
"""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_Field = descriptor_pb2.FieldDescriptorProto
_SCALARS = ("bool", "bytes", "float", "int32", "string")

# Each field is its number, its type, and its default if that is not the type's own.
_PIECE = {"piece": (1, "string"), "score": (2, "float"), "type": (3, "Type")}
_TRAINER = {
    "model_type": (3, "ModelType"),
    "vocab_size": (4, "int32", "8000"),
    "treat_whitespace_as_suffix": (24, "bool"),
    "byte_fallback": (35, "bool"),
    "unk_id": (40, "int32"),
    "bos_id": (41, "int32", "1"),
    "eos_id": (42, "int32", "2"),
    "pad_id": (43, "int32", "-1"),
    "unk_surface": (44, "string", " ⁇ "),
    "unk_piece": (45, "string", "<unk>"),
    "bos_piece": (46, "string", "<s>"),
    "eos_piece": (47, "string", "</s>"),
    "pad_piece": (48, "string", "<pad>"),
}
_NORMALIZER = {
    "name": (1, "string"),
    "precompiled_charsmap": (2, "bytes"),
    "add_dummy_prefix": (3, "bool", "true"),
    "remove_extra_whitespaces": (4, "bool", "true"),
    "escape_whitespaces": (5, "bool", "true"),
    "normalization_rule_tsv": (6, "string"),
}
_MODEL = {
    "pieces": (1, "SentencePiece"),
    "trainer_spec": (2, "TrainerSpec"),
    "normalizer_spec": (3, "NormalizerSpec"),
    "denormalizer_spec": (5, "NormalizerSpec"),
}


def _message(name: str, fields: dict[str, Any], **enums: str) -> Any:
    """An enum is given as its names, which are numbered from 1."""
    message = descriptor_pb2.DescriptorProto(name=name)
    for key, (number, kind, *default) in fields.items():
        label = _Field.LABEL_REPEATED if key == "pieces" else _Field.LABEL_OPTIONAL
        field = message.field.add(name=key, number=number, label=label)
        if kind in _SCALARS:
            field.type = getattr(_Field, f"TYPE_{kind.upper()}")
        else:  # the pool finds out whether that is a message or an enum
            field.type_name = kind
        if default:
            field.default_value = default[0]
    for key, names in enums.items():
        values = [{"name": name, "number": number} for number, name in enumerate(names.split(), 1)]
        message.enum_type.add(name=key, value=values)
    return message


def _classes() -> list[Any]:
    model = _message("ModelProto", _MODEL)
    types = "NORMAL UNKNOWN CONTROL USER_DEFINED UNUSED BYTE"
    model.nested_type.append(_message("SentencePiece", _PIECE, Type=types))
    messages = [
        model,
        _message("TrainerSpec", _TRAINER, ModelType="UNIGRAM BPE WORD CHAR"),
        _message("NormalizerSpec", _NORMALIZER),
    ]
    pool = descriptor_pool.DescriptorPool()
    pool.Add(descriptor_pb2.FileDescriptorProto(name="model.proto", message_type=messages))
    names = ("ModelProto", "ModelProto.SentencePiece", "TrainerSpec")
    return [message_factory.GetMessageClass(pool.FindMessageTypeByName(name)) for name in names]


ModelProto, Piece, TrainerSpec = _classes()
