"""The machine operations that Numba lacks, and the ways to declare a kernel function.

Every value is a signed 64-bit integer. Nothing here checks anything.
"""

import inspect
import platform
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias, TypeVar, cast

import numba
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

Address: TypeAlias = int
Function = TypeVar("Function", bound=Callable[..., Any])
Emit: TypeAlias = Callable[..., Any]

I1, I8, I16, I32, I64 = map(ir.IntType, (1, 8, 16, 32, 64))
POINTER = ir.PointerType()

# No reference counts of Numba's own, and no test for division by zero.
OPTIONS = {
    "error_model": "numpy",
    "_nrt": False,
    "forceinline": True,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}


class Definition(NamedTuple):
    symbol: str
    function: Callable[..., Any]
    returns: bool
    attributes: tuple[str, ...]


def inline(function: Function) -> Function:
    """A helper that is compiled into its callers."""
    return cast(Function, numba.njit(function, **OPTIONS))


def macro(function: Function) -> Function:
    """A helper that shares its caller's frame, so that it may use `stack_words` for the caller."""
    return cast(Function, numba.njit(function, inline="always", **OPTIONS))


def native(*attributes: str) -> Callable[[Function], Function]:
    """A C function of words with the symbol `dropbench_NAME`, and these LLVM attributes.

    It gives a word, unless annotated `-> None`. Calls go by symbol, so it may call itself, and
    another source of the same build may reach it through `extern`.
    """

    def define(function: Function) -> Function:
        symbol = f"dropbench_{function.__name__}"
        returns = inspect.signature(function).return_annotation not in (None, "None")
        caller: Any = extern(symbol, returns=returns, cold="cold" in attributes)
        caller.definition = Definition(symbol, function, returns, attributes)
        return cast(Function, caller)

    return define


