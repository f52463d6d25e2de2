/-! Differentiates `n` formulas four times each. The results share many of their parts. -/

inductive Formula where
  | const (value : Nat)
  | var
  | add (a b : Formula)
  | mul (a b : Formula)
  | pow (base : Formula) (exponent : Nat)

open Formula

def sum : Formula → Formula → Formula
  | const a, const b => const (a + b)
  | const 0, f | f, const 0 => f
  | f, g => add f g

def product : Formula → Formula → Formula
  | const a, const b => const (a * b)
  | const 0, _ | _, const 0 => const 0
  | const 1, f | f, const 1 => f
  | f, g => mul f g

def power (base : Formula) : Nat → Formula
  | 0 => const 1
  | 1 => base
  | exponent => pow base exponent

def Formula.derivative : Formula → Formula
  | const _ => const 0
  | var => const 1
  | add f g => sum f.derivative g.derivative
  | mul f g => sum (product f.derivative g) (product f g.derivative)
  | pow f k => product (product (const k) (power f (k - 1))) f.derivative

def Formula.size : Formula → Nat
  | const _ | var => 1
  | add f g | mul f g => 1 + f.size + g.size
  | pow f _ => 1 + f.size

def run (n : Nat) : Nat := Id.run do
  let mut total := 0
  for k in [0:n] do
    let quadratic := add (pow var 2) (const k)
    let mut f := mul (pow quadratic (3 + k % 5)) (add (mul var quadratic) (const 1))
    for _ in [0:4] do
      f := f.derivative
    total := total + f.size
  return total

def main (args : List String) : IO Unit :=
  IO.println (run ((args.head? >>= String.toNat?).getD 30000))
