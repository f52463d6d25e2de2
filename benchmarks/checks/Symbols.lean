import Lean

/-! Prints the C symbol of each constant in a compiled module: `lean --run Symbols.lean PREFIX FOLDER`. -/

open Lean IR

def main (args : List String) : IO Unit := do
  initSearchPath args[0]! [args[1]!]
  let env ← importModules #[{ module := `_stdin }] {}
  let own := (env.getModuleIdx? `_stdin).get!
  for decl in declMapExt.getModuleIREntries env own ++ declMapExt.getModuleEntries env own do
    let symbol := (getExportNameFor? env decl.name).elim (getSymbolStem env decl.name) toString
    IO.println s!"{symbol} {decl.name}"
