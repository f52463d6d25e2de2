"""Seeded random programs that balance their references, and end.

`random_text(seed)` has the entry `main : Nat -> Nat`. Whatever a program reads is mixed into its answer, and
the answer never depends on whether an object is shared. References are taken and given up at random moments,
so many are redundant and many only look so.
"""

import random
from copy import deepcopy
from dataclasses import dataclass, field

from dropbench.workloads.ir.text.parser import parse

FIELDS = {"Cell": ["Nat"], "Pair": ["Cell", "Cell"], "Nest": ["Pair", "List"], "Acc": ["Cell"]}
KINDS = ["Nat", "Cell", "Cell", "Cell", "Pair", "Pair", "Nest", "Acc", "List", "Text", "Array", "Closure"]
WRAPPER = "struct {u64, struct {tobj}}"

PRELUDE = """
def weigh (c : @& tobj) : u64 :=
  let n : tobj := proj[0] c;
  let w : u64 := UInt64.ofNat n;
  ret w

def consume (c : tobj) : u64 :=
  let w : u64 := weigh c;
  dec c;
  ret w

def same (x : @& tobj) : tobj :=
  inc x;
  ret x

def apply (c : tobj) (n : tobj) : tobj :=
  let m : tobj := proj[0] c;
  let r : tobj := Nat.xor m n;
  dec n;
  dec c;
  ret r

def total (xs : @& tobj) (h : u64) : u64 :=
  case xs : tobj of
  List.nil[0] →
    ret h
  List.cons[1] →
    let c : tobj := proj[0] xs;
    let rest : tobj := proj[1] xs;
    let w : u64 := weigh c;
    let g : u64 := mixHash h w;
    let r : u64 := total rest g;
    ret r
"""


@dataclass
class Value:
    kind: str
    credits: int = 0
    permanent: bool = False  # Borrowed from the caller, or a constant.
    closed: bool = False
    holders: list = field(default_factory=list)


@dataclass
class Target:
    """A join point. Jumps pass the hash, `extra`, and one reference of each kind, and leave `floor` held."""

    name: str
    kinds: list
    floor: dict
    extra: str = ""
    agreed: str = ""  # A variable that every jump passes as well.


