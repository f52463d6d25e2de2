import os
import subprocess
import sys

import pytest

from dropbench import InputError
from dropbench.kernels.catalog.allocators import allocator_of
from dropbench.kernels.catalog.mimalloc import find_mimalloc

MIMALLOC3 = f"library={os.environ.get('DROPBENCH_TEST_MIMALLOC3')}"
PROVE = "import sys; from dropbench.kernels.catalog.allocators import allocator_of; allocator_of(sys.argv[1]).prove()"
SIZES = """
import ctypes
process = ctypes.CDLL(None)
process.mi_malloc.restype = ctypes.c_void_p
print(*(process.mi_usable_size(ctypes.c_void_p(process.mi_malloc(size))) for size in range(8, 72, 8)))
"""


def python_on(spec, code, *arguments):
    environment = os.environ | {"LD_PRELOAD": " ".join(allocator_of(spec).preloads())}
    return subprocess.run([sys.executable, "-c", code, *arguments], env=environment, capture_output=True, text=True)


@pytest.mark.needs("cc", "mimalloc", "mimalloc3")
@pytest.mark.parametrize(
    ("has", "claims", "is_true"),
    [
        ("malloc", "malloc", True),
        ("mimalloc", "mimalloc", True),
        (f"mimalloc:{MIMALLOC3}", "mimalloc", True),
        (f"lean-mimalloc:{MIMALLOC3}", "lean-mimalloc", True),
        (f"lean-mimalloc:{MIMALLOC3}", "mimalloc", False),  # Loaded, but malloc is still glibc's.
        ("malloc", "mimalloc", False),
        ("mimalloc", "malloc", False),
    ],
)
def test_a_process_can_prove_only_the_allocator_that_it_has(has, claims, is_true):
    ran = python_on(has, PROVE, claims)
    assert (ran.returncode == 0, "InputError" in ran.stderr) == (is_true, not is_true)


@pytest.mark.needs("mimalloc3")
def test_official_leans_heap_has_steps_of_8_bytes():
    assert python_on(f"lean-mimalloc:{MIMALLOC3}", SIZES).stdout.split() == [str(size) for size in range(8, 72, 8)]


@pytest.mark.needs("mimalloc3")
def test_a_library_is_known_by_its_bytes_and_taken_once(tmp_path):
    original = find_mimalloc(os.environ["DROPBENCH_TEST_MIMALLOC3"]).path.read_bytes()
    for name, content in [("a.so", original), ("b.so", original + b"\0")]:
        (tmp_path / name).write_bytes(content)
    first, second = (allocator_of(f"mimalloc:library={tmp_path / name}") for name in ("a.so", "b.so"))
    assert first.identity() != second.identity()
    assert first.identity().startswith("3.")
    (tmp_path / "a.so").write_bytes(b"upgraded")
    assert first.mimalloc.path.read_bytes() == original


def test_a_file_that_is_no_mimalloc_is_named(tmp_path):
    (tmp_path / "notes.so").write_text("not a library")
    with pytest.raises(InputError, match=r"notes\.so is no mimalloc"):
        allocator_of(f"mimalloc:library={tmp_path}/notes.so").preloads()
