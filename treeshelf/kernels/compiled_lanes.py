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
INT32 = ir.IntType(32)
INT64 = ir.IntType(64)


class LanesType(types.Type):
    def __init__(self, number: Any, element: Any) -> None:
        self.number = number  # Numba's type for one lane
        self.vector = ir.VectorType(element, LANES)
        super().__init__(f"lanes of {number}")


@register_model(LanesType)
class LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: LanesType) -> None:
        super().__init__(manager, kind, kind.vector)


FLOATS = LanesType(types.float64, ir.DoubleType())
INTEGERS = LanesType(types.int32, INT32)
TRUTHS = LanesType(types.boolean, ir.IntType(1))


def _lanes_for(*kinds: Any) -> LanesType:
    """The type of lanes in which numbers or lanes of these types can meet."""
    if any(kind == FLOATS or isinstance(kind, types.Float) for kind in kinds):
        return FLOATS
    return TRUTHS if TRUTHS in kinds else INTEGERS


class Call:
    """One call that is being compiled: its arguments, and the means to write instructions."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self.context = context
        self.builder = builder
        self.kinds = signature.args
        self.result_kind = signature.return_type
        self.arguments = arguments

    def value(self, i: int, kind: Any) -> Any:
        """The argument as a value of that type, which may be lanes."""
        argument = self.arguments[i]
        if self.kinds[i] == kind:
            return argument
        if not isinstance(kind, LanesType):
            return self.context.cast(self.builder, argument, self.kinds[i], kind)
        if isinstance(self.kinds[i], LanesType):
            convert = self.builder.sitofp if kind == FLOATS else self.builder.fptosi
            return convert(argument, kind.vector)
        first = self.builder.insert_element(kind.vector(None), self.value(i, kind.number), INT32(0))
        return self.shuffled(first, [0] * LANES)

    def index(self, i: int) -> Any:
        return self.value(i, types.int64)

    def address(self, i: int, index: Any, n_used: int = 1) -> Any:
        """Of an element of an array or pointer. If bounds are checked, `n_used` must fit."""
        if not isinstance(self.kinds[i], types.Array):
            return self.builder.gep(self.arguments[i], [index])
        array = self.context.make_array(self.kinds[i])(
            self.context, self.builder, self.arguments[i]
        )
        if self.context.enable_boundscheck:
            for used in (index, self.builder.add(index, index.type(n_used - 1))):
                cgutils.do_boundscheck(self.context, self.builder, used, array.nitems)
        return self.builder.gep(array.data, [index])

    def vector_address(self, width: int = LANES) -> Any:
        """Of a vector in the first argument, from the index that the second gives."""
        vector = ir.VectorType(self.context.get_data_type(self.kinds[0].dtype), width)
        return self.builder.bitcast(self.address(0, self.index(1), width), vector.as_pointer())

    def vector_of(self, elements: list[Any]) -> Any:
        vector = ir.VectorType(elements[0].type, len(elements))(None)
        for lane, element in enumerate(elements):
            vector = self.builder.insert_element(vector, element, INT32(lane))
        return vector

    def shuffled(self, vector: Any, order: list[int]) -> Any:
        return self.builder.shuffle_vector(vector, vector, ir.VectorType(INT32, len(order))(order))

    def bits(self, truths: Any) -> Any:
        return self.builder.zext(self.builder.bitcast(truths, ir.IntType(truths.type.count)), INT64)


def _full(call: Call) -> Any:
    return call.value(0, call.result_kind)


def _count_from(call: Call) -> Any:
    return _add(call.builder, _full(call), call.result_kind.vector(list(range(LANES))))


def _load(call: Call) -> Any:
    return call.builder.load(call.vector_address(), align=4)


def _store(call: Call) -> Any:
    vector = call.value(2, _lanes_for(call.kinds[0].dtype))
    call.builder.store(vector, call.vector_address(), align=4)
    return call.context.get_dummy_value()


def _append(call: Call) -> Any:
    """Look up the order that brings the wanted lanes to the front, and shuffle them into it."""
    builder = call.builder
    order_type = ir.VectorType(ir.IntType(8), LANES)
    orders = [
        order_type(sorted(range(LANES), key=lambda lane: ~bits >> lane & 1))
        for bits in range(2**LANES)
    ]
    table = cgutils.global_constant(builder, "lane_orders", ir.Constant.literal_array(orders))
    bits = call.bits(call.arguments[3])
    order = builder.zext(builder.load(builder.gep(table, [INT32(0), bits])), INTEGERS.vector)
    sources = [builder.extract_element(order, INT32(lane)) for lane in range(LANES)]
    wanted = call.vector_of([builder.extract_element(call.arguments[2], j) for j in sources])
    builder.store(wanted, call.vector_address(), align=4)
    return builder.add(call.index(1), builder.ctpop(bits))


def _gather(call: Call) -> Any:
    """Eight plain loads, since many processors' own instruction for this is slower."""
    builder = call.builder
    places = [builder.add(call.index(2), INT64(lane)) for lane in range(LANES)]
    rows = [builder.zext(builder.load(call.address(1, place)), INT64) for place in places]
    return call.vector_of([builder.load(call.address(0, row)) for row in rows])


