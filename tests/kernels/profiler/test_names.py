import pytest

from dropbench.kernels.profiler.names import source_name


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("l_Lean_Meta_whnfCore", "Lean.Meta.whnfCore"),
        ("l_Array_get_x21___boxed", "Array.get!"),
        ("l_snake__case___00next_x27", "snake_case_.next'"),
        ("l_a___x27", "a_'"),
        ("l_00_u03bb_00_u2081", "λ.₁"),
        ("l_A_00x41", "A.x41"),
        ("lp_my__package_Main_run___lam__0___boxed", "Main.run"),
        ("l___private_Lean_Meta_WHNF_0__Lean_Meta_go___redArg.cold", "Lean.Meta.go"),
        ("l_List_foldl___at___00__private_M_0__Tree_sum_spec__2___redArg", "List.foldl (in Tree.sum)"),
        ("l_initFn_00___x40_Main_123____hygCtx___hyg_2_", "initFn"),
        ("_ZN4lean10object_refD2Ev", "lean::object_ref::~object_ref"),
        ("_ZNK4lean4expr4hashEv", "lean::expr::hash"),
        ("lean_apply_2", "lean_apply_2"),
    ],
)
def test_a_symbol_gives_the_name_in_the_source(symbol, name):
    assert source_name(symbol) == name
