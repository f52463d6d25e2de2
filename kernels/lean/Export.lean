import Lean

/-!
Prints a compiled module as dropbench IR: `lean --run Export.lean PREFIX FOLDER MODULE [ENTRY]`.

It runs apart from the program, because a file that imports Lean's compiler is itself compiled differently.
Over Lean's own trace it adds each arm's tag, `cold` marks, library code and the signatures of primitives.
It leaves out counts on constants, for which Lean emits no code.
-/

open Lean IR

/-- A name as one word that cannot be taken for a keyword, a number, a string or a comment. -/
def word (name : Name) : String :=
  let text := name.toString
  let awkward (c : Char) := c.isWhitespace || c == '"' || c == ';'
  let plain := !name.hasMacroScopes && !name.isInaccessibleUserName && text.contains '«'
  if ["app", "pap", "box", "unbox", "isShared"].contains text || text.startsWith "ctor_"
      || (!plain && (text.any awkward || !(text.front.isAlpha || text.front == '_' || text.front > '\x7f'))) then
    "«" ++ (text.replace "«" "").replace "»" "" ++ "»"
  else text

def spaced [ToFormat α] (items : Array α) : String :=
  String.join (items.toList.map fun item => s!" {format item}")

partial def endsUnreachable : FnBody → Bool
  | .unreachable => true
  | body => !body.isTerminal && endsUnreachable body.body

/-- `flags` are the variables that may hold the result of `isShared`. -/
partial def printBody (flags : List VarId) (indent : String) (body : FnBody) : IO Unit := do
  let line (text : String) := IO.println (indent ++ text)
  match body with
  | .inc _ _ _ true _ | .dec _ _ _ true _ => pure ()
  | .vdecl x type (.fap f args) _ => line s!"let {x} : {type} := {word f}{spaced args};"
  | .vdecl x type (.pap f args) _ => line s!"let {x} : {type} := pap {word f}{spaced args};"
  | .vdecl x type (.ctor info args) _ =>
    let area := if info.usize + info.ssize > 0 then s!".{info.usize}.{info.ssize}" else ""
    line s!"let {x} : {type} := ctor_{info.cidx}{area}[{word info.name}]{spaced args};"
  | .jdecl name params target _ =>
    line s!"{name}{spaced params} :="
    printBody flags (indent ++ "  ") target
  | .case _ x type arms =>
    line s!"case {x} : {type} of"
    for arm in arms do
      let (label, shared) := match arm with
        | .ctor info _ => (s!"{word info.name}[{info.cidx}]", flags.contains x && info.cidx == 1)
        | .default _ => ("default", false)
      line s!"{if shared || endsUnreachable arm.body then "cold " else ""}{label} →"
      printBody flags (indent ++ "  ") arm.body
  | _ => line ((formatFnBodyHead body).pretty (width := 1000000))
  unless body.isTerminal do
    printBody (sharedFlags body ++ flags) indent body.body
where
  sharedFlags : FnBody → List VarId
    | .vdecl x _ (.isShared _) _ => [x]
    | _ => []

partial def callees (found : Array Name) : FnBody → Array Name
  | .vdecl _ _ (.fap f _) rest | .vdecl _ _ (.pap f _) rest => callees (found.push f) rest
  | .jdecl _ _ target rest => callees (callees found target) rest
  | .case _ _ _ arms => arms.foldl (fun found arm => callees found arm.body) found
  | body => if body.isTerminal then found else callees found body.body

/-- A module that uses the module system keeps its bodies apart from its interface. -/
def declsOf (env : Environment) (module : ModuleIdx) : Array Decl :=
  let bodies := declMapExt.getModuleIREntries env module
  if bodies.isEmpty then declMapExt.getModuleEntries env module else bodies

/-- Prints what `name` uses, and then `name`. Unless `whole`, library code gives only its signature. -/
partial def visit (env : Environment) (own : ModuleIdx) (whole : Bool) (name : Name) :
    StateT NameSet IO Unit := do
  if (← get).contains name then return
  modify (·.insert name)
  let search (module : ModuleIdx) :=
    (declsOf env module).binSearch (.extern name #[] default default) (Name.quickLt ·.name ·.name)
  let mine := search own
  let some decl := mine <|> (env.getModuleIdxFor? name).bind search
    | throw (.userError s!"Lean has no code for {name}")
  let signature := s!"{word name}{spaced decl.params} : {decl.resultType}"
  -- Such a constant's body is a placeholder, which Lean overwrites when the module is loaded.
  let initialized := (getInitFnNameFor? env name).isSome
  if whole && initialized then
    throw (.userError s!"{name} gets its value from `initialize`, which cannot run here; define it with `def`")
  match decl, (whole || mine.isSome) && !initialized with
  | .fdecl (body := body) .., true =>
    (callees #[] body).forM (visit env own whole)
    IO.println s!"{if mine.isSome then "" else "imported "}def {signature} :="
    printBody [] "  " body
  | _, _ => IO.println s!"extern {signature}"

def main (args : List String) : IO Unit := do
  let sysroot :: folder :: module :: entry := args | throw (.userError "too few arguments")
  initSearchPath sysroot [folder]
  let env ← importModules #[{ module := .mkSimple module }] {}
  let own := (env.getModuleIdx? (.mkSimple module)).get!
  let roots ← match entry.map String.toName with
    | [] => pure ((declsOf env own).map (·.name) |>.qsort Name.lt)
    | name :: _ =>
      let some constant := env.find? name
        | throw (.userError s!"there is no {entry.head!}; give the full name of a public definition")
      let .ok true := Kernel.isDefEq env {} constant.type (.forallE `n Nat.mkType Nat.mkType .default)
        | throw (.userError s!"{name} is not a function Nat → Nat; wrap it in one")
      pure #[name]
  (roots.forM (visit env own !entry.isEmpty)).run' {}
