/* Stands in for a program with Lean's runtime in it, built against lean.h with or without LEAN_MIMALLOC.

   Short-lived threads each build a structure and hand it to the next, which checks it and drops it. Then it prints
   how often the runtime's own loop was entered, and how many blocks are still out. */
#include <stdlib.h>
#include <lean/lean.h>
#include <pthread.h>
#include <stdio.h>

enum { THREADS = 40, CELLS = 300 };
static _Atomic long stock_calls, blocks_out, finalized;
const char *volatile panic_text = "INTERNAL PANIC: LEAN_";

#ifdef LEAN_MIMALLOC /* An allocator with mimalloc's names, which keeps count. */
__attribute__((noipa)) void *mi_malloc(size_t size) {
    size_t *block = malloc(lean_align(size, 8) + 16);
    block[0] = lean_align(size, 8), block[1] = 0xb10c, blocks_out++;
    return block + 2;
}
__attribute__((noipa)) void *mi_malloc_small(size_t size) { return size > 4096 ? NULL : mi_malloc(size); }
__attribute__((noipa)) size_t mi_usable_size(void *block) { return ((size_t *)block)[-2]; }
__attribute__((noipa)) void mi_free(void *block) {
    if (((size_t *)block)[-1]-- != 0xb10c) abort();
    blocks_out--, free((size_t *)block - 2);
}
#else
__attribute__((noipa)) void free_sized(void *block, size_t size) { free(block); }
#endif

void lean_inc_heartbeat(void) {}
void lean_internal_panic_out_of_memory(void) { abort(); }
void lean_internal_panic_overflow(void) { abort(); }

#ifdef AWKWARD_ENTRY /* A short branch, and an operand that is relative to its own address, in the first five bytes. */
__attribute__((used)) static int entered;
__asm__(".text; .globl lean_dec_ref_cold; .type lean_dec_ref_cold, @function; lean_dec_ref_cold:"
        "stc; jc 1f; incl entered(%rip); ud2; 1: jmp stock_loop; .size lean_dec_ref_cold, . - lean_dec_ref_cold");
__attribute__((used, noipa)) static void stock_loop(lean_object *dead) {
#else
__attribute__((noipa)) void lean_dec_ref_cold(lean_object *dead) {
#endif
    stock_calls++;
    if (dead->m_rc != 1 && atomic_fetch_add(lean_get_rc_mt_addr(dead), 1) != -1) return;
    if (lean_is_external(dead))
        finalized++;
    else
        for (unsigned i = 0; i < lean_ctor_num_objs(dead); i++) lean_dec(lean_ctor_get(dead, i));
    lean_free_small_object(dead);
}

static lean_object *build(size_t mark) {
    lean_object *list = lean_alloc_external(NULL, NULL);
    for (unsigned i = 0; i < CELLS; i++) {
        lean_object *cell = lean_alloc_ctor(0, 1 + i % 7, 0);
        for (unsigned field = 1; field <= i % 7; field++) lean_ctor_set(cell, field, lean_box(mark + i));
        lean_ctor_set(cell, 0, list), list = cell;
    }
    return list;
}

static void check_and_drop(lean_object *list, size_t mark) {
    lean_object *cell = list;
    for (unsigned i = CELLS; i--; cell = lean_ctor_get(cell, 0))
        if (lean_ctor_num_objs(cell) != 1 + i % 7 || (i % 7 && lean_ctor_get(cell, i % 7) != lean_box(mark + i))) abort();
    lean_dec(list);
}

static void *pass_on(void *received) {
    lean_object *first = build(1000);
    if (received) check_and_drop(received, 2000);
    lean_object *second = build(2000);
    check_and_drop(first, 1000);
    return second;
}

static void *finish(void *received) { return check_and_drop(received, 2000), NULL; }

int main(void) {
    void *passed = NULL;
    for (int i = 0; i <= THREADS; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, i < THREADS ? pass_on : finish, passed);
        pthread_join(thread, &passed);
    }
    printf("%ld %ld %ld\n", stock_calls, finalized, blocks_out);
}
