import Std.Data.HashMap

/-! Builds, searches and drops four hash maps, each from `n` random keys to a pair. -/

/-- One step of the Lehmer generator. -/
def next (seed : Nat) : Nat := seed * 48271 % 2147483647

def build (size seed : Nat) : Std.HashMap Nat (Nat × Nat) := Id.run do
  let mut map := {}
  let mut key := seed
  for position in [0:size] do
    key := next key
    map := map.insert key (position, seed)
  return map

def run (n : Nat) : Nat := Id.run do
  let mut total := 0
  for round in [1:5] do
    let map := build n round
    let mut key := round
    for _ in [0:n / 16] do
      key := next key
      if let some (position, seed) := map[key]? then
        total := total + position + seed
    total := total + map.size
  return total

def main (args : List String) : IO Unit :=
  IO.println (run ((args.head? >>= String.toNat?).getD 300000))
