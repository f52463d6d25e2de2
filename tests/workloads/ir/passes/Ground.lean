/-! Constants on both sides of each of Lean's rules for ground terms. -/

def text := "naïve ≤ \"quoted\"\n"
def alias' := text
def words := ["a", "bb", ""]
def one : Lean.Name := `Foo
def two : Lean.Name := `Foo.barbazquux1
def eight : Lean.Name := `a.b.c.d.e.f.g.h
def nine : Lean.Name := `a.b.c.d.e.f.g.h.i
def numbered : Lean.Name := .num `Foo 5

structure Scalars where
  (a : UInt64) (b : UInt32) (c : UInt16) (d : UInt8)
structure Mixed where
  (text : String) (size : USize) (a : UInt64) (flag : Bool)
def scalars : Scalars := ⟨0x0102030405060708, 9, 10, 11⟩
def mixed : Mixed := ⟨"m", 12, 13, true⟩

def small : UInt8 × UInt16 := (255, 65535)
def wide : UInt64 × USize := (1, 2)
def half : UInt32 × UInt32 := (1, 2)
def naturals := #[1, 2, 3]
def strings := #["a", "b"]
def pairs := #[(1, 2), (3, 4)]
def boxed : Array UInt64 := #[7, 8]
def empty : Array Nat := #[]
def roomy : Array Nat := (Array.emptyWithCapacity 4).push 1
def reserved : Array Nat := Array.emptyWithCapacity 4
def bytes : ByteArray := ⟨#[1, 2, 255]⟩
def noBytes : ByteArray := ⟨#[]⟩

@[noinline] def add3 (a b c : Nat) := a + b + c
def closures := [add3 1 2]
def below := some 2147483647
def atLimit := some 2147483648
def real := some (1.5 : Float)
def negative := some (-1 : Int)
def computed := some (add3 1 2 3)
def user := [computed]
def natural := 5
def none' : Option Nat := none
def foreign := [System.FilePath.extSeparator.toString, Lean.versionString]

set_option compiler.extract_closed false in
def nested := some (some 1)
set_option compiler.extract_closed false in
def inlineText := some "inline"
