"""C integer expressions that know their type and range, and so never have undefined behaviour."""

from typing import NamedTuple


class Type(NamedTuple):
    name: str
    bits: int
    signed: bool

    @property
    def least(self):
        return -(1 << self.bits - 1) if self.signed else 0

    @property
    def greatest(self):
        return self.least + (1 << self.bits) - 1


S8, U8 = Type("signed char", 8, True), Type("unsigned char", 8, False)
S16, U16 = Type("short", 16, True), Type("unsigned short", 16, False)
S32, U32 = Type("int", 32, True), Type("unsigned", 32, False)
S64, U64 = Type("long long", 64, True), Type("unsigned long long", 64, False)
INTEGERS = [S8, U8, S16, U16, S32, U32, S64, U64]
SUFFIXES = {S32: "", U32: "u", S64: "ll", U64: "ull"}


class Value(NamedTuple):
    text: str
    type: Type
    low: int
    high: int

    def __str__(self):
        return self.text


def wrapped(text, kind, low, high):
    """The value of type `kind` that is congruent to one in [low, high]."""
    shift = (low - kind.least) >> kind.bits << kind.bits
    if high - shift > kind.greatest:
        return Value(text, kind, kind.least, kind.greatest)
    return Value(text, kind, low - shift, high - shift)


def anything(text, kind):
    return Value(text, kind, kind.least, kind.greatest)


def constant(number, kind=S32):
    text = f"{number}{SUFFIXES[kind]}"
    return Value(f"({text})" if number < 0 else text, kind, number, number)


def cast(value, kind):
    return value if value.type == kind else wrapped(f"({kind.name}){value}", kind, value.low, value.high)


def converted(*values):
    """C's usual arithmetic conversions, which leave the text as it is."""
    kind = max([S32, *(value.type for value in values)], key=lambda kind: (kind.bits, not kind.signed))
    return [wrapped(value.text, kind, value.low, value.high) for value in values]


def arithmetic(a, operator, b):
    """A sum, difference or product. One that could overflow is done without a sign."""
    a, b = converted(a, b if isinstance(b, Value) else constant(b))
    corners = [{"+": x + y, "-": x - y, "*": x * y}[operator] for x in (a.low, a.high) for y in (b.low, b.high)]
    low, high, kind = min(corners), max(corners), a.type
    if kind.signed and not kind.least <= low <= high <= kind.greatest:
        unsigned = (U32 if kind == S32 else U64).name
        return wrapped(f"({kind.name})(({unsigned}){a} {operator} {b})", kind, low, high)
    return wrapped(f"({a} {operator} {b})", kind, low, high)


def quotient(a, positive):
    a, b = converted(a, positive)
    corners = [abs(x) // y * (-1 if x < 0 else 1) for x in (a.low, a.high) for y in (b.low, b.high)]
    return Value(f"({a} / {b})", a.type, min(corners), max(corners))


def remainder(a, positive):
    a, b = converted(a, positive)
    return Value(f"({a} % {b})", a.type, max(min(a.low, 0), 1 - b.high), min(max(a.high, 0), b.high - 1))


def shift_left(a, bits):
    (a,) = converted(a)
    if a.type.signed and (a.low < 0 or a.high << bits > a.type.greatest):
        a = cast(a, U32 if a.type == S32 else U64)
    return wrapped(f"({a} << {bits})", a.type, a.low << bits, a.high << bits)


def shift_right(a, bits):
    (a,) = converted(a)
    return Value(f"({a} >> {bits})", a.type, a.low >> bits, a.high >> bits)


def bitwise(a, operator, b):
    a, b = converted(a, b)
    text, natural = f"({a} {operator} {b})", [value.high for value in (a, b) if value.low >= 0]
    if operator == "&" and natural:
        return Value(text, a.type, 0, min(natural))
    size = 1 << max(abs(edge) for edge in (a.low, a.high, b.low, b.high)).bit_length()
    return wrapped(text, a.type, 0 if len(natural) == 2 else -size, size - 1)


def extreme(pick, a, b):
    """`pick` is min or max."""
    kind = converted(a, b)[0].type
    a, b = cast(a, kind), cast(b, kind)
    return Value(f"{pick.__name__}({a}, {b})", kind, pick(a.low, b.low), pick(a.high, b.high))


def choice(condition, a, b):
    kind = converted(a, b)[0].type
    a, b = cast(a, kind), cast(b, kind)
    return Value(f"({condition} ? {a} : {b})", kind, min(a.low, b.low), max(a.high, b.high))
