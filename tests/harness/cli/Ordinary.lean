import Std.Data.HashSet

/-! Everyday uses of numbers, arrays, closures and constants, and names that are awkward to print. -/

structure Mixed where
  wide : UInt64
  size : USize
  half : UInt32
  byte : UInt8
  label : String

@[noinline] def app (f : Nat → Nat → Nat) (x : Nat) : Nat → Nat := f x
@[noinline] def «box; "quoted" --» (x : UInt64) : UInt64 × Nat := (x * 6364136223846793005 + 1, 3)
@[noinline] def mixed (n : Nat) : Mixed := ⟨n.toUInt64 <<< 40, n.toUSize, n.toUInt32 * 4000000000, n.toUInt8 - 9, "é\n"⟩
def table : Array Nat := (List.range 9).toArray.map (· ^ 3)
@[noinline] def names (n : Nat) : Lean.Name := if n % 2 == 0 then `Foo.barbazquux1 else .str `Foo "é"

def run (n : Nat) : Nat := Id.run do
  let m := mixed n
  let mut xs := Array.replicate (n + 2) (List.range' 7 (n + 1)).head!
  let before := xs
  for i in [0:n] do
    xs := xs.set! i (Nat.gcd i 12 + table[i % 9]! + (i <<< 3 ||| 1 ^^^ i &&& 6) + i.log2)
  xs := ((xs.swapIfInBounds 0 1).pop.reverse ++ before).filter (· % 5 != 0)
  let seen : Std.HashSet Nat := xs.foldl (·.insert ·) {}
  let (random, three) := «box; "quoted" --» (m.wide ^^^ ~~~m.size.toUInt64)
  let adders := xs.toList.map (app (· * three + ·))
  return adders.foldl (fun sum f => f sum % 1000003) seen.size + (random >>> 33).toNat + m.half.toNat
    + m.byte.toNat + m.label.length + m.label.utf8ByteSize + ((names n).hash / 7).toNat + n / 0 + (3 - n)

def average (n : Nat) : Nat := (n.toFloat / 2).toUInt64.toNat

def main (args : List String) : IO Unit := args.forM fun arg => IO.println (run arg.toNat!)
