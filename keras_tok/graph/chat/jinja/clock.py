"""`strftime_now` in the graph, so that an export has the date of the day on which it runs."""

import re
from datetime import datetime, timedelta

import tensorflow as tf

from keras_tok.graph.chat.jinja.syntax import Unsupported
from keras_tok.graph.chat.jinja.values.base import Flow, Value
from keras_tok.graph.chat.jinja.values.text import Text

_DAY, _DAYS = 86_400, 40 * 366
_TIME_OF_DAY = re.compile(r"((?:%[-_]?[HIMSpPTRXrkl][^%]*)+)")


def current_time(flow: Flow, pattern: str) -> Value:
    """Looks the date and the time of day up in tables. The time zone is that of compiling."""
    if re.search("%[cfs]", pattern):
        raise Unsupported("`strftime_now` with `%c`, `%f` or `%s`")
    start = datetime.now().replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(1)
    seconds, parts = tf.cast(tf.timestamp() - start.timestamp(), tf.int32), list[Value]()
    for number, piece in enumerate(_TIME_OF_DAY.split(pattern)):
        unit = _DAY if number % 2 == 0 else 1 if re.search("%[-_]?[STXr]", piece) else 60
        count = _DAY // unit if number % 2 else _DAYS if "%" in piece else 1
        table = [(start + timedelta(seconds=unit * n)).strftime(piece) for n in range(count)]
        text = tf.gather(flow.budget.charge(table), seconds // unit % count)
        parts.append(Text.by_template(flow.lanes.broadcast(text)))
    return flow.concatenate(parts)
