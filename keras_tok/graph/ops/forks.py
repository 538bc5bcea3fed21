"""Tells whether TensorFlow can still run in this process, which may have been forked.

A child has none of its parent's threads, and TensorFlow waits for them for ever. It has no way to
start them again. Small eager ops do run, on the caller's thread, but any op hands a large input to
the pool, unless that pool has one thread.
"""

import os
import threading
from pathlib import Path

import tensorflow as tf

_pools = tf.config.threading


def _has_started() -> bool:
    """TensorFlow refuses a new count of threads once it has made them."""
    count = _pools.get_inter_op_parallelism_threads()
    try:
        _pools.set_inter_op_parallelism_threads(count + 1)
    except RuntimeError:
        return True
    _pools.set_inter_op_parallelism_threads(count)
    return False


def _is_bare_fork() -> bool:
    """Whether Linux says that this process was forked, and has not run a new program since."""
    forked_without_exec = 0x40  # PF_FORKNOEXEC in linux/sched.h
    try:
        flags = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6]
    except OSError:
        return False
    return bool(int(flags) & forked_without_exec)


def _note_fork() -> None:
    global _threads_are_lost
    _threads_are_lost = _has_started()


def _runs_functions() -> bool:
    """Whether a function that needs the pool comes back."""
    function = tf.function(lambda x: tf.cond(x > 0, lambda: x, lambda: -x), autograph=False)
    traced = function.get_concrete_function(tf.TensorSpec([]))
    thread = threading.Thread(target=traced, args=[tf.constant(1.0)], daemon=True)
    thread.start()
    thread.join(3)
    return not thread.is_alive()


# This module may itself be imported after the fork, and after TensorFlow started on either side.
_threads_are_lost = _has_started() and _is_bare_fork() and not _runs_functions()
os.register_at_fork(after_in_child=_note_fork)


def threads_are_lost() -> bool:
    """If so, a traced function would hang, and the same ops have to run one by one."""
    return _threads_are_lost


def check_not_forked() -> None:
    """Raises in a child where even single ops could hang."""
    if _threads_are_lost and _pools.get_intra_op_parallelism_threads() != 1:
        raise RuntimeError(
            "This process was forked after TensorFlow had started, so it lacks TensorFlow's "
            "threads, and a tokenizer would wait for them for ever. Start workers with spawn: "
            "`multiprocessing.set_start_method('spawn')`, or "
            "`DataLoader(..., multiprocessing_context='spawn')`. To keep forking, call "
            "`tf.config.threading.set_intra_op_parallelism_threads(1)` as the program begins."
        )
