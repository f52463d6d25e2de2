/-! Builds, walks and drops `n` complete trees, of each depth from 4 to 18 in turn. -/

inductive Tree where
  | leaf
  | node (left right : Tree)

/-- The two halves get different seeds, or the compiler would build one and share it. -/
def grow : (depth seed : Nat) → Tree
  | 0, _ => .node .leaf .leaf
  | depth + 1, seed => .node (grow depth seed) (grow depth (seed + 1))

def Tree.size : Tree → Nat
  | .leaf => 0
  | .node left right => 1 + left.size + right.size

def run (n : Nat) : Nat := Id.run do
  let survivor := grow 10 n
  let mut total := 0
  for round in [0:n] do
    total := total + (grow (4 + round % 15) round).size
  return total + survivor.size

def main (args : List String) : IO Unit :=
  IO.println (run ((args.head? >>= String.toNat?).getD 450))
