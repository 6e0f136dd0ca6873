"""Pass a kernel's records to it quickly.

Numba asks NumPy for a record's address together with a description of all its fields, and uses
only the address. Writing that description at every call takes a twentieth of a small forest's time.
"""

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import NativeValue, models, register_model, typeof_impl, unbox

from treeshelf.kernels.dtypes import KernelRecord

types: Any = numba.types
ADDRESS_ONLY = 0  # Python's PyBUF_SIMPLE


class KernelRecordType(types.Record):
    pass


def type_of_record(record: KernelRecord, _: Any) -> KernelRecordType:
    usual: Any = numba.from_dtype(record.dtype)
    fields = [(name, field._asdict()) for name, field in usual.fields.items()]
    return KernelRecordType(fields, usual.size, usual.aligned)


def unbox_record(kind: KernelRecordType, record: Any, c: Any) -> NativeValue:
    buffer = c.pyapi.alloca_buffer()
    flags = ir.IntType(32)(ADDRESS_ONLY)
    signature = ir.FunctionType(flags.type, [record.type, buffer.type, flags.type])
    get_buffer = cgutils.get_or_insert_function(c.builder.module, signature, "PyObject_GetBuffer")
    failed = cgutils.is_not_null(c.builder, c.builder.call(get_buffer, [record, buffer, flags]))
    first_member = c.builder.bitcast(buffer, c.context.get_value_type(kind).as_pointer())
    return NativeValue(c.builder.load(first_member), failed, lambda: c.pyapi.release_buffer(buffer))


def define_records() -> None:
    typeof_impl.register(KernelRecord)(type_of_record)
    register_model(KernelRecordType)(models.RecordModel)
    unbox(KernelRecordType)(unbox_record)
