import pytest

from dropbench.errors import InputError
from dropbench.kernels.lean.importer import export
from dropbench.workloads.ir.interpret.interpreter import interpret

pytestmark = pytest.mark.needs("lean")

INITIALIZED = """
initialize offset : Nat ← pure 3
initialize byte : UInt8 ← pure 4
def shifted (n : Nat) : Nat := n + offset
def widened (_ : Nat) : Nat := byte.toNat
"""


def test_a_constant_that_initialize_sets_is_refused_by_name(tmp_path):
    (source := tmp_path / "Shift.lean").write_text(INITIALIZED, encoding="utf-8")
    with pytest.raises(InputError, match="offset gets its value from `initialize`"):
        export(source, "shifted")
    whole_file = export(source)
    for entry in ("shifted", "widened"):
        with pytest.raises(InputError, match="`initialize`"):
            interpret(whole_file, entry, 1)
