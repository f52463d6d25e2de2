/-! Sorts a list of `n` random numbers with Lean's own `List.mergeSort`. -/

/-- One step of the Lehmer generator. -/
def next (seed : Nat) : Nat := seed * 48271 % 2147483647

def randomList : (length seed : Nat) → List Nat → List Nat
  | 0, _, list => list
  | length + 1, seed, list => randomList length (next seed) (seed :: list)

def run (n : Nat) : Nat :=
  (randomList n 1 []).mergeSort.foldl (fun digest x => (digest * 31 + x) % 1000000007) 0

def main (args : List String) : IO Unit :=
  IO.println (run ((args.head? >>= String.toNat?).getD 500000))
