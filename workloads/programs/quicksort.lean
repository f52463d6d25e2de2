/-! Sorts an array of `n` random records with Lean's own `Array.qsort`. -/

/-- One step of the Lehmer generator. -/
def next (seed : Nat) : Nat := seed * 48271 % 2147483647

structure Record where
  key : Nat
  position : Nat

def run (n : Nat) : Nat := Id.run do
  let mut records : Array Record := #[]
  let mut seed := 1
  for position in [0:n] do
    seed := next seed
    records := records.push { key := seed, position }
  let sorted := records.qsort (·.key < ·.key)
  return sorted.foldl (fun digest record => (digest * 31 + record.position) % 1000000007) 0

def main (args : List String) : IO Unit :=
  IO.println (run ((args.head? >>= String.toNat?).getD 1000000))
