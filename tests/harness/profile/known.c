/* A program whose cascades are known. `known LENGTH REPEATS` drops, REPEATS times on each of two threads, a list of
   three cells; and once, a list of LENGTH cells and an array of every sort of child. */
#include <lean/lean.h>
#include <pthread.h>
#include <stdlib.h>

static lean_object *cons(lean_object *head, lean_object *tail) {
    lean_object *cell = lean_alloc_ctor(1, 2, 0);
    lean_ctor_set(cell, 0, head);
    lean_ctor_set(cell, 1, tail);
    return cell;
}

static lean_object *list(long length) {
    lean_object *cells = lean_box(0);
    while (length--) cells = cons(lean_box(7), cells);
    return cells;
}

static lean_object *counted(int count) {
    lean_object *cell = list(1);
    cell->m_rc = count;
    return cell;
}

/* These are named as Lean names the definitions `Known.short!` and `Known.long_list`. */
void *l_Known_short_x21(void *repeats) {
    for (long i = 0; i < (long)repeats; i++) lean_dec_ref_cold(list(3));
    return NULL;
}

int l_Known_long__list___boxed(long length) {
    lean_dec_ref_cold(list(length));
    return 0;
}

int main(int argc, char **argv) {
    pthread_t other;
    pthread_create(&other, NULL, l_Known_short_x21, (void *)atol(argv[2]));
    l_Known_short_x21((void *)atol(argv[2]));
    pthread_join(other, NULL);
    l_Known_long__list___boxed(atol(argv[1]));

    lean_object *children[] = {
        lean_mk_string("a secret"), lean_box(0), counted(2), counted(-1), counted(-2), counted(0),
        lean_task_pure(counted(1)), /* Lean drops its value by a call of its own. */
    };
    lean_object *array = lean_alloc_array(7, 10);
    for (int i = 0; i < 7; i++) lean_array_set_core(array, i, children[i]);
    lean_dec_ref_cold(array);
    return 0;
}
