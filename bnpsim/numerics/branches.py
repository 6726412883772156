"""Telling the compiler how a condition behaves, and what memory is about to be read. No hint changes a result."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


@intrinsic
def _select(context: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        chosen = builder.select(*arguments)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return if_true(types.boolean, if_true, if_true), emit


@intrinsic
def _usually(context: Any, condition: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        flag = arguments[0].type
        expect = cgutils.get_or_insert_function(builder.module, ir.FunctionType(flag, [flag, flag]), "llvm.expect.i1")
        return builder.call(expect, [arguments[0], flag(1)])

    return types.boolean(types.boolean), emit


@intrinsic
def _prefetch(context: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address, word = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t), cgutils.int32_t
        kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        # For reading, into every level of the data cache.
        builder.call(
            builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind), [address, *map(word, (0, 3, 1))]
        )
        return context.get_dummy_value()

    return types.void(array, types.int64), emit


# `a if condition else b`, with no branch. Left alone, LLVM makes one, which a coin toss mispredicts half the time.
select: Any = _select
# `if usually(condition)` keeps the rare branch's calls from pushing a loop's variables out of registers.
usually: Any = _usually
# `prefetch(array, index)` starts to load one element of a contiguous array, and does not wait for it.
prefetch: Any = _prefetch
