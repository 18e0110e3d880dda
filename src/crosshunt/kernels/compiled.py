"""Numba's decorators, and the few machine instructions that the compiled loops need and Numba lacks."""

import logging
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, njit, types, uint64
from numba.core import cgutils, event

logger = logging.getLogger(__name__)

# For small steps inside a kernel. They allocate nothing, so they need not count references to their arrays,
# which would cost more than their work.
inlined: Any = njit(forceinline=True, error_model="numpy", _nrt=False)  # type: ignore[call-overload]
_intrinsic: Any = extending.intrinsic
_WORD = ir.IntType(64)


def kernel(function: Any) -> Any:
    """Compile on first use. Numba keeps the code beside the source, or else in the user's cache folder."""
    try:
        return njit(cache=True, nogil=True, error_model="numpy")(function)
    except RuntimeError:  # neither can be written
        _say_once("Compiled code cannot be kept for later runs. Set NUMBA_CACHE_DIR to a writable folder.")
        return njit(nogil=True, error_model="numpy")(function)


class _Announcer(event.Listener):
    """Explains the pause. Numba calls it only for code that is not in the cache."""

    def on_start(self, started: event.Event) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith("crosshunt."):
            _say_once("Compiling for this machine. It takes up to a minute, on first use only.")

    def on_end(self, ended: event.Event) -> None:
        pass


@cache
def _say_once(message: str) -> None:
    logger.info(message)


event.register("numba:compile", _Announcer())


@_intrinsic
def trailing_zeros(_: Any, word: Any) -> Any:
    """The count of zeros below a uint64's lowest set bit."""
    return types.int64(types.uint64), lambda _, builder, __, values: builder.cttz(*values, cgutils.false_bit)


@_intrinsic
def leading_zeros(_: Any, word: Any) -> Any:
    """The count of zeros above a uint64's highest set bit."""
    return types.int64(types.uint64), lambda _, builder, __, values: builder.ctlz(*values, cgutils.false_bit)


@_intrinsic
def count_ones(_: Any, word: Any) -> Any:
    """The count of a uint64's set bits."""
    return types.int64(types.uint64), lambda _, builder, __, values: builder.ctpop(*values)


@_intrinsic
def word_at(_: Any, data: Any, at: Any) -> Any:
    """The 8 bytes from `at` as a little-endian number, with zeros past the end of `data`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        start, left = builder.gep(array.data, [arguments[1]]), builder.sub(array.nitems, arguments[1])
        result = cgutils.alloca_once(builder, _WORD)
        with builder.if_else(builder.icmp_signed(">=", left, _WORD(8)), likely=True) as (whole, short):
            with whole:
                builder.store(builder.load(builder.bitcast(start, _WORD.as_pointer()), align=1), result)
            with short:
                padded = cgutils.alloca_once_value(builder, _WORD(0))
                size = builder.select(builder.icmp_signed(">", left, _WORD(0)), left, _WORD(0))
                cgutils.raw_memcpy(builder, padded, start, size, 1)
                builder.store(builder.load(padded), result)
        return builder.load(result)

    return types.uint64(data, types.int64), build


@_intrinsic
def set_word(_: Any, data: Any, at: Any, word: Any) -> Any:
    """Write a number as 8 little-endian bytes from `at`. The caller sees that there is room."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = builder.gep(
            context.make_array(signature.args[0])(context, builder, arguments[0]).data, arguments[1:2]
        )
        builder.store(arguments[2], builder.bitcast(start, _WORD.as_pointer()), align=1)
        return context.get_dummy_value()

    return types.none(data, types.int64, types.uint64), build


@_intrinsic
def equal_bytes(_: Any, data: Any, at: Any, byte: Any) -> Any:
    """A bit for each of the 64 bytes from `at` that equals `byte`. The caller sees that there are 64."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = ir.VectorType(ir.IntType(8), 64)
        start = builder.gep(
            context.make_array(signature.args[0])(context, builder, arguments[0]).data, arguments[1:2]
        )
        chunk = builder.load(builder.bitcast(start, lanes.as_pointer()), align=1)
        first = builder.insert_element(lanes(None), arguments[2], ir.IntType(32)(0))
        spread = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), 64)(None))
        return builder.bitcast(builder.icmp_unsigned("==", chunk, spread), _WORD)

    return types.uint64(data, types.int64, types.uint8), build


@_intrinsic
def prefetch(_: Any, data: Any, at: Any) -> Any:
    """Ask the CPU to bring `data[at]` into its cache, without waiting for it."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        start = builder.bitcast(builder.gep(array.data, arguments[1:]), cgutils.voidptr_t)
        options = [cgutils.int32_t(value) for value in (0, 3, 1)]  # to read, keep near, as data
        kind = ir.FunctionType(ir.VoidType(), [start.type, *(option.type for option in options)])
        builder.call(
            cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), [start, *options]
        )
        return context.get_dummy_value()

    return types.none(data, types.int64), build


@inlined
def non_digits(word: np.uint64) -> np.uint64:
    """The top bit of a word's first byte that is no ASCII digit, and perhaps of later ones."""
    digits = word ^ uint64(0x3030303030303030)
    return ((digits + uint64(0x7676767676767676)) | digits) & uint64(0x8080808080808080)
