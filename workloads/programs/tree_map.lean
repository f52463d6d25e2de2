import Std.Data.TreeMap

/-! Builds, searches and drops four balanced trees, each of `n` random keys. -/

/-- One step of the Lehmer generator. -/
def next (seed : Nat) : Nat := seed * 48271 % 2147483647

def build (size seed : Nat) : Std.TreeMap Nat Nat := Id.run do
  let mut map := {}
  let mut key := seed
  for position in [0:size] do
    key := next key
    map := map.insert key position
  return map

def run (n : Nat) : Nat := Id.run do
  let mut total := 0
  for round in [1:5] do
    let map := build n round
    total := map.foldl (fun digest _ position => (digest * 31 + position) % 1000000007) total
    total := total + map.getD (next (next round)) 0
  return total

def main (args : List String) : IO Unit :=
  IO.println (run ((args.head? >>= String.toNat?).getD 200000))
