import pytest
from sentencepiece import sentencepiece_model_pb2 as reference

from keras_tok.spec import sentencepiece_messages as ours
from tests.layers import small


@pytest.mark.parametrize(
    ("mine", "theirs"),
    [
        (ours.ModelProto, reference.ModelProto),
        (ours.Piece, reference.ModelProto.SentencePiece),
        (ours.TrainerSpec, reference.TrainerSpec),
        (type(ours.ModelProto().normalizer_spec), reference.NormalizerSpec),
    ],
)
def test_fields_and_enums_are_sentencepieces_own(mine, theirs):
    for field in mine.DESCRIPTOR.fields:
        other = theirs.DESCRIPTOR.fields_by_name[field.name]
        for trait in ("number", "type", "default_value"):
            assert getattr(field, trait) == getattr(other, trait), field.name
    for name, value in theirs.DESCRIPTOR.enum_values_by_name.items():
        assert getattr(mine, name) == value.number


def test_fields_that_are_not_declared_survive_a_copy():
    original = small.proto(model_type="bpe", split_digits=True)
    copied = ours.ModelProto.FromString(original).SerializeToString()
    assert reference.ModelProto.FromString(copied) == reference.ModelProto.FromString(original)
