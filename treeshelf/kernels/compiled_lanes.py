"""Teach Numba the functions of `lanes`, as operations on LLVM's vectors.

LLVM turns those into whichever vector instructions the processor has.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from treeshelf.kernels import lanes
from treeshelf.kernels.jit import Function
from treeshelf.kernels.lanes import LANES

types: Any = numba.types
INDEX = ir.IntType(32)
BITS = ir.IntType(LANES)
VECTOR = ir.VectorType(ir.DoubleType(), LANES)


class LanesType(types.Type):
    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(f"lanes of {element}")


@register_model(LanesType)
class LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: LanesType) -> None:
        super().__init__(manager, kind, ir.VectorType(kind.element, LANES))


FLOATS = LanesType(ir.DoubleType())
TRUTHS = LanesType(ir.IntType(1))


class Call:
    """One call that is being compiled: its arguments, and the means to write instructions."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self.context = context
        self.builder = builder
        self.kinds = signature.args
        self.result_kind = signature.return_type
        self.arguments = arguments

    def floats(self, i: int) -> Any:
        """The argument as lanes, even if it is a plain number."""
        if self.kinds[i] == FLOATS:
            return self.arguments[i]
        number = self.context.cast(self.builder, self.arguments[i], self.kinds[i], types.float64)
        first = self.builder.insert_element(VECTOR(None), number, INDEX(0))
        return self.shuffled(first, [0] * LANES)

    def index(self, i: int) -> Any:
        return self.context.cast(self.builder, self.arguments[i], self.kinds[i], types.int64)

    def array(self, i: int) -> Any:
        return self.context.make_array(self.kinds[i])(self.context, self.builder, self.arguments[i])

    def address(self, i: int, index: Any, n_used: int = 1) -> Any:
        """Of an element of an array or pointer. If bounds are checked, `n_used` must fit."""
        if not isinstance(self.kinds[i], types.Array):
            return self.builder.gep(self.arguments[i], [index])
        array = self.array(i)
        if self.context.enable_boundscheck:
            for used in (index, self.builder.add(index, index.type(n_used - 1))):
                cgutils.do_boundscheck(self.context, self.builder, used, array.nitems)
        return self.builder.gep(array.data, [index])

    def vector_address(self, i: int, index: Any) -> Any:
        vector = ir.VectorType(self.context.get_data_type(self.kinds[i].dtype), LANES)
        return self.builder.bitcast(self.address(i, index, LANES), vector.as_pointer())

    def as_floats(self, vector: Any) -> Any:
        """Arrays hold floats, or integers of up to 31 bits."""
        return vector if vector.type == VECTOR else self.builder.sitofp(vector, VECTOR)

    def as_stored(self, i: int) -> Any:
        """The argument, as lanes of the type that the first argument holds."""
        if self.kinds[0].dtype == types.float64:
            return self.floats(i)
        return self.builder.fptosi(self.floats(i), ir.VectorType(INDEX, LANES))

    def intrinsic(self, name: str, *values: Any) -> Any:
        """Call one of LLVM's own functions, whose result is of the first value's type."""
        kind = ir.FunctionType(values[0].type, [value.type for value in values])
        function = cgutils.get_or_insert_function(self.builder.module, kind, name)
        return self.builder.call(function, values)

    def shuffled(self, vector: Any, order: list[int]) -> Any:
        return self.builder.shuffle_vector(vector, vector, ir.VectorType(INDEX, len(order))(order))


def _full(call: Call) -> Any:
    return call.floats(0)


def _count_from(call: Call) -> Any:
    return call.builder.fadd(call.floats(0), VECTOR([float(lane) for lane in range(LANES)]))


def _load(call: Call) -> Any:
    return call.as_floats(call.builder.load(call.vector_address(0, call.index(1)), align=4))


def _store(call: Call) -> Any:
    call.builder.store(call.as_stored(2), call.vector_address(0, call.index(1)), align=4)
    return call.context.get_dummy_value()


def _append(call: Call) -> Any:
    builder = call.builder
    vector = call.as_stored(2)
    is_wanted = call.arguments[3]
    name = f"llvm.experimental.vector.compress.v{LANES}{vector.type.element.intrinsic_name}"
    wanted = call.intrinsic(name, vector, is_wanted, vector.type(ir.Undefined))
    builder.store(wanted, call.vector_address(0, call.index(1)), align=4)
    n_wanted = builder.ctpop(builder.zext(builder.bitcast(is_wanted, BITS), ir.IntType(64)))
    return builder.add(call.index(1), n_wanted)


