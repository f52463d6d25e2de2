/-! Drops scattered arrays of every kind of object, on several threads that share some of them. -/

inductive Item where
  | number (value : Nat)
  | text (value : String)
  | bytes (value : ByteArray)
  | function (value : Nat → Nat)
  | lazy (value : Thunk (List Nat))
  | task (value : Task (List Nat))
  | cell (value : IO.Ref (List Nat))
  | promise (value : IO.Promise (List Nat))
  | shared (value : List Nat)

instance : Inhabited Item := ⟨.number 0⟩

def make (common : List Nat) (i : Nat) : IO Item := do
  match i % 64 with
  | 0 => return .task (Task.spawn fun _ => i :: common)
  | 1 => return .task (Task.pure [i])
  | 2 => return .cell (← IO.mkRef [i, i])
  | 3 =>
    let promise ← IO.Promise.new
    if i % 128 == 3 then promise.resolve [i]
    return .promise promise
  | 4 => return .number (2 ^ 80 + i)
  | 5 => return .bytes (toString i).toUTF8
  | 6 => return .function (· + i + common.length)
  | 7 | 8 => return .lazy (Thunk.mk fun _ => i :: common)
  | 9 | 10 | 11 => return .text (toString i)
  | _ => return .shared (i :: common)

def weigh : Item → Nat
  | .number value => value % 7
  | .text value => value.length
  | .bytes value => value.size
  | .function value => value 1
  | .shared value => value.length
  | _ => 1

def round (common : List Nat) (n seed : Nat) : IO Nat := do
  let mut items := #[]
  for i in [0:n] do
    let item ← make common i
    if let .lazy value := item then
      if i % 2 == 0 && value.get.isEmpty then continue
    items := items.push item
  let mut state := seed
  for i in [0:items.size] do
    state := state * 48271 % 2147483647
    items := items.swapIfInBounds i (state % items.size)
  return items.foldl (· + weigh ·) 0

/-- A file handle is an external: only its finalizer flushes what was written. -/
def flushedByDrop (text : String) : IO String := do
  let (_, path) ← IO.FS.createTempFile
  let handles ← IO.mkRef [← IO.FS.Handle.mk path .write]
  for handle in ← handles.get do handle.putStr text
  handles.set []
  let written ← IO.FS.readFile path
  IO.FS.removeFile path
  return written

def main (args : List String) : IO UInt32 := do
  let [size, text] := args | return 1
  let common := List.range (size.length + 3)
  let rounds ← [1, 2, 3].mapM fun seed => IO.asTask (round common size.toNat! seed)
  for task in rounds do IO.println (← IO.ofExcept task.get)
  IO.println common
  return if (← flushedByDrop text) == "a, b=c" then 0 else 2