class Path:
    """One path through a function, as far as it has been written."""

    def __init__(self, author, hash_var, result, fuel):
        self.author, self.rng, self.hash, self.result, self.fuel = author, author.rng, hash_var, result, fuel
        self.lines, self.values, self.targets, self.floor = [], {}, [], {}
        self.may_reuse = True

    def fork(self, fuel):
        other = Path(self.author, self.hash, self.result, fuel)
        other.values, other.targets, other.floor = deepcopy(self.values), list(self.targets), self.floor
        other.may_reuse = self.may_reuse
        return other

    def chance(self, probability):
        return self.rng.random() < probability

    def emit(self, *lines):
        self.lines += lines

    def nest(self, header, path):
        self.emit(header, *(f"  {line}" for line in path.lines))

    def let(self, type_, expr, value=None):
        name = self.author.name("x")
        self.emit(f"let {name} : {type_} := {expr};")
        if value:
            self.values[name] = value
        return name

    def mix(self, word):
        self.hash = self.let("u64", f"mixHash {self.hash} {word}")

    def small(self, limit):
        return self.let("u64", f"UInt64.mod {self.hash} {self.let('u64', limit)}")

    def alive(self, name):
        value = self.values[name]
        return value.credits > 0 or value.permanent or any(map(self.alive, value.holders))

    def spare(self, name):
        return self.values[name].credits > self.floor.get(name, 0)

    def pick(self, kind=None, closed=False):
        kind = kind or self.rng.choice(KINDS)
        known = [n for n, v in self.values.items() if v.kind == kind and v.closed >= closed and self.alive(n)]
        return self.rng.choice(known[-3:]) if known and self.chance(0.75) else self.make(kind, closed)

    def inc(self, name, count=1):
        self.emit(f"inc {name};" if count == 1 else f"inc[{count}] {name};")
        self.values[name].credits += count

    def dec(self, name):
        self.emit(f"dec {name};")
        self.values[name].credits -= 1

    def own(self, kind, closed=False):
        """A variable with a reference set aside for the caller to spend."""
        name = self.pick(kind, closed)
        if not self.spare(name) or self.chance(0.3):
            self.inc(name)
        self.values[name].credits -= 1
        return name

    def cut(self):
        for value in self.values.values():
            value.holders = []

    # Values

    def make(self, kind, closed=False):
        closed = closed or self.chance(0.15)
        made = Value(kind, 1, closed=closed)
        if kind == "Nat":
            if closed:
                return self.let("tagged", self.rng.choice([0, 1, 2, 7, 2**31 - 1, 2**31]), made)
            return self.let("tobj", f"UInt64.toNat {self.small(1000)}", made)
        if kind == "Text":
            return self.let("obj", f'"{self.rng.choice(["", "a", "naïve", "eight ch"])}"', made)
        if kind == "Closure":
            return self.let("obj", f"pap apply {self.own('Cell', closed)}", made)
        if kind == "Array":
            size = self.rng.randint(1, 3)
            capacity = self.let("tagged", size + self.rng.choice([0, 0, 0, 1, -1]))
            array = self.let("obj", f"Array.mkEmpty ◾ {capacity}")
            for _ in range(size):
                array = self.let("obj", f"Array.push ◾ {array} {self.own('Cell', closed)}")
            self.values[array] = made
            return array
        if kind == "List" and self.chance(0.4):
            return self.let("tobj", "ctor_0[List.nil]", made)
        fields = [self.own(part, closed) for part in FIELDS.get(kind, ["Cell", "List"])]
        shape = {"List": "ctor_1[List.cons]", "Acc": "ctor_0.0.8[Acc]"}.get(kind, f"ctor_0[{kind}]")
        word = self.let("u64", 5) if closed and kind == "Acc" else self.hash
        name = self.let("obj", f"{shape} {' '.join(fields)}", made)
        if kind == "Acc":
            self.emit(f"sset {name}[1, 0] : u64 := {word};")
        for part in fields:
            self.values[part].holders.append(name)
        return name

    def load(self, name, index):
        parent = self.values[name]
        child = Value(FIELDS[parent.kind][index], permanent=parent.permanent, holders=[name])
        return self.let("tobj", f"proj[{index}] {name}", child)

    # Straight-line steps

    def read(self, name=None):
        name = name or self.pick()
        match kind := self.values[name].kind:
            case "Nat":
                self.mix(self.let("u64", f"UInt64.ofNat {name}"))
            case "Text":
                self.mix(self.let("u64", f"String.hash {name}"))
            case "List":
                self.hash = self.let("u64", f"total {name} {self.hash}")
            case "Cell" if self.chance(0.3):
                self.mix(self.let("u64", f"weigh {name}"))
            case "Array":
                element = f"Array.ugetBorrowed ◾ {name} {self.let('usize', 0)} ◾"
                self.read(self.let("tobj", element, Value("Cell", holders=[name])))
            case "Closure":
                self.inc(name)
                self.values[name].credits -= 1
                self.read(self.let("tobj", f"app {name} {self.own('Nat')}", Value("Nat", 1)))
            case "Acc" if self.chance(0.6):
                self.mix(self.let("u64", f"sproj[1, 0] {name}"))
            case _:
                self.read(self.load(name, self.rng.randrange(len(FIELDS[kind]))))

    def create(self):
        self.make(self.rng.choice(KINDS))

    def project(self):
        kind = self.rng.choice(list(FIELDS))
        child = self.load(self.pick(kind), self.rng.randrange(len(FIELDS[kind])))
        if self.chance(0.7):
            self.inc(child)

    def retain(self):
        self.inc(self.pick(), self.rng.choice([1, 1, 1, 2]))

    def release(self):
        if spare := [name for name in self.values if self.spare(name)]:
            self.dec(self.rng.choice(spare[-4:]))

    def call(self):
        callee, params, result = self.rng.choice(self.author.functions)
        args = [self.pick(kind) if borrowed else self.own(kind) for kind, borrowed in params[:1]]
        kept = [name for name, (_, borrowed) in zip(args, params, strict=False) if borrowed]
        for name in kept:  # Later arguments must not spend what keeps this one alive.
            self.inc(name)
        floor, self.floor = self.floor, self.floor | {name: self.values[name].credits for name in kept}
        args += [self.pick(kind) if borrowed else self.own(kind) for kind, borrowed in params[1:]]
        self.floor = floor
        text = " ".join([callee, *([self.hash] if callee.startswith("f_") else []), *args])
        if result == "u64":
            self.mix(self.let("u64", text))
        else:
            self.read(self.let("tobj", text, Value(result, 1)))

    def constant(self):
        if self.author.constants:
            name, kind = self.rng.choice(self.author.constants)
            self.read(self.let("tobj", name, Value(kind, permanent=True, closed=True)))

    def wrap(self):
        name = self.pick()
        if not self.spare(name):
            self.inc(name)
        wrapper = self.let(WRAPPER, f"pack {self.hash} {self.let('struct {tobj}', f'pack {name}')}")
        if self.chance(0.3):
            self.emit(f"inc {wrapper};")
            self.values[name].credits += 1
        self.read(name)
        if self.spare(name):
            self.emit(f"dec {wrapper};")
            self.values[name].credits -= 1

    def overwrite(self):
        """Fill in a fresh object's field after the fact."""
        old, new = self.own("Cell"), self.own("Cell")
        pair = self.let("obj", f"ctor_0[Pair] {old} ◾", Value("Pair", 1))
        self.emit(f"set {pair}[1] := {new};")

    # Steps that end the block

    def join(self, prefix="", extra=""):
        """A new target, its header, and the path that starts there."""
        floor = {name: self.rng.randint(self.floor.get(name, 0), value.credits) for name, value in self.values.items()}
        target = Target(self.author.name("block"), self.rng.choices(KINDS, k=self.rng.randint(0, 2)), floor)
        inside = self.fork(self.fuel)
        inside.hash = self.author.name("h")
        params = [f"({inside.hash} : u64)", *([f"({extra} : u64)"] if extra else [])]
        for name, value in inside.values.items():
            value.credits = floor[name]
        for kind in target.kinds:
            inside.values[name := self.author.name("p")] = Value(kind, 1)
            params.append(f"({name} : tobj)")
        if (held := [name for name in floor if floor[name]]) and self.chance(0.3):
            target.agreed, name = self.rng.choice(held), self.author.name("p")
            inside.values[name] = Value(self.values[target.agreed].kind, holders=[target.agreed])
            params.append(f"({name} : tobj)")
        return target, f"{prefix}{target.name} {' '.join(params)} :=", inside

    def branch(self, fuels, cold=""):
        flag = self.let("u8", f"UInt64.decEq {self.small(3)} {self.let('u64', 0)}")
        self.emit(f"case {flag} : u8 of")
        for header, fuel in zip((f"{cold}Bool.true[1] →", "Bool.false[0] →"), fuels, strict=True):
            self.nest(header, self.fork(fuel).write())

    def side_exit(self):
        self.branch((min(self.fuel, 2), self.fuel), "cold ")

    def diamond(self):
        target, header, after = self.join()
        arms, reuses = self.fork(0), self.author.reuses
        arms.targets, arms.floor = [*self.targets, target], target.floor
        arms.branch((self.fuel // 3, self.fuel // 4), self.rng.choice(["", "cold "]))
        if self.author.reuses != reuses:
            after.cut()
        after.fuel //= 2
        self.nest(header, after.write())
        self.emit(*arms.lines)

    def loop(self):
        if may_reuse := self.may_reuse and self.chance(0.3):
            self.cut()
        counter = self.author.name("i")
        target, header, body = self.join("loop ", counter)
        body.mix(counter)
        more = body.let("u8", f"UInt64.decLt {counter} {body.let('u64', self.rng.randint(1, 3))}")
        step = body.let("u64", f"UInt64.add {counter} {body.let('u64', 1)}")
        done, again = body.fork(self.fuel // 2), body.fork(self.fuel // 2)
        again.targets.append(Target(target.name, target.kinds, target.floor, step, target.agreed))
        again.floor, again.may_reuse = target.floor, may_reuse
        body.emit(f"case {more} : u8 of")
        body.nest("Bool.false[0] →", done.write())
        body.nest("Bool.true[1] →", again.write())
        target.extra = self.let("u64", 0)
        self.nest(header, body)
        self.jump(target)

    def reuse(self):
        """Update a pair in place if it is unique, as Lean does, with or without the needless increments."""
        new, pair = self.own("Cell"), self.make("Pair") if self.chance(0.3) else self.pick("Pair")
        if not self.may_reuse or self.values[pair].credits != 1 or not self.spare(pair):
            pair = self.let("tobj", f"swap {self.own('Cell')} {self.own('Cell')}", Value("Pair", 1))
        else:
            self.author.reuses += 1
            self.cut()
        self.values.pop(pair)
        for value in self.values.values():
            value.holders = [holder for holder in value.holders if holder != pair]
        first, second, again, result, made, flag, block = (self.author.name("r") for _ in range(7))
        early = self.chance(0.6)
        incs = [f"inc {first};", f"inc {second};"]
        self.emit(f"let {first} : tobj := proj[0] {pair};", f"let {second} : tobj := proj[1] {pair};")
        self.emit(*incs * early)
        after = self.fork(self.fuel)
        after.values |= {result: Value("Pair", 1), first: Value("Cell", 1)}
        self.nest(f"{block} ({result} : tobj) :=", after.write())
        self.emit(f"let {flag} : u8 := isShared {pair};", f"case {flag} : u8 of", "Bool.false[0] →")
        unique = [f"let {again} : tobj := proj[1] {pair};", f"dec {again};", f"dec {first};"] * early
        rebuild = [f"let {made} : obj := ctor_0[Pair] {new} {second};", f"jmp {block} {made}"]
        in_place = [f"set {pair}[0] := {new};", f"jmp {block} {pair}"]
        self.emit(*(f"  {line}" for line in unique + (in_place if self.chance(0.8) else [f"del {pair};", *rebuild])))
        self.emit("cold Bool.true[1] →", *(f"  {line}" for line in [*incs * (not early), f"dec {pair};", *rebuild]))

    # Endings

    def settle(self, floor):
        names = [name for name, value in self.values.items() for _ in range(value.credits - floor.get(name, 0))]
        for name in self.rng.sample(names, len(names)) if self.chance(0.3) else reversed(names):
            self.dec(name)

    def jump(self, target):
        self.floor = target.floor
        args = [self.own(kind) for kind in target.kinds]
        self.settle(target.floor)
        self.emit(" ".join(filter(None, ["jmp", target.name, self.hash, target.extra, *args, target.agreed])))

    def finish(self):
        if self.targets and self.chance(0.9):
            self.jump(self.targets[-1] if self.chance(0.85) else self.rng.choice(self.targets))
            return
        self.floor = {}
        if self.result == "u64":
            result = self.hash
        elif self.result == "Nat":
            result = self.let("tobj", f"UInt64.toNat {self.small(2**40)}")
        else:
            cell = self.let("obj", f"ctor_0[Cell] {self.let('tobj', f'UInt64.toNat {self.small(2**40)}')}")
            result = self.let("obj", f"ctor_0[Pair] {cell} {self.own('Cell')}")
        self.settle({})
        self.emit(f"ret {result}")

    def write(self):
        steps = {self.read: 8, self.create: 5, self.project: 5, self.retain: 3, self.release: 9, self.call: 3}
        steps |= {self.constant: 1, self.wrap: 1, self.overwrite: 0.5}
        endings = {self.side_exit: 2.5, self.diamond: 2, self.loop: 1.2, self.reuse: 1}
        choices = steps | endings
        while self.fuel > 0:
            self.fuel -= 1
            (step,) = self.rng.choices(list(choices), list(choices.values()))
            step()
            if step in endings:
                return self
        self.finish()
        return self


class Author:
    """Writes declarations, each of which may use those before it."""

    def __init__(self, seed):
        self.rng, self.count, self.reuses = random.Random(seed), 0, 0
        self.functions = [("consume", [("Cell", False)], "u64")]
        self.functions += [("same", [(kind, True)], kind) for kind in ("Cell", "Pair")]
        self.constants = []
        swap = ["let p : obj := ctor_0[Pair] b a;", "ret p"]
        self.texts = [PRELUDE]
        self.declare("swap (a : tobj) (b : tobj) : tobj", swap)

    def name(self, stem):
        self.count += 1
        return f"{stem}_{self.count}"

    def declare(self, signature, lines):
        self.texts.append("\n  ".join([f"def {signature} :=", *lines]) + "\n")

    def constant(self):
        kind, path, name = self.rng.choice(KINDS[1:]), Path(self, "h", "", 0), self.name("c")
        result = path.make(kind, closed=True)
        path.values[result].credits -= 1
        for var in (var for var, value in path.values.items() if value.kind == "Nat"):
            path.values[var].credits = 0
        path.settle({})
        self.declare(f"{name} : tobj", [*path.lines, f"ret {result}"])
        self.constants.append((name, kind))

    def function(self, fuel):
        params = [(self.rng.choice(KINDS), self.rng.random() < 0.5) for _ in range(self.rng.randint(1, 2))]
        name, result = self.name("f"), self.rng.choice(["u64", "u64", "Pair"])
        path, signature = Path(self, "h", result, fuel), f"{name} (h : u64)"
        for kind, borrowed in params:
            path.values[var := self.name("a")] = Value(kind, int(not borrowed), permanent=borrowed)
            signature += f" ({var} : {'@& ' * borrowed}tobj)"
        self.declare(f"{signature} : {'u64' if result == 'u64' else 'tobj'}", path.write().lines)
        self.functions += [(name, params, result)] * 2

    def entry(self, fuel):
        path = Path(self, "h", "Nat", fuel)
        path.emit("let m : u64 := UInt64.ofNat n;", "let h : u64 := mixHash m m;", "dec n;")
        self.declare("main (n : tobj) : tobj", path.write().lines)


def random_text(seed, size=20):
    """`size` is about the number of steps along one path of a function."""
    author = Author(seed)
    for _ in range(author.rng.randint(0, 2)):
        author.constant()
    for _ in range(author.rng.randint(0, 2)):
        author.function(size // 2)
    author.entry(size)
    return "\n".join(author.texts)


def random_program(seed, size=20):
    return parse(random_text(seed, size), f"<random program {seed}>")