def _gather(call: Call) -> Any:
    """Eight plain loads, since many processors' own instruction for this is slower."""
    builder = call.builder
    start = call.index(2)
    vector = ir.VectorType(call.context.get_data_type(call.kinds[0].dtype), LANES)(None)
    for lane in range(LANES):
        place = builder.add(start, start.type(lane))
        row = builder.zext(builder.load(call.address(1, place)), start.type)
        vector = builder.insert_element(vector, builder.load(call.address(0, row)), INDEX(lane))
    return call.as_floats(vector)


def _where(call: Call) -> Any:
    return call.builder.select(call.arguments[0], call.floats(1), call.floats(2))


def _floor(call: Call) -> Any:
    return call.intrinsic(f"llvm.floor.v{LANES}f64", call.floats(0))


def _any_lane(call: Call) -> Any:
    bits = call.builder.bitcast(call.arguments[0], BITS)
    return call.builder.icmp_unsigned("!=", bits, bits.type(0))


def _greater(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _lesser(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def _comparison(sign: str, builder: Any, a: Any, b: Any) -> Any:
    return builder.fcmp_ordered(sign, a, b)


def _lane_by_lane(step: Function, call: Call) -> Any:
    if isinstance(call.result_kind, LanesType) and TRUTHS not in call.kinds:
        return step(call.builder, call.floats(0), call.floats(1))
    return step(call.builder, *call.arguments)


def _across_lanes(step: Function, call: Call) -> Any:
    vector = call.floats(0)
    while (half := vector.type.count // 2) > 0:
        low = call.shuffled(vector, list(range(half)))
        high = call.shuffled(vector, list(range(half, 2 * half)))
        vector = step(call.builder, low, high)
    return call.builder.extract_element(vector, INDEX(0))


def _define(function: Any, write: Callable[[Call], Any], typer: Function, *patterns: tuple) -> None:
    """`typer` gives a call's type from its arguments', which must match one of the `patterns`."""
    type_callable(function)(lambda _: typer)
    for pattern in patterns:
        lower_builtin(function, *pattern)(lambda *parts: write(Call(*parts)))


def _define_operator(function: Any, step: Function, result: LanesType) -> None:
    def typer(a: Any, b: Any) -> Any:
        return result if isinstance(a, LanesType) or isinstance(b, LanesType) else None

    pairs = (LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType)
    _define(function, partial(_lane_by_lane, step), typer, *pairs)


def define_lanes() -> None:
    one, two, three, four = ((types.Any,) * n for n in (1, 2, 3, 4))
    _define(lanes.full, _full, lambda value: FLOATS, one)
    _define(lanes.count_from, _count_from, lambda start: FLOATS, one)
    _define(lanes.load, _load, lambda array, start: FLOATS, two)
    _define(lanes.store, _store, lambda array, start, values: types.none, three)
    _define(lanes.append, _append, lambda array, n_used, values, is_wanted: types.int64, four)
    _define(lanes.gather, _gather, lambda array, rows, start: FLOATS, three)
    _define(lanes.where, _where, lambda condition, if_true, if_false: FLOATS, three)
    _define(lanes.floor, _floor, lambda values: FLOATS, one)
    _define(lanes.any_lane, _any_lane, lambda condition: types.boolean, one)

    build = ir.IRBuilder
    for function, step in (lanes.maximum, _greater), (lanes.minimum, _lesser):
        write = partial(_lane_by_lane, step)
        _define(function, write, lambda a, b: FLOATS if FLOATS in (a, b) else types.float64, two)
    reductions = {lanes.lane_sum: build.fadd, lanes.lane_max: _greater, lanes.lane_min: _lesser}
    for reduction, step in reductions.items():
        _define(reduction, partial(_across_lanes, step), lambda values: types.float64, one)

    _define_operator(operator.add, build.fadd, FLOATS)
    _define_operator(operator.iadd, build.fadd, FLOATS)
    _define_operator(operator.sub, build.fsub, FLOATS)
    _define_operator(operator.mul, build.fmul, FLOATS)
    _define_operator(operator.truediv, build.fdiv, FLOATS)
    _define_operator(operator.and_, build.and_, TRUTHS)
    _define_operator(operator.or_, build.or_, TRUTHS)
    signs = {"<": operator.lt, "<=": operator.le, "==": operator.eq}
    for sign, comparison in (signs | {">": operator.gt, ">=": operator.ge}).items():
        _define_operator(comparison, partial(_comparison, sign), TRUTHS)
