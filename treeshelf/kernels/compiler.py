"""Compile kernels with Numba. Only this module, `pipeline` and the `compiled_` modules use it.

None of them is imported until a kernel is to be compiled, or looked up in the cache.
"""

import gc
import logging
import operator
import pickle
import threading
from types import CellType, FunctionType
from typing import Any

import numba
from llvmlite import ir
from numba.core import caching, cgutils, compiler, event, serialize
from numba.core.imputils import impl_ret_borrowed
from numba.extending import intrinsic, lower_builtin, type_callable

from treeshelf.kernels import cache
from treeshelf.kernels.compiled_lanes import Call, define_lanes
from treeshelf.kernels.compiled_records import define_records, type_of_record, unbox_record
from treeshelf.kernels.fingerprint import code_fingerprint, names_in
from treeshelf.kernels.jit import (
    MASK_BITS,
    Function,
    Kernel,
    add_bits,
    add_four,
    as_pointers,
    bits_at_most,
    data_pointer,
    popcount,
    prefetch,
    trailing_zeros,
)
from treeshelf.kernels.pipeline import Compiler, KernelLibrary, Lowering, TidiedLibrary

NOTICE = "treeshelf is compiling its kernels for this machine. Later runs read them from a cache."

types: Any = numba.types  # Numba's stubs leave out much of these three
config: Any = numba.config
njit: Any = numba.njit

_dispatchers: dict[Any, Any] = {}
_lock = threading.RLock()
define_lanes()
define_records()


def dispatcher_of(marked: Any) -> Any:
    """Numba's version of a function that one of `jit`'s decorators has marked.

    It is made from a copy of the function, in which the names of other marked functions mean
    their dispatchers. The original goes on calling plain Python.
    """
    with _lock:
        if marked not in _dispatchers:
            source = getattr(marked, "py_func", marked)
            scope = {"min": _least, "max": _greatest} | source.__globals__
            cells = tuple(CellType(_compiled(c.cell_contents)) for c in source.__closure__ or ())
            copy = FunctionType(source.__code__, scope, source.__name__, source.__defaults__, cells)
            dispatcher = njit(pipeline_class=Compiler, **marked.jit_options)(copy)
            if isinstance(marked, Kernel):
                dispatcher._cache = KernelCache(marked)
            _dispatchers[marked] = dispatcher
            for name in scope.keys() & names_in(source.__code__):
                scope[name] = _compiled(scope[name])
        return _dispatchers[marked]


def _compiled(value: Any) -> Any:
    return dispatcher_of(value) if hasattr(value, "jit_options") else value


def is_cached(kernel: Kernel, arguments: tuple) -> bool:
    """Whether the kernel can run on these arguments without being compiled."""
    dispatcher = kernel.dispatcher
    signature = tuple(map(numba.typeof, arguments))
    name = dispatcher._cache.file_name(signature, dispatcher.targetctx.codegen())
    return cache.read(name) is not None


class KernelCache(caching.NullCache):
    """Stands in for Numba's own cache, which misses edits to the files that a kernel calls."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        payload = cache.read(self.file_name(signature, context.codegen()))
        if payload is None:
            return None
        return compiler.CompileResult._rebuild(context, *pickle.loads(payload))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        name = self.file_name(signature, compiled.codegen)
        cache.write(name, serialize.dumps(compiled._reduce()))

    def file_name(self, signature: Any, codegen: Any) -> str:
        variant = (
            [_describe_type(argument) for argument in signature],
            codegen.magic_tuple(),  # the kind of processor
            numba.__version__,
            bool(config.BOUNDSCHECK),
            _EXTENSIONS,
        )
        return cache.file_name(self.kernel, repr(variant))


def _describe_type(argument: Any) -> Any:
    """Numba's name for the type of a named tuple leaves out the names of its fields."""
    if isinstance(argument, types.BaseNamedTuple):
        members = [_describe_type(member) for member in argument]
        return argument.instance_class.__module__, str(argument), argument.fields, members
    return str(argument)


