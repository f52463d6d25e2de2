/-! Maps and filters a list of `n` pairs, twenty times. The first map copies; the rest reuse cells. -/

def run (n : Nat) : Nat := Id.run do
  let pairs := (List.range n).map fun i => (i, i * i % 1009)
  let mut total := 0
  for round in [0:20] do
    let shifted := pairs.map fun (key, value) => (key + round, value)
    let kept := shifted.filter fun (key, value) => (key + value) % 3 != 0
    let products := kept.map fun (key, value) => key * value
    total := (total + products.foldl (· + ·) 0) % 1000000007
  return total

def main (args : List String) : IO Unit :=
  IO.println (run ((args.head? >>= String.toNat?).getD 100000))
