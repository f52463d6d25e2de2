/-! Binary trees built by tasks. A task's result is shared between threads, so its counts are atomic. -/

inductive Tree where
  | leaf
  | node (left right : Tree)
  deriving Inhabited

/-- The two halves get different seeds, or the compiler would build one and share it. -/
def grow : (depth seed : Nat) → Tree
  | 0, _ => .node .leaf .leaf
  | depth + 1, seed => .node (grow depth seed) (grow depth (seed + 1))

def Tree.size : Tree → Nat
  | .leaf => 0
  | .node left right => 1 + left.size + right.size

def run (n : Nat) : Nat := Id.run do
  let mut total := 0
  for round in [0:n] do
    let tasks := (List.range 4).map fun worker => Task.spawn fun _ => grow (12 + worker) round
    for task in tasks do
      total := total + task.get.size
  return total

def main (args : List String) : IO Unit :=
  IO.println (run ((args.head? >>= String.toNat?).getD 100))