def _where(call: Call) -> Any:
    kind = call.result_kind
    return call.builder.select(call.arguments[0], call.value(1, kind), call.value(2, kind))


def _floor(call: Call) -> Any:
    kind = ir.FunctionType(FLOATS.vector, [FLOATS.vector])
    function = cgutils.get_or_insert_function(call.builder.module, kind, f"llvm.floor.v{LANES}f64")
    return call.builder.call(function, call.arguments)


def _lane_bits(call: Call) -> Any:
    return call.bits(call.arguments[0])


def _any_lane(call: Call) -> Any:
    return call.builder.icmp_unsigned("!=", _lane_bits(call), INT64(0))


def _is_float(value: Any) -> bool:
    return getattr(value.type, "element", value.type) == ir.DoubleType()


def _add(builder: Any, a: Any, b: Any) -> Any:
    return builder.fadd(a, b) if _is_float(a) else builder.add(a, b)


def _subtract(builder: Any, a: Any, b: Any) -> Any:
    return builder.fsub(a, b) if _is_float(a) else builder.sub(a, b)


def _multiply(builder: Any, a: Any, b: Any) -> Any:
    return builder.fmul(a, b) if _is_float(a) else builder.mul(a, b)


def _compare(sign: str, builder: Any, a: Any, b: Any) -> Any:
    return builder.fcmp_ordered(sign, a, b) if _is_float(a) else builder.icmp_signed(sign, a, b)


def _greater(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(_compare(">", builder, a, b), a, b)


def _lesser(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(_compare("<", builder, a, b), a, b)


def _lane_by_lane(step: Function, call: Call) -> Any:
    kind = _lanes_for(*call.kinds) if call.result_kind == TRUTHS else call.result_kind
    return step(call.builder, call.value(0, kind), call.value(1, kind))


def _across_lanes(step: Function, call: Call) -> Any:
    vector = call.arguments[0]
    while (half := vector.type.count // 2) > 0:
        low = call.shuffled(vector, list(range(half)))
        high = call.shuffled(vector, list(range(half, 2 * half)))
        vector = step(call.builder, low, high)
    number = call.builder.extract_element(vector, INT32(0))
    return number if _is_float(number) else call.builder.sext(number, INT64)


def _number_for(*kinds: Any) -> Any:
    return types.float64 if _lanes_for(*kinds) == FLOATS else types.int64


def _has_lanes(*kinds: Any) -> bool:
    return any(isinstance(kind, LanesType) for kind in kinds)


def _lanes_or_number_for(a: Any, b: Any) -> Any:
    return _lanes_for(a, b) if _has_lanes(a, b) else _number_for(a, b)


def define(function: Any, write: Callable[[Call], Any], typer: Function) -> None:
    """`typer` gives a call's type from its arguments' types, and `write` its instructions."""
    type_callable(function)(lambda _: typer)
    lower_builtin(function, types.VarArg(types.Any))(lambda *parts: write(Call(*parts)))


def _define_operator(function: Any, step: Function, result: LanesType | None = None) -> None:
    def typer(a: Any, b: Any) -> Any:
        return (result or _lanes_for(a, b)) if _has_lanes(a, b) else None

    type_callable(function)(lambda _: typer)
    for pair in (LanesType, types.Any), (types.Number, LanesType), (types.Boolean, LanesType):
        lower_builtin(function, *pair)(lambda *parts: _lane_by_lane(step, Call(*parts)))


def define_lanes() -> None:
    define(lanes.full, _full, lambda value: _lanes_for(value))
    define(lanes.count_from, _count_from, lambda start: _lanes_for(start))
    define(lanes.load, _load, lambda array, start: _lanes_for(array.dtype))
    define(lanes.store, _store, lambda array, start, values: types.none)
    define(lanes.append, _append, lambda array, n_used, values, is_wanted: types.int64)
    define(lanes.gather, _gather, lambda array, rows, start: _lanes_for(array.dtype))
    define(lanes.where, _where, lambda condition, a, b: _lanes_for(a, b))
    define(lanes.floor, _floor, lambda values: FLOATS)
    define(lanes.lane_bits, _lane_bits, lambda condition: types.int64)
    define(lanes.any_lane, _any_lane, lambda condition: types.boolean)

    for function, step in (lanes.maximum, _greater), (lanes.minimum, _lesser):
        define(function, partial(_lane_by_lane, step), _lanes_or_number_for)
    reductions = {lanes.lane_sum: _add, lanes.lane_max: _greater, lanes.lane_min: _lesser}
    for reduction, step in reductions.items():
        define(reduction, partial(_across_lanes, step), lambda values: _number_for(values))

    _define_operator(operator.add, _add)
    _define_operator(operator.iadd, _add)
    _define_operator(operator.sub, _subtract)
    _define_operator(operator.mul, _multiply)
    _define_operator(operator.truediv, ir.IRBuilder.fdiv, FLOATS)
    _define_operator(operator.rshift, ir.IRBuilder.ashr)
    _define_operator(operator.and_, ir.IRBuilder.and_)
    _define_operator(operator.or_, ir.IRBuilder.or_)
    signs = {"<": operator.lt, "<=": operator.le, "==": operator.eq}
    for sign, comparison in (signs | {">": operator.gt, ">=": operator.ge}).items():
        _define_operator(comparison, partial(_compare, sign), TRUTHS)
