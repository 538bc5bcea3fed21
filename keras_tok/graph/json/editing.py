"""Changes values without changing the index: respell them, and read the result as more nodes."""

import tensorflow as tf

from keras_tok.graph.json.document import MISSING, Document
from keras_tok.graph.json.reader import Parsed, read
from keras_tok.graph.tensors.indexing import count_below, splits_of
from keras_tok.graph.tensors.light_ops import concat, gather, vector
from keras_tok.graph.tensors.texts import Spans, Texts, spliced


def dumped_with(
    document: Document, nodes: tf.Tensor, targets: tf.Tensor, spellings: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Each node's spelling with new targets, and whether it holds one. Targets do not nest.

    The node of `[1, 2]`, with that of 2 as a target and the spelling "null", gives "[1, null]".
    """
    order = tf.argsort(targets)
    every, spellings = Spans(document.starts, document.ends), gather(spellings, order)
    old, wanted = every.at(gather(targets, order)), every.at(nodes)
    spelled = spliced(Texts(document.spelled[None]), old, spellings, None).strings[0]
    growth = splits_of(tf.strings.length(spellings) - (old.ends - old.starts))
    before, through = (count_below(old.starts, edges) for edges in wanted)
    new = Spans(wanted.starts + gather(growth, before), wanted.ends + gather(growth, through))
    return new.of(spelled), through > before


def extended(document: Document, texts: tf.Tensor) -> Parsed:
    """Reads more texts. The document's own nodes keep their numbers.

    With 30 lexemes in the document, a text whose node would be 17 on its own gets the node 47.
    """
    more, roots, errors = read(texts)
    count, size = tf.size(document.kinds), tf.strings.length(document.spelled)
    more = more._replace(
        starts=more.starts + size,
        ends=more.ends + size,
        firsts=more.firsts + tf.size(document.children),
        children=concat(more.children[:-1] + count, [MISSING]),
        keys=more.keys + count,
        key_parents=more.key_parents + count,
    )
    columns = (vector(concat(*pair)) for pair in zip(document[:-1], more[:-1], strict=True))
    both = Document._make([*columns, document.spelled + more.spelled])
    return Parsed(both, tf.where(roots > MISSING, roots + count, MISSING), errors)
