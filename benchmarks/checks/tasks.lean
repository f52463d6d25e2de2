/-! Many short-lived threads, each of which drops what another has built. Prints a checksum. -/

def build (seed : Nat) : Array (List Nat × String) :=
  (Array.range 200).map fun i => (List.range' (seed + i) (i % 9), s!"{seed}-{i}")

def weigh (rows : Array (List Nat × String)) : Nat :=
  rows.foldl (fun sum (numbers, text) => sum + numbers.sum + text.length) 0

def main (arguments : List String) : IO Unit := do
  let rounds := (arguments.head?.bind (·.toNat?)).getD 50
  let mut total := 0
  for round in [0:rounds] do
    let tasks := (List.range 4).map fun lane =>
      (Task.spawn (prio := .dedicated) fun _ => build (round + lane)).map (prio := .dedicated) fun rows =>
        (weigh rows, build lane)
    for task in tasks do
      total := total + task.get.1 + weigh task.get.2
  IO.println total
