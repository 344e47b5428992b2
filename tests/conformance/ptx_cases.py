"""What `ptx.py` tries: every covered form of PTX's arithmetic, and CUDA's mathematical functions."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray

Words = NDArray[np.uint64]
THREADS = 8192
OPERANDS = 4
# `count` is a shift or a bit position, and `near` a float for which `.approx` promises its accuracy.
KINDS = ["i8", "i16", "i32", "i64", "f16", "f32", "f64", "pred", "count", "near"]
FLOATS = {"f16": np.float16, "f32": np.float32, "f64": np.float64, "near": np.float32}
SIGNED, UNSIGNED, BITS = (["s16", "s32", "s64"], ["u16", "u32", "u64"], ["b16", "b32", "b64"])
DIRECTIONS = ["rn", "rz", "rm", "rp"]


@dataclass(frozen=True)
class Case:
    """An opcode, or a function of CUDA C, with the types of its result and operands."""

    name: str
    result: str
    operands: list[str]
    # PTX, if it takes more than one instruction: {0} is the result, and {at} a word of the thread's own.
    code: str = ""
    # Relative to the result, or to 1 if that is more.
    tolerance: float = 0


def kind(type_: str) -> str:
    return type_ if type_ in KINDS else f"i{type_[1:]}"


def values(of: str, random: np.random.Generator) -> Words:
    """For each operand. The first two begin with every pair of 64 edges."""
    noise = random.integers(0, 2**64, (OPERANDS, THREADS), dtype=np.uint64)
    if of == "pred":
        return noise & np.uint64(1)
    if of == "count":
        return noise % np.uint64(70)
    if of == "near":
        return random.uniform(0.01, 3, noise.shape).astype(np.float32).view(np.uint32).astype(np.uint64)
    width = int(of[1:])
    if of in FLOATS:
        limits = np.finfo(FLOATS[of])
        small = [0, limits.smallest_subnormal, limits.tiny - limits.smallest_subnormal, limits.tiny, 2**-25, limits.eps]
        whole = [0.5, 1 - limits.epsneg, 1, 1 + limits.eps, 1.5, 2.5, 3, 127.5, 128.5, 255.5, 32767.5, 65504, 65520]
        large = [2**24, 2**31 - 128, 2**31 - 0.5, 2**31, 2**32 - 0.5, 2**32, 2**63, 2**64, 3.4028235e38, 1e-38]
        sizes = np.array([*small, *whole, *large, limits.max, np.inf, np.nan], dtype=np.float64)
        ordinary = random.normal(size=noise.shape) * 10.0 ** random.integers(-2, 4, noise.shape)
        edges, usual = (it.astype(FLOATS[of]).view(f"u{width // 8}") for it in [np.append(sizes, -sizes), ordinary])
    else:
        powers = [2**bit + step for bit in [1, 4, 7, 8, 15, 23, 24, 31, 32, width - 1] for step in [-1, 0, 1]]
        edges = np.array([sign * size % 2**64 for size in [0, 7, *powers] for sign in [1, -1]], dtype=np.uint64)
        usual = noise >> random.integers(64 - width, 64, noise.shape, dtype=np.uint64)
    words = np.where(random.random(noise.shape) < 0.6, usual.astype(np.uint64), noise)
    words[:, :4096] = random.choice(edges, (OPERANDS, 4096))
    words[0, :4096], words[1, :4096] = np.repeat(edges, 64), np.tile(edges, 64)
    return words & np.uint64(2**width - 1)


def alike(opcode: str, types: list[str], operands: int, **more: float) -> Iterator[Case]:
    return (Case(f"{opcode}.{type_}", type_, [type_] * operands, **more) for type_ in types)


def integers() -> Iterator[Case]:
    for opcode in ["add", "sub", "mul.lo", "mul.hi", "div", "rem", "min", "max"]:
        yield from alike(opcode, SIGNED + UNSIGNED, 2)
    for opcode in ["mad.lo", "mad.hi", "sad"]:
        yield from alike(opcode, SIGNED + UNSIGNED, 3)
    for opcode in ["abs", "neg"]:
        yield from alike(opcode, SIGNED, 1)
    for opcode, operands in [("add.sat", 2), ("sub.sat", 2), ("mad.hi.sat", 3), ("mad24.hi.sat", 3)]:
        yield from alike(opcode, ["s32"], operands)
    for half, (name, operands) in product(["lo", "hi"], [("mul24", 2), ("mad24", 3)]):
        yield from alike(f"{name}.{half}", ["s32", "u32"], operands)
    for sign, width in product("su", [16, 32]):
        narrow, wide = f"{sign}{width}", f"{sign}{2 * width}"
        yield Case(f"mul.wide.{narrow}", wide, [narrow] * 2)
        yield Case(f"mad.wide.{narrow}", wide, [narrow, narrow, wide])
    for first, second in product(["s32", "u32"], repeat=2):
        yield Case(f"dp4a.{first}.{second}", "b32", ["b32"] * 3)
    for t in ["s32", "u32", "s64", "u64"]:
        for op in ["add", "sub"]:
            code = f"{op}.cc.{t} {{0}}, {{1}}, {{2}}; {op}c.cc.{t} {{0}}, {{3}}, {{4}}; {op}c.{t} {{0}}, {{0}}, 0"
            yield Case(f"{op}c.{t}", t, [t] * 4, code)
        yield Case(f"madc.{t}", t, [t] * 4, f"mad.lo.cc.{t} {{0}}, {{1}}, {{2}}, {{3}}; madc.hi.{t} {{0}}, {{1}}, {{2}}, {{4}}")


def bits() -> Iterator[Case]:
    for opcode in ["and", "or", "xor"]:
        yield from alike(opcode, [*BITS, "pred"], 2)
    yield from [*alike("not", [*BITS, "pred"], 1), *alike("cnot", BITS, 1), *alike("brev", BITS[1:], 1)]
    for opcode, types in [("shl", BITS), ("shr", BITS + SIGNED + UNSIGNED)]:
        yield from (Case(f"{opcode}.{t}", t, [t, count]) for t, count in product(types, ["count", "u32"]))
    for t in BITS[1:]:
        yield from (Case(f"{opcode}.{t}", "u32", [t]) for opcode in ["clz", "popc"])
        yield Case(f"bfi.{t}", t, [t, t, "count", "count"])
    for t in SIGNED[1:] + UNSIGNED[1:]:
        yield from (Case(f"{opcode}.{t}", "u32", [t]) for opcode in ["bfind", "bfind.shiftamt"])
        yield Case(f"bfe.{t}", t, [t, "count", "count"])
    for side, mode, count in product("lr", ["wrap", "clamp"], ["count", "u32"]):
        yield Case(f"shf.{side}.{mode}.b32", "b32", ["b32", "b32", count])
    for table in [0x1A, 0x96, 0xCA, 0xE8]:
        yield Case(f"lop3.b32 {table}", "b32", ["b32"] * 3, f"lop3.b32 {{0}}, {{1}}, {{2}}, {{3}}, {table}")
    yield from alike("prmt", ["b32"], 3)


def floats() -> Iterator[Case]:
    for name, operands in [("add", 2), ("sub", 2), ("mul", 2), ("fma", 3), ("mad", 3), ("div", 2), ("rcp", 1), ("sqrt", 1)]:
        limits = [""] if name in ["div", "rcp", "sqrt"] else ["", ".sat"]
        for direction, flush, limit in product(DIRECTIONS, ["", ".ftz"], limits):
            yield from alike(f"{name}.{direction}{flush}{limit}", ["f32"], operands)
        for direction in DIRECTIONS if name in ["add", "sub"] else ["rn"]:
            yield from alike(f"{name}.{direction}", ["f64"], operands)
    for name, operands in [("abs", 1), ("neg", 1), ("min", 2), ("max", 2)]:
        yield from [*alike(name, ["f32", "f64"], operands), *alike(f"{name}.ftz", ["f32"], operands)]
    yield from [*alike("min.NaN", ["f32"], 2), *alike("max.NaN", ["f32"], 2), *alike("copysign", ["f32", "f64"], 2)]
    for name in ["rcp", "sqrt", "rsqrt", "sin", "cos", "ex2", "lg2", "tanh"]:
        yield Case(f"{name}.approx.f32", "f32", ["near"], tolerance=1e-3 if name == "tanh" else 2e-6)
    yield from (Case(f"div.{way}.f32", "f32", ["near"] * 2, tolerance=2e-6) for way in ["approx", "full"])
    for name, t in product(["finite", "infinite", "number", "notanumber", "normal", "subnormal"], ["f32", "f64"]):
        yield Case(f"testp.{name}.{t}", "pred", [t])


def comparisons() -> Iterator[Case]:
    ordered = ["eq", "ne", "lt", "le", "gt", "ge"]
    for relation, t in [*product(ordered, SIGNED + UNSIGNED), *product(["lo", "ls", "hi", "hs"], UNSIGNED)]:
        yield Case(f"setp.{relation}.{t}", "pred", [t, t])
    for relation in [*ordered, *(f"{it}u" for it in ordered), "num", "nan"]:
        yield from (Case(f"setp.{relation}{flush}.{t}", "pred", [t, t]) for flush, t in [("", "f32"), (".ftz", "f32"), ("", "f64")])
    for logic, result, t in product(["and", "or", "xor"], ["u32", "f32"], ["s32", "f64"]):
        yield Case(f"set.lt.{logic}.{result}.{t}", result, [t, t, "pred"])
    for t in [*BITS, "f32", "f64"]:
        yield Case(f"selp.{t}", t, [t, t, "pred"])
        yield from (Case(f"slct{flush}.{t}.{by}", t, [t, t, by]) for flush, by in [("", "s32"), ("", "f32"), (".ftz", "f32")])


def conversions() -> Iterator[Case]:
    def holds(to: str, source: str) -> bool:
        return int(to[1:]) >= int(source[1:]) if to[0] == source[0] else to[0] == "s" and int(to[1:]) > int(source[1:])

    whole, reals = ["s8", "u8", *SIGNED, *UNSIGNED], ["f16", "f32", "f64"]
    for to, source in product(whole + reals, repeat=2):
        if to in whole and source in whole:
            ways = [""] if holds(to, source) else ["", ".sat"]
        elif (to, source) == ("f16", "f64"):
            ways = []
        elif to in whole or to == source:
            ways = [f".{direction}i" for direction in DIRECTIONS]
        elif source in reals and holds(to, source):
            ways = [""]
        else:
            ways = [f".{direction}" for direction in DIRECTIONS]
        if to in reals and ways:
            ways += [f"{ways[0]}.sat"]
        if "f32" in (to, source):
            ways += [f"{way}.ftz" for way in ways]
        yield from (Case(f"cvt{way}.{to}.{source}", to, [source]) for way in ways)


def atomics() -> Iterator[Case]:
    forms = [*product(["and", "or", "xor", "exch", "cas"], BITS[1:]), *product(["min", "max"], SIGNED[1:] + UNSIGNED[1:])]
    for name, t in [*forms, *product(["add"], ["s32", "u64", "f32", "f64"]), ("inc", "u32"), ("dec", "u32")]:
        sources = "{2}, {3}" if name == "cas" else "{2}"
        code = f"st.global.{t} {{at}}, {{1}}; atom.global.{name}.{t} {{0}}, {{at}}, {sources}"
        yield Case(f"atom.{name}.{t}", t, [t] * 3, f"{code}; ld.global.{t} {{0}}, {{at}}")
        yield Case(f"what atom.{name}.{t} finds", t, [t] * 3, code)


def instructions() -> list[Case]:
    return [*integers(), *bits(), *floats(), *comparisons(), *conversions(), *atomics()]


def functions() -> list[Case]:
    """Most begin with an `.approx` instruction, so their last bits may differ."""
    exact = {1: "floor round rint trunc sqrt logb", 2: "fmod remainder fdim nextafter"}
    close = {
        1: "sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh exp exp2 exp10 expm1 log log2 log10 log1p "
        "cbrt rsqrt erf erfc erfinv lgamma tgamma sinpi normcdf j0",
        2: "pow atan2 hypot",
    }
    return [
        Case(name + suffix, t, [t] * operands, tolerance=tolerance * is_close)
        for t, suffix, tolerance in [("f32", "f", 4e-6), ("f64", "", 1e-14)]
        for is_close, table in enumerate([exact, close])
        for operands, names in table.items()
        for name in names.split()
    ]
