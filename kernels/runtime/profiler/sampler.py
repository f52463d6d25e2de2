"""Sampling where each thread spends its CPU time, in a process that is otherwise left alone.

A timer on a thread's CPU time fires only at the kernel's tick, which gives a few hundred samples a second: too few
for a short command. So while the thread stays busy, each sample also sets a fine timer on the wall clock for the
next. A sample stands for the CPU time since the one before, so the mix of intervals biases nothing.
"""

from signal import SIGURG
from time import CLOCK_MONOTONIC, CLOCK_THREAD_CPUTIME_ID

from dropbench.kernels.intrinsics.machine import (
    Address,
    address_of,
    atomic_add,
    c_string,
    call,
    extern,
    inline,
    load,
    load_i32,
    native,
    stack_words,
    store,
    store_i32,
)
from dropbench.kernels.layout import NULL, WORD
from dropbench.kernels.profiler.layout import Own, Place, Total
from dropbench.kernels.runtime.profiler import ledger
from dropbench.kernels.runtime.profiler.ledger import column, cpu_ns, own, place_of, total

INTERVAL_NS = 200_000
_SIGNAL = SIGURG.value  # It is ignored by default, so it cannot end a program that resets its handlers.

# A thread's record.
_CPU_TIMER_AT, _WALL_TIMER_AT, _LAST_NS_AT, _ROUTINE_AT, _ARGUMENT_AT, _RECORD_BYTES = 0, 8, 16, 24, 32, 40

# Linux on x86-64. Timers are made by system call, since older C libraries keep their wrappers in librt.
_GETTID, _TIMER_CREATE, _TIMER_SETTIME, _TIMER_DELETE = 186, 222, 223, 226
_SIGEV_THREAD_ID, _SI_TIMER, _SA_SIGINFO, _SA_RESTART, _RTLD_NEXT = 4, -2, 4, 0x10000000, -1
_EVENT_SIGNAL_AT, _EVENT_HOW_AT, _EVENT_THREAD_AT, _EVENT_WORDS = 8, 12, 16, 8  # struct sigevent
_ACTION_FLAGS_AT, _ACTION_WORDS = 136, 19  # struct sigaction
_INFO_CODE_AT, _INFO_VALUE_AT = 8, 24  # siginfo_t
_CONTEXT_RIP_AT = 168  # ucontext_t

_syscall, _sigaction, _memset = map(extern, ("syscall", "sigaction", "memset"))
_malloc, _free, _dlsym = extern("malloc"), extern("free", returns=False), extern("dlsym")
_set_specific, _create_thread_name = extern("pthread_setspecific"), c_string("pthread_create")
_take_sample, _run_thread = address_of("dropbench_take_sample"), address_of("dropbench_run_thread")
_end_thread = address_of("dropbench_end_thread")


@native()
def start_profiler() -> None:
    """Runs as the library is loaded."""
    if ledger.open_ledger(_end_thread()):
        _sample_this_thread(_malloc(_RECORD_BYTES))


@native()
def create_thread(thread: Address, attributes: Address, routine: Address, argument: int) -> int:
    """Stands in for pthread_create. Another library's start-up code may call it before ours has run."""
    if load(own(Own.CREATE_THREAD)) == NULL:
        store(own(Own.CREATE_THREAD), _dlsym(_RTLD_NEXT, _create_thread_name()))
    if not ledger.open_ledger(_end_thread()):
        return call(load(own(Own.CREATE_THREAD)), thread, attributes, routine, argument)
    record = _malloc(_RECORD_BYTES)
    store(record + _ROUTINE_AT, routine)
    store(record + _ARGUMENT_AT, argument)
    return call(load(own(Own.CREATE_THREAD)), thread, attributes, _run_thread(), record)


@native()
def run_thread(record: Address) -> int:
    _sample_this_thread(record)
    return call(load(record + _ROUTINE_AT), load(record + _ARGUMENT_AT))


@native()
def end_thread(record: Address) -> None:
    """The wall timer goes second, since a last sample may set it."""
    _syscall(_TIMER_DELETE, load_i32(record + _CPU_TIMER_AT), 0, 0, 0)
    _syscall(_TIMER_DELETE, load_i32(record + _WALL_TIMER_AT), 0, 0, 0)
    _free(record)


@native()
def take_sample(_signal: int, info: Address, context: Address) -> None:
    if load_i32(info + _INFO_CODE_AT) != _SI_TIMER:
        return
    record, now_ns = load(info + _INFO_VALUE_AT), cpu_ns()
    used_ns = now_ns - load(record + _LAST_NS_AT)
    store(record + _LAST_NS_AT, now_ns)
    atomic_add(column(place_of(load(context + _CONTEXT_RIP_AT)), Place.CPU_NS), used_ns)
    atomic_add(total(Total.SAMPLES), 1)
    if used_ns >= INTERVAL_NS // 2:
        _set_timer(record + _WALL_TIMER_AT, 0)


@inline
def _sample_this_thread(record: Address) -> None:
    action = stack_words(_ACTION_WORDS)
    _memset(action, 0, _ACTION_WORDS * WORD)
    store(action, _take_sample())
    store_i32(action + _ACTION_FLAGS_AT, _SA_SIGINFO | _SA_RESTART)
    _sigaction(_SIGNAL, action, NULL)
    store(record + _LAST_NS_AT, cpu_ns())
    _set_specific(load(own(Own.THREAD_KEY)), record)
    _create_timer(record + _WALL_TIMER_AT, CLOCK_MONOTONIC, record)
    _create_timer(record + _CPU_TIMER_AT, CLOCK_THREAD_CPUTIME_ID, record)
    _set_timer(record + _CPU_TIMER_AT, INTERVAL_NS)
    _set_timer(record + _WALL_TIMER_AT, 0)


@inline
def _create_timer(timer: Address, clock: int, record: Address) -> None:
    """One that signals this thread, and hands the handler its record."""
    event = stack_words(_EVENT_WORDS)
    store(event, record)
    store_i32(event + _EVENT_SIGNAL_AT, _SIGNAL)
    store_i32(event + _EVENT_HOW_AT, _SIGEV_THREAD_ID)
    store_i32(event + _EVENT_THREAD_AT, _syscall(_GETTID, 0, 0, 0, 0))
    store_i32(timer, -1)  # If the kernel refuses, this must not name a timer of the program's.
    _syscall(_TIMER_CREATE, clock, event, timer, 0)


@inline
def _set_timer(timer: Address, period_ns: int) -> None:
    """It fires after one interval and then, unless the period is 0, again and again."""
    times = stack_words(4)
    store(times, 0)
    store(times + WORD, period_ns)
    store(times + 2 * WORD, 0)
    store(times + 3 * WORD, INTERVAL_NS)
    _syscall(_TIMER_SETTIME, load_i32(timer), 0, times, NULL)