def _operation(emit: Emit, returns: Any = types.int64) -> Callable[..., Any]:
    """A function of words for kernels to call. `emit` gets an IR builder and the arguments."""

    def typer(_context: Any, *arguments: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            pairs = zip(cgutils.unpack_tuple(builder, values[0]), signature.args[0], strict=True)
            result = emit(builder, *(context.cast(builder, *pair, types.int64) for pair in pairs))
            return context.get_dummy_value() if returns is types.none else result

        return returns(types.StarArgTuple.from_types(arguments)), generate

    return cast(Callable[..., Any], intrinsic(typer))


def _returning_word(function: Emit) -> Callable[..., int]:
    return _operation(function)


def _returning_nothing(function: Emit) -> Callable[..., None]:
    return _operation(function, types.none)


def _declare(builder: Any, name: str, returns: Any, *arguments: Any) -> Any:
    return cgutils.get_or_insert_function(builder.module, ir.FunctionType(returns, arguments), name)


def _placeholder(name: str) -> None:
    """Numba links all that it compiles, and aborts on an unknown symbol. Its copy never runs."""
    if not binding.address_of_symbol(name):
        binding.add_symbol(name, 1)


def extern(name: str, *, returns: bool = True, cold: bool = False, pure: bool = False) -> Callable[..., Any]:
    """The C function of this name, defined by another source of the build or by the process.

    A pure one only reads memory, so a call whose result is not used is dropped.
    """

    def emit(builder: Any, *arguments: Any) -> Any:
        _placeholder(name)
        function = _declare(builder, name, I64 if returns else ir.VoidType(), *[I64] * len(arguments))
        function.attributes.add("nounwind")
        if cold:
            function.attributes.add("cold")
        if pure:
            set.update(function.attributes, ("readonly", "willreturn"))  # llvmlite's own `add` knows only the first.
        return builder.call(function, arguments)

    return _operation(emit, types.int64 if returns else types.none)


def address_of(name: str) -> Callable[[], Address]:
    """A function that gives the address of a symbol."""

    def emit(builder: Any) -> Any:
        _placeholder(name)
        return builder.ptrtoint(builder.module.globals.get(name) or ir.GlobalVariable(builder.module, I8, name), I64)

    return _operation(emit)


def c_string(text: str) -> Callable[[], Address]:
    """A function that gives the address of this text, which ends in a zero byte."""

    def emit(builder: Any) -> Any:
        content = cgutils.make_bytearray(text.encode() + b"\0")
        return builder.ptrtoint(cgutils.global_constant(builder.module, "text", content), I64)

    return _operation(emit)


def _loader(width: Any, *, signed: bool = False) -> Callable[[Address], int]:
    def emit(builder: Any, address: Any) -> Any:
        value = builder.load(builder.inttoptr(address, POINTER), typ=width)
        return (builder.sext if signed else builder.zext)(value, I64)

    return _returning_word(emit)


def _storer(width: Any) -> Callable[[Address, int], None]:
    def emit(builder: Any, address: Any, value: Any) -> None:
        builder.store(builder.trunc(value, width), builder.inttoptr(address, POINTER))

    return _returning_nothing(emit)


load, load_i32, load_u16, load_u8 = _loader(I64), _loader(I32, signed=True), _loader(I16), _loader(I8)
store, store_i32, store_u16, store_u8 = _storer(I64), _storer(I32), _storer(I16), _storer(I8)


@_returning_word
def atomic_add_i32(builder: Any, address: Any, amount: Any) -> Any:
    """Add with acquire and release ordering, and give the old value."""
    old = builder.atomic_rmw("add", builder.inttoptr(address, POINTER), builder.trunc(amount, I32), "acq_rel")
    return builder.sext(old, I64)


@_returning_word
def atomic_add(builder: Any, address: Any, amount: Any) -> Any:
    """`atomic_add_i32`, for a whole word."""
    return builder.atomic_rmw("add", builder.inttoptr(address, POINTER), amount, "acq_rel")


@_returning_word
def atomic_swap_if(builder: Any, address: Any, expected: Any, new: Any) -> Any:
    """Store `new` if the word is `expected`, and give the old value."""
    outcome = builder.cmpxchg(builder.inttoptr(address, I64.as_pointer()), expected, new, "acq_rel", "acquire")
    return builder.extract_value(outcome, 0)


@_returning_nothing
def prefetch_line(builder: Any, address: Any) -> None:
    """Ask for a cache line that is about to be written. Any address is safe."""
    function = _declare(builder, "llvm.prefetch.p0", ir.VoidType(), POINTER, I32, I32, I32)
    builder.call(function, [builder.inttoptr(address, POINTER), I32(1), I32(3), I32(1)])


@_returning_word
def stack_words(builder: Any, words: Any) -> Any:
    """Room on the stack until the calling function returns."""
    return builder.ptrtoint(builder.alloca(I64, words), I64)


@_returning_word
def call(builder: Any, address: Any, *arguments: Any) -> Any:
    """Call the C function at this address."""
    function = ir.FunctionType(I64, [I64] * len(arguments))
    return builder.call(builder.inttoptr(address, function.as_pointer()), arguments)


@_returning_word
def leading_zeros(builder: Any, value: Any) -> Any:
    return builder.ctlz(value, I1(0))


@_returning_word
def count_ones(builder: Any, value: Any) -> Any:
    return builder.ctpop(value)


@_returning_word
def choose(builder: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    """A conditional move, for a condition that a branch would mispredict."""
    chosen = builder.select(builder.icmp_signed("!=", condition, I64(0)), if_true, if_false)
    chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
    return chosen


@_returning_word
def at_most(builder: Any, value: Any, limit: Any) -> Any:
    """Compare as unsigned numbers, as a `size_t` must be."""
    return builder.zext(builder.icmp_unsigned("<=", value, limit), I64)


@_returning_word
def opaque(builder: Any, value: Any) -> Any:
    """The same value, but one that LLVM knows nothing of, and so cannot turn into a branch."""
    return builder.asm(ir.FunctionType(I64, [I64]), "", "=r,0", [value], False)


@_returning_nothing
def barrier(builder: Any) -> None:
    """No instruction, but one that LLVM may neither remove nor run ahead of its branch."""
    builder.asm(ir.FunctionType(ir.VoidType(), []), "", "~{memory}", [], True)


def _expecting(outcome: bool) -> Callable[[Any], bool]:
    def emit(builder: Any, condition: Any) -> Any:
        expect = _declare(builder, "llvm.expect.i1", I1, I1, I1)
        return builder.call(expect, [builder.icmp_signed("!=", condition, I64(0)), I1(outcome)])

    return _operation(emit, types.boolean)


likely, unlikely = _expecting(True), _expecting(False)

# Assembly for the operations that LLVM does not name, by processor. Elsewhere they do nothing,
# and the options that need them are refused.
_ASSEMBLY = {
    "x86_64": {
        "evict": ("clflush ($0)", "r"),
        "fence": ("mfence", ""),
        "valgrind": ("rolq $$3, %rdi; rolq $$13, %rdi; rolq $$61, %rdi; rolq $$51, %rdi; xchgq %rbx, %rbx", "{rax}"),
    }
}.get(platform.machine(), {})


def _assembly(name: str) -> Callable[..., None]:
    def emit(builder: Any, *arguments: Any) -> None:
        if name in _ASSEMBLY:
            text, inputs = _ASSEMBLY[name]
            constraints = ",".join(filter(None, [inputs, "~{rdx},~{memory},~{cc}"]))
            builder.asm(ir.FunctionType(ir.VoidType(), [I64] * len(arguments)), text, constraints, arguments, True)

    return _returning_nothing(emit)


evict_line, fence, valgrind_request = map(_assembly, ("evict", "fence", "valgrind"))
