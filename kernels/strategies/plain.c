/* A complete freeing loop for Lean, to copy and patch. It works in the order of `dfs`, which is Lean's own.
 *
 *     dropbench source plain-c > mine.c
 *     dropbench run -w mix -s plain-c -s mine.c
 *
 * Both are built with the same compiler and flags, so the difference that you measure is your patch.
 */
#include <lean/lean.h>
#include <stdint.h>

/* A count that overflowed sticks in this range for ever. Read as unsigned, so does the 0 of a persistent object. */
#define LAST_STICKY_COUNT 0xA0000000u

/* A dead object's header keeps its tag and width in the top 16 bits. The rest links it to the next dead object. */
#define LINK_MASK ((UINT64_C(1) << 48) - 1)

typedef uint64_t __attribute__((may_alias)) header_word;

static inline lean_object *push(lean_object *top, lean_object *dead) {
    *(header_word *)dead = (*(header_word *)dead & ~LINK_MASK) | (uintptr_t)top;
    return dead;
}

static inline lean_object *below(lean_object *top) {
    return (lean_object *)(uintptr_t)(*(header_word *)top & LINK_MASK);
}

/* Give up one reference. Did the object die? */
static inline bool decrement(lean_object *object) {
    int count = object->m_rc;
    if (count > 1) {
        object->m_rc = count - 1;
        return false;
    }
    if (count == 1) return true;
    if ((unsigned)count <= LAST_STICKY_COUNT) return false;
    /* A negative count is shared between threads. Only the atomic's own result says who was last. */
    return __atomic_fetch_add(&object->m_rc, 1, __ATOMIC_ACQ_REL) == -1;
}

static inline lean_object *visit(lean_object *child, lean_object *pending) {
    return !lean_is_scalar(child) && decrement(child) ? push(pending, child) : pending;
}

static inline lean_object *visit_all(lean_object **field, size_t count, lean_object *pending) {
    for (lean_object **end = field + count; field != end; field++) pending = visit(*field, pending);
    return pending;
}

/* Closures, arrays and strings have no size before their header, on any allocator. */
static inline void free_big(lean_object *dead) {
#ifdef LEAN_MIMALLOC
    mi_free(dead);
#else
    free(dead);
#endif
}

static inline void free_small(lean_object *dead) {
#ifdef LEAN_MIMALLOC
    mi_free(dead);
#else
    free((size_t *)dead - 1);
#endif
}

/* Visit a dead object's children, and free it. Gives the list of dead objects, with any new ones on top. */
static inline lean_object *destroy(lean_object *dead, lean_object *pending) {
    if (LEAN_LIKELY(lean_is_ctor(dead))) {
        pending = visit_all(lean_ctor_obj_cptr(dead), lean_ctor_num_objs(dead), pending);
        free_small(dead);
        return pending;
    }
    switch (lean_ptr_tag(dead)) {
    case LeanClosure:
        pending = visit_all(lean_closure_arg_cptr(dead), lean_closure_num_fixed(dead), pending);
        free_big(dead);
        break;
    case LeanArray:
        pending = visit_all(lean_array_cptr(dead), lean_array_size(dead), pending);
        free_big(dead);
        break;
    case LeanScalarArray:
    case LeanString:
        free_big(dead);
        break;
    case LeanThunk: {
        lean_object *closure = lean_to_thunk(dead)->m_closure, *value = lean_to_thunk(dead)->m_value;
        if (closure) pending = visit(closure, pending);
        if (value) pending = visit(value, pending);
        free_small(dead);
        break;
    }
    case LeanRef:
        if (lean_to_ref(dead)->m_value) pending = visit(lean_to_ref(dead)->m_value, pending);
        free_small(dead);
        break;
    default:
        /* Tasks, promises, bignums and externals need the scheduler, GMP or a finalizer, so Lean's own loop
           takes them. It expects a count, where this object has a spent one or a link. */
        dead->m_rc = 1;
        lean_dec_ref_cold(dead);
    }
    return pending;
}

/* Lean calls this to give up a reference to an object whose count is 1 or negative. */
void drop(lean_object *root, size_t parameter) {
    (void)parameter;
    if (!decrement(root)) return;
    for (lean_object *dead = root, *pending = NULL;; dead = pending, pending = below(pending)) {
        pending = destroy(dead, pending);
        if (!pending) return;
    }
}
