"""A shorter path through Numba, on which each kernel is optimised just once.

Numba optimises every function, with all that it calls, and turns the result into machine code.
For a function that Python never calls, that work is thrown away: its caller starts again from
the intermediate code. Here such a function stops at the intermediate code. It is also typed
and translated once, however many callers it has, and whatever constants they pass.
"""

from graphlib import TopologicalSorter
from typing import Any, ClassVar

from llvmlite import binding as llvm
from numba.core import codegen, compiler, compiler_machinery, typed_passes, types, untyped_passes

# Unrolling loops speeds up the small kernels. In those that grow trees, whose many loops are
# short, it only makes more code to compile.
MAX_FUNCTIONS_TO_UNROLL = 60
# The function that unpacks a kernel's arguments is long, and gains little from being optimised.
WRAPPER_PREFIX = "_ZN7cpython"

# Each of these goes through every function for the sake of something that kernels do without.
UNUSED_PASSES = (
    untyped_passes.WithLifting,  # `with` blocks
    untyped_passes.InlineClosureLikes,  # inner functions and comprehensions
    untyped_passes.MakeFunctionToJitFunction,
    untyped_passes.InlineInlinables,  # Numba's own inlining, which types the code again
    untyped_passes.RewriteDynamicRaises,
    untyped_passes.FindLiterallyCalls,
    untyped_passes.LiteralUnroll,
    untyped_passes.LiteralPropagationSubPipelinePass,
    typed_passes.InlineOverloads,
    typed_passes.NopythonRewrites,  # arithmetic on whole arrays
    typed_passes.AnnotateTypes,  # for `inspect_types`
)


def _pass_builder(library: Any, unrolls: bool = False) -> Any:
    tuning = llvm.create_pipeline_tuning_options(speed_level=3)
    tuning.loop_vectorization = True
    tuning.loop_unrolling = unrolls
    tuning.loop_interleaving = unrolls
    return llvm.create_pass_builder(library._codegen._tm, tuning)


def _can_mark_functions() -> bool:
    """Older releases of llvmlite put a function's new attribute on its result by mistake."""
    module = llvm.parse_assembly("define i8 @f() { ret i8 0 }")
    function = module.get_function("f")
    function.add_function_attribute("noinline")
    return b"noinline" in list(function.attributes)


class TidiedLibrary(codegen.JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """Only tidy the code, which makes it several times smaller. It is optimised when whole."""
        module.data_layout = self._codegen._data_layout  # type: ignore[attr-defined]
        tidying = llvm.create_new_module_pass_manager()
        tidying.add_sroa_pass()
        tidying.add_simplify_cfg_pass()
        tidying.add_instruction_combine_pass()
        tidying.add_refprune_pass()
        tidying.run(module, _pass_builder(self))


class RoutineLibrary(TidiedLibrary):
    """Code that can be linked into another library, but cannot itself be run."""

    def finalize(self) -> None:
        """Link nothing, or a routine would be copied into each of those between it and a kernel."""
        self._finalized = True


class KernelLibrary(TidiedLibrary):
    def finalize(self) -> None:
        # A function is linked only if something calls it, so callers must come first.
        callees = {}
        waiting = [self]
        while waiting:
            library: Any = waiting.pop()
            is_unlinked = library is self or isinstance(library, RoutineLibrary)
            if library not in callees:
                callees[library] = library._linking_libraries if is_unlinked else []
                waiting += callees[library]
        *libraries, _ = TopologicalSorter(callees).static_order()
        self._linking_libraries = libraries[::-1]
        super().finalize()

    def _optimize_final_module(self) -> None:
        """Make the routines private first, so that they are passed only what they use."""
        functions = [each for each in self._final_module.functions if not each.is_declaration]
        for function in functions:
            if function.linkage == llvm.Linkage.linkonce_odr:
                function.linkage = llvm.Linkage.internal
            if function.name.startswith(WRAPPER_PREFIX) and _can_mark_functions():
                function.add_function_attribute("noinline")
                function.add_function_attribute("optnone")
        passes = _pass_builder(self, unrolls=len(functions) <= MAX_FUNCTIONS_TO_UNROLL)
        passes.getModulePassManager().run(self._final_module, passes)


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class Lowering(typed_passes.NativeLowering):
    _name = "treeshelf_lowering"

    def run_pass(self, state: Any) -> bool:
        is_routine = state.flags.no_cpython_wrapper
        library_class = RoutineLibrary if is_routine else KernelLibrary
        state.library = library_class(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        state.flags.no_compile = is_routine
        super().run_pass(state)
        if is_routine:
            # Callers find a function by its entry point. Any unique builtin can stand for one.
            entry_point = object().__sizeof__
            state.targetctx.insert_user_function(entry_point, state.cr.fndesc, [state.library])
            state.cr = state.cr._replace(cfunc=entry_point)
        return True


class RememberedTyping:
    """Numba's typing context, but it works out each kind of call only once for a kernel.

    Numba tries every overload of ``+`` or ``[]`` at each use, and again in each round of inference.
    """

    signatures: ClassVar[dict[Any, Any]] = {}

    def __init__(self, context: Any) -> None:
        self.context = context

    def __getattr__(self, name: str) -> Any:
        return getattr(self.context, name)

    def resolve_function_type(self, function: Any, arguments: Any, keywords: Any) -> Any:
        if isinstance(function, types.Dispatcher):  # or f(0) and f(n) would be compiled apart
            arguments = tuple(map(types.unliteral, arguments))
        call = (function, *arguments, *dict(keywords).items())
        if self.signatures.get(call) is None:
            self.signatures[call] = self.context.resolve_function_type(
                function, arguments, keywords
            )
        return self.signatures[call]


class Compiler(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        state = self.state
        if not state.flags.no_cpython_wrapper:  # since the last kernel, others may have used Numba
            RememberedTyping.signatures.clear()
        state.typingctx = RememberedTyping(state.typingctx)
        left_out: tuple = UNUSED_PASSES
        if not state.flags.nrt:
            left_out += (typed_passes.IRLegalization,)  # which marks where references are dropped
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(state)
        pipeline.passes = [
            (Lowering if step is typed_passes.NativeLowering else step, description)
            for step, description in pipeline.passes
            if step not in left_out
        ]
        pipeline.finalize()
        return [pipeline]
