"""The kernels' innermost steps are NumPy code on vectors, which runs just once and writes their machine code.

Numba would compile each step on its own, and LLVM would then have to find the vectors again. That takes seconds.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 32  # two of the widest registers, so that the work on one hides the other's latency
_VECTORS: dict[type, ir.VectorType] = {
    np.float32: ir.VectorType(ir.FloatType(), LANES),
    np.int32: ir.VectorType(ir.IntType(32), LANES),
}

# LLVM's names for NumPy's functions.
_ON_FLOATS = {"add": "fadd", "subtract": "fsub", "multiply": "fmul", "divide": "fdiv"}
_ON_WORDS = {
    "add": "add",
    "subtract": "sub",
    "bitwise_and": "and_",
    "bitwise_or": "or_",
    "bitwise_xor": "xor",
    "left_shift": "shl",
    "right_shift": "ashr",
}
_CALLS = {"sqrt": "sqrt", "rint": "rint", "fmax": "maxnum"}


@dataclass
class _Vector(np.lib.mixins.NDArrayOperatorsMixin):
    """This stands for an array of LANES float32 or int32 numbers."""

    builder: ir.IRBuilder
    value: ir.Value

    def __array_ufunc__(self, function: np.ufunc, _method: str, *inputs: Any) -> "_Vector":
        builder, kind, name = self.builder, self.value.type, function.__name__
        operands = [x.value if isinstance(x, _Vector) else kind(x) for x in inputs]
        if name in _CALLS:
            signature = ir.FunctionType(kind, [kind] * len(inputs))
            called = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{_CALLS[name]}.v{LANES}f32")
            return _Vector(builder, builder.call(called, operands))
        if kind == _VECTORS[np.int32]:
            return _Vector(builder, getattr(builder, _ON_WORDS[name])(*operands))
        return _Vector(builder, getattr(builder, _ON_FLOATS[name])(*operands, flags=["contract"]))

    def view(self, dtype: type) -> "_Vector":
        return _Vector(self.builder, self.builder.bitcast(self.value, _VECTORS[dtype]))

    def astype(self, dtype: type) -> "_Vector":
        convert = self.builder.fptosi if dtype is np.int32 else self.builder.sitofp
        return _Vector(self.builder, convert(self.value, _VECTORS[dtype]))


@dataclass
class _Rows:
    """This stands for a flat array, as rows of LANES numbers."""

    builder: ir.IRBuilder
    data: ir.Value

    def _address(self, row: int) -> ir.Value:
        pointer = ir.VectorType(self.data.type.pointee, LANES).as_pointer()
        return self.builder.gep(self.builder.bitcast(self.data, pointer), [cgutils.intp_t(row)])

    def __getitem__(self, row: int) -> _Vector:
        return _Vector(self.builder, self.builder.load(self._address(row), align=4))

    def __setitem__(self, row: int, vector: _Vector) -> None:
        self.builder.store(vector.value, self._address(row), align=4)


def vectorised(step: Callable[..., None]) -> Any:
    """Let kernels call a step. It sees a flat array as rows of LANES numbers, and a float32 as LANES copies."""

    def seen(context: Any, builder: ir.IRBuilder, kind: types.Type, value: ir.Value) -> _Rows | _Vector:
        if isinstance(kind, types.Array):
            return _Rows(builder, context.make_array(kind)(context, builder, value).data)
        first = builder.insert_element(_VECTORS[np.float32](0), value, cgutils.int32_t(0))
        return _Vector(builder, builder.shuffle_vector(first, first, _VECTORS[np.int32](0)))

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
        step(*map(partial(seen, context, builder), signature.args[0], cgutils.unpack_tuple(builder, arguments[0])))
        return context.get_dummy_value()

    def typed(_context: Any, *kinds: types.Type) -> Any:
        return types.none(types.StarArgTuple(kinds)), generate

    return intrinsic(typed)
