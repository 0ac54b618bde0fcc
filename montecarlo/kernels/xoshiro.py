"""This runs xoshiro128++ (Blackman and Vigna, "Scrambled Linear Pseudorandom Number Generators") in vector registers.

It is written in LLVM's own terms, since a loop in Numba would store the state after every step.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 32  # two vectors, so that one's step hides the other's latency
_ROW = ir.VectorType(ir.IntType(32), LANES)


def _step(builder: ir.IRBuilder, a: ir.Value, b: ir.Value, c: ir.Value, d: ir.Value) -> list[ir.Value]:
    """Return the output, then the next state."""

    def shifted(x: ir.Value, bits: int) -> ir.Value:
        return builder.shl(x, _ROW([bits] * LANES))

    def rotated(x: ir.Value, bits: int) -> ir.Value:
        return builder.or_(shifted(x, bits), builder.lshr(x, _ROW([32 - bits] * LANES)))

    output, ac, bd = builder.add(rotated(builder.add(a, d), 7), a), builder.xor(a, c), builder.xor(b, d)
    return [output, builder.xor(a, bd), builder.xor(b, ac), builder.xor(ac, shifted(b, 9)), rotated(bd, 11)]


def _advance(_context: Any, rows: types.Array, _steps: types.Integer) -> Any:
    """Advance the generators. Of the rows of LANES int32 words, four are the states, and step k writes to row 4 + k."""

    def generate(context: Any, builder: ir.IRBuilder, _signature: Any, arguments: Any) -> Any:
        data = builder.bitcast(context.make_array(rows)(context, builder, arguments[0]).data, _ROW.as_pointer())
        stored = [builder.gep(data, [cgutils.intp_t(k)]) for k in range(5)]
        state = [cgutils.alloca_once_value(builder, builder.load(row, align=4)) for row in stored[:4]]
        with cgutils.for_range(builder, arguments[1]) as loop:
            output, *words = _step(builder, *map(builder.load, state))
            builder.store(output, builder.gep(stored[4], [loop.index]), align=4)
            for word, register in zip(words, state, strict=True):
                builder.store(word, register)
        for register, row in zip(state, stored[:4], strict=True):
            builder.store(builder.load(register), row, align=4)
        return context.get_dummy_value()

    return types.none(rows, types.intp), generate


advance: Any = intrinsic(_advance)