@type_callable(data_pointer)
def _type_data_pointer(_: Any) -> Function:
    if config.BOUNDSCHECK:
        return lambda array: array
    return lambda array: types.CPointer(array.dtype)


@lower_builtin(data_pointer, types.Array)
def _compile_data_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    (array_type,) = signature.args
    if signature.return_type == array_type:
        return impl_ret_borrowed(context, builder, array_type, arguments[0])
    return context.make_array(array_type)(context, builder, arguments[0]).data


@type_callable(as_pointers)
def _type_as_pointers(_: Any) -> Function:
    def member_type(member: Any) -> Any:
        is_flat = isinstance(member, types.Array) and member.ndim == 1
        return types.CPointer(member.dtype) if is_flat and not config.BOUNDSCHECK else member

    return lambda given: types.BaseTuple.from_types(
        [member_type(member) for member in given], given.instance_class
    )


@lower_builtin(as_pointers, types.BaseNamedTuple)
def _compile_as_pointers(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    members = []
    for i, (old, new) in enumerate(zip(signature.args[0], signature.return_type, strict=True)):
        member = builder.extract_value(arguments[0], i)
        members.append(_compile_data_pointer(context, builder, new(old), [member]))
    return context.make_tuple(builder, signature.return_type, members)


def _extreme(beats: Function) -> Any:
    """`min` or `max` of some numbers. Numba's own compile a function for each mix of types."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = signature.return_type
        compare = context.get_function(beats, types.boolean(kind, kind))
        numbers = zip(cgutils.unpack_tuple(builder, arguments[0]), signature.args[0], strict=True)
        best, *others = [context.cast(builder, number, own, kind) for number, own in numbers]
        for other in others:
            best = builder.select(compare(builder, (other, best)), other, best)
        return best

    def extreme(typing: Any, *numbers: Any) -> Any:
        kind = typing.unify_types(*map(types.unliteral, numbers))
        return kind(types.StarArgTuple.from_types(numbers)), generate

    return intrinsic(extreme)


_least = _extreme(operator.lt)
_greatest = _extreme(operator.gt)


@type_callable(popcount)
@type_callable(trailing_zeros)
def _type_bit_count(_: Any) -> Function:
    return lambda bits: types.int64


@lower_builtin(popcount, types.Integer)
def _compile_popcount(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.ctpop(context.cast(builder, arguments[0], signature.args[0], types.int64))


@lower_builtin(trailing_zeros, types.Integer)
def _compile_trailing_zeros(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    word = context.cast(builder, arguments[0], signature.args[0], types.int64)
    zero_is_undefined = context.get_constant(types.boolean, False)
    return builder.cttz(word, zero_is_undefined)


@type_callable(bits_at_most)
def _type_bits_at_most(_: Any) -> Function:
    return lambda keys, start, limit: types.int64 if keys.dtype.signed else None


@lower_builtin(bits_at_most, types.Any, types.Integer, types.Integer)
def _compile_bits_at_most(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    keys, start, limit = arguments
    if isinstance(signature.args[0], types.Array):
        keys = context.make_array(signature.args[0])(context, builder, keys).data
    int32 = ir.IntType(32)
    key_type = signature.args[0].dtype
    vector = ir.VectorType(ir.IntType(key_type.bitwidth), MASK_BITS)
    block = builder.load(builder.bitcast(builder.gep(keys, [start]), vector.as_pointer()), align=4)
    limit = context.cast(builder, limit, signature.args[2], key_type)
    limits = builder.insert_element(vector(None), limit, int32(0))
    first_everywhere = ir.VectorType(int32, MASK_BITS)(None)
    limits = builder.shuffle_vector(limits, limits, first_everywhere)
    bits = builder.bitcast(builder.icmp_signed("<=", block, limits), ir.IntType(MASK_BITS))
    return builder.zext(bits, ir.IntType(64))


@type_callable(add_bits)
def _type_add_bits(_: Any) -> Function:
    return lambda counts, start, bits: types.none


@lower_builtin(add_bits, types.Array, types.int64, types.uint32)
def _compile_add_bits(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    counts, start, bits = arguments
    counts = context.make_array(signature.args[0])(context, builder, counts).data
    vector = ir.VectorType(ir.IntType(signature.args[0].dtype.bitwidth), MASK_BITS)
    added = builder.zext(builder.bitcast(bits, ir.VectorType(ir.IntType(1), MASK_BITS)), vector)
    address = builder.bitcast(builder.gep(counts, [start]), vector.as_pointer())
    builder.store(builder.add(builder.load(address, align=4), added), address, align=4)
    return context.get_dummy_value()


@type_callable(add_four)
def _type_add_four(_: Any) -> Function:
    return lambda sums, start, a, b, c, d: types.none if sums.dtype == types.float64 else None


@lower_builtin(add_four, types.Any, types.int64, *[types.float64] * 4)
def _compile_add_four(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    sums, start, *terms = arguments
    if isinstance(signature.args[0], types.Array):
        sums = context.make_array(signature.args[0])(context, builder, sums).data
    vector = ir.VectorType(ir.DoubleType(), 4)
    added = vector(None)
    for place, term in enumerate(terms):
        added = builder.insert_element(added, term, ir.IntType(32)(place))
    address = builder.bitcast(builder.gep(sums, [start]), vector.as_pointer())
    builder.store(builder.fadd(builder.load(address, align=8), added), address, align=8)
    return context.get_dummy_value()


@type_callable(prefetch)
def _type_prefetch(_: Any) -> Function:
    return lambda array, index: types.none


@lower_builtin(prefetch, types.Any, types.int64)
def _compile_prefetch(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array, index = arguments
    if isinstance(signature.args[0], types.Array):
        array = context.make_array(signature.args[0])(context, builder, array).data
    address = builder.bitcast(builder.gep(array, [index]), ir.IntType(8).as_pointer())
    int32 = ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [address.type, int32, int32, int32])
    function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
    builder.call(function, [address, int32(0), int32(3), int32(1)])  # to read, and keep, as data
    return context.get_dummy_value()


# These go into kernels too, though no kernel's bytecode names them.
_EXTENSIONS = code_fingerprint(
    define_lanes,
    *filter(callable, vars(Call).values()),
    type_of_record,
    unbox_record,
    _type_data_pointer,
    _compile_data_pointer,
    _type_as_pointers,
    _compile_as_pointers,
    _type_bits_at_most,
    _compile_bits_at_most,
    _type_add_bits,
    _compile_add_bits,
    _type_add_four,
    _compile_add_four,
    _type_prefetch,
    _compile_prefetch,
    _extreme,
    _type_bit_count,
    _compile_popcount,
    _compile_trailing_zeros,
    Compiler.define_pipelines,
    Lowering.run_pass,
    TidiedLibrary._optimize_functions,
    KernelLibrary._optimize_final_module,
)


class _WhileCompiling(event.Listener):
    """Say why this call is slow, and make it less so by pausing the garbage collector."""

    depth = 0
    has_spoken = False
    was_collecting = False

    def on_start(self, compiling: event.Event) -> None:
        if not _is_ours(compiling):
            return
        self.depth += 1
        if self.depth == 1:
            self.was_collecting = gc.isenabled()
            gc.disable()
        if not self.has_spoken:
            self.has_spoken = True
            logging.getLogger("treeshelf").warning(NOTICE)

    def on_end(self, compiling: event.Event) -> None:
        if not _is_ours(compiling):
            return
        self.depth -= 1
        if self.depth == 0 and self.was_collecting:
            gc.enable()


def _is_ours(compiling: event.Event) -> bool:
    module = compiling.data["dispatcher"].py_func.__module__  # None for code made by exec
    return str(module).startswith("treeshelf.")


event.register("numba:compile", _WhileCompiling())
