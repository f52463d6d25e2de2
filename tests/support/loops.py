"""Users' loops for the tests. Each is right with the parameter 0, and any other chooses how it is broken."""

from enum import IntEnum
from functools import cache

from dropbench.kernels.toolchain import cache as code_cache


class Broken(IntEnum):
    FREES_NOTHING = 1
    RELEASES_FIRST = 2
    SKIPS_SHARED = 3
    FREES_SHARED = 4
    FREES_THE_ROOT_TWICE = 5
    SKIPS_FINALIZERS = 6
    READS_RELEASED_FIELDS = 7
    WRITES_TO_RELEASED = 8
    PLAIN_AT_ANY_COUNT = 9
    IGNORES_THE_ATOMICS_RESULT = 10
    READS_THE_COUNT_AGAIN = 11
    PLAIN_AT_MINUS_ONE = 12  # This is right.
    UNSTICKS = 13  # And so is this, for a Lean with no sticky counts.
    READS_ONE_FIELD_MORE = 14
    KNOWS_NO_THUNKS = 15
    PEEKS_PAST_THE_END = 16


PYTHON = """
from dropbench.kernels.intrinsics.machine import atomic_add_i32, load_i32, store_i32
from dropbench.kernels.objects import *
from dropbench.kernels.objects import free_small, tag

@inline
def dies(child, fault):
    count = 0 if is_scalar(child) else load_i32(child)
    if fault == 3 and count == 2:
        return False
    if count < 0:
        if fault == 9 or fault == 12 and count == -1:
            store_i32(child, count + 1)
            return count == -1
        if fault == 10:
            atomic_add_i32(child, 1)
            return count == -1
        if fault == 11:
            atomic_add_i32(child, 1)
            return load_i32(child) == 0
        if fault == 13:
            return atomic_add_i32(child, 1) == -1
    return decrement(child) or fault == 4 and count == 2

def drop(root, fault):
    if fault == 1 or not is_last_reference(root):
        return
    dead, pending = root, NULL
    while True:
        if fault == 2:
            release(dead)
        start, end = (NULL, NULL) if fault == 15 and tag(dead) == 251 else fields(dead)
        if fault == 7:
            release(dead)
        if fault == 14 and tag(dead) == 246 and load(dead + 16) > load(dead + 8):
            end += WORD
        if fault == 16 and load(end) == 0x1234567:
            return
        for child in words(start, end):
            if dies(child, fault):
                pending = push(pending, child)
        if fault == 5 and dead == root:
            release(dead)
        if fault == 6 and tag(dead) == 254:
            free_small(dead)
        elif fault != 2 and fault != 7:
            release(dead)
        if fault == 8:
            store(dead + WORD, 0)
        if pending == NULL:
            return
        dead, pending = pop(pending)
"""

# It knows constructors and arrays.
C = """
#include <stdint.h>
#include <stdlib.h>
#ifdef LEAN_MIMALLOC
void mi_free(void *);
#define FREE(object, prefix) mi_free(object)
#else
#define FREE(object, prefix) free(object - prefix)
#endif
static int dies(int *count, size_t fault) {
    if (*count >= 0) return *count && --*count == 0;
    if (fault == 9 || (fault == 12 && *count == -1)) return ++*(volatile int *)count == 0;
    int seen = *count;
    while (!__atomic_compare_exchange_n(count, &seen, seen + 1, 0, __ATOMIC_ACQ_REL, __ATOMIC_RELAXED)) {}
    return seen == -1;
}
static void destroy(uintptr_t *object, size_t fault) {
    uintptr_t *volatile again = object;
    int is_array = object[0] >> 56 == 246;
    if (fault == 2) FREE(object, !is_array);
    int looks_like_array = again[0] >> 56 == 246;
    uintptr_t *field = again + (looks_like_array ? 3 : 1);
    for (size_t left = looks_like_array ? again[1] : again[0] >> 48 & 255; left; left--, field++)
        if (!(*field & 1) && dies((int *)*field, fault)) destroy((uintptr_t *)*field, fault);
    if (fault != 2) FREE(object, !is_array);
}
void drop(void *root, size_t fault) { if (dies(root, fault)) destroy(root, fault); }

/* Right for its first calls, which are the check's. Afterwards it leaves half of a tree. */
void tires(uintptr_t *root, size_t right_calls) {
    static size_t calls;
    if (++calls > right_calls) root[1] = 1;
    drop(root, 0);
}
void forgets_its_stack(void *root, size_t parameter) {
    void *volatile stack = malloc(1024);
    (void)stack;
    drop(root, 0);
}
void crashes(void *root, size_t parameter) { *(volatile int *)parameter = 0; }
void exits(void *root, size_t parameter) { _Exit(0); }
"""


@cache
def _file(text, suffix):
    """In the cache, so that every test process finds it compiled."""
    return code_cache.keep(text, suffix)


def in_python(fault=0):
    return f"{_file(PYTHON, '.py')}:parameter={int(fault)}"


def in_c(fault=0, symbol="drop"):
    return f"{_file(C, '.c')}:parameter={int(fault)},symbol={symbol}"
