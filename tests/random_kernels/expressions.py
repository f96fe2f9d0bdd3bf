"""Random indices and conditions over the values that a kernel has in scope."""

from . import values as v
from .values import S16, S32, S64, U16, U32, U64, Value, arithmetic, cast, constant

# These agree with harness.h. The largest block and grid are listed for 1, 2 and 3 dimensions.
BLOCKS = {1: (128, 1, 1), 2: (16, 8, 1), 3: (8, 4, 4)}
GRIDS = {1: (20, 1, 1), 2: (6, 6, 1), 3: (4, 4, 4)}
SCALARS = {"n": (1, 9000), "width": (1, 200), "few": (1, 8), "shift": (-40, 40)}
INDEX_RANGE = (-16, 2047)
INDEX_TYPES = [S32, S32, S32, U32, S16, S64]

# An index that may be larger is usually reduced first.
LIKELY_IN_BOUNDS = 30000
WIDE = [S32, S32, S32, U32, U32, S64, U64]


class Expressions:
    def __init__(self, random, dimensions):
        self.random, self.dimensions = random, dimensions
        self.axes = "xyz"[:dimensions]
        self.parameters = {}  # the pointers: name -> (C type, element type, kind of buffer)
        self.scope = []
        # Half of the kernels are as plain as real ones, so that their footprints are tight.
        self.wildness = random.choice([0, 0, 0.15, 0.3, 0.6, 0.9])
        self.loads_indices = self.chance(0.35)
        self.uses_helpers = self.chance(0.15)
        self.scalars = {
            name: Value(name, random.choice([S32, S32, S32, S16, S64] if low < 0 else WIDE), low, high)
            for name, (low, high) in SCALARS.items()}

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, *makers):
        return self.random.choice(makers)()

    def pointer(self, role, element, buffer="DATA", qualifier=""):
        """The name of a pointer parameter, which is added at its first use."""
        name = "_".join([role, *element.strip(" *").split()])
        self.parameters.setdefault(name, (f"{qualifier}{element} *", element, buffer))
        return name

    def builtin(self, name, axis=None):
        axis = axis or self.random.choice(self.axes)
        size = (BLOCKS if name in ("threadIdx", "blockDim") else GRIDS)[self.dimensions]["xyz".index(axis)]
        text = f"{name}.{axis}"
        if self.uses_helpers and name in ("blockIdx", "gridDim") and self.chance(0.5):
            text = f"{self.random.choice(['inlined', 'called'])}_{name}().{axis}"
        return Value(text, U32, *((0, size - 1) if name.endswith("Idx") else (1, size)))

    def small(self):
        return constant(self.random.choice([1, 1, 2, 2, 3, 4, 5, 7, 8, 12, 16, 31, 32, 33]))

    def positive(self):
        return self.pick(self.small, self.small, lambda: self.scalars[self.random.choice(["width", "few", "n"])],
                         lambda: constant(self.random.choice([6, 10, 14, 64, 100, 255, 256, 1000, 1009])),
                         lambda: self.builtin(self.random.choice(["blockDim", "gridDim"])))

    def leaf(self):
        if self.loads_indices and self.chance(0.25):
            return self.loaded_index()
        return self.pick(*[lambda: self.random.choice(self.scope)] * 3, *[lambda: self.scope[-1]] * 2,
                         lambda: self.builtin(self.random.choice(["threadIdx", "blockIdx"])))

    def uniform(self):
        return self.pick(self.small, self.positive, lambda: self.scalars["shift"])

    def loaded_index(self):
        kind = self.random.choice(INDEX_TYPES)
        place = self.nearly_natural(self.affine(0))
        if self.chance(0.12):
            return Value(f"load(&constant_index[{self.below(place, 64)}])", S32, *INDEX_RANGE)
        name = self.pointer("index", kind.name, f"INDEX_{'S' if kind.signed else 'U'}{kind.bits}", "const ")
        return Value(f"load(&{name}[{place}])", kind, max(INDEX_RANGE[0], kind.least), INDEX_RANGE[1])

    def affine(self, depth):
        def operand():
            return self.expression(depth - 1) if depth else self.random.choice(self.scope)

        def scaled():
            return arithmetic(operand(), "*", self.pick(self.small, self.small, lambda: self.scalars["few"],
                                                        lambda: self.scalars["width"]))

        return self.pick(
            operand, scaled,
            lambda: arithmetic(operand(), self.random.choice("++-"), self.uniform()),
            lambda: arithmetic(scaled(), "+", operand()),
            lambda: arithmetic(operand(), self.random.choice("++-"), operand()),
            lambda: arithmetic(self.scalars["n"], "-", operand()),
            lambda: cast(operand(), self.random.choice(WIDE)))

    def wrapping(self, a):
        """Arithmetic that leaves a type's range, and often comes back."""
        kind = self.random.choice([U32, U32, U64])
        top = 1 << kind.bits
        near = constant(self.random.choice([top, top // 2]) - self.random.randint(1, 300), kind)
        return self.pick(
            lambda: arithmetic(arithmetic(a, "+", near), "-", constant(near.low - self.random.randint(0, 9), kind)),
            lambda: cast(arithmetic(a, "+", near), self.random.choice([S32, S64, U32])),
            lambda: arithmetic(a, "*", constant(self.random.choice([top - 1, top - 3, top // 2 + 1, top // 16]), kind)),
            lambda: v.shift_right(arithmetic(a, "*", constant(2654435761, U32)), self.random.randint(18, 30)),
            lambda: v.shift_right(v.shift_left(a, self.random.randint(20, 29)), self.random.randint(18, 28)),
            lambda: cast(arithmetic(a, "*", self.random.choice([1, 3, 61, 700])), self.random.choice(v.INTEGERS[:4])),
            lambda: cast(cast(arithmetic(a, "-", self.positive()), U32), self.random.choice([S32, S64, U16])))

    def intrinsic(self, a):
        word, near = cast(a, U32), cast(v.remainder(a, constant(5003)), S32)
        factor = self.random.choice([0x55555556, 0x24924925, 0x80000000, 0xCCCCCCCD, 12345678])
        return self.random.choice([
            Value(f"__umulhi({word}, {factor}u)", U32, 0, word.high * factor >> 32),
            Value(f"__popc({word})", S32, 0, 32),
            Value(f"__clz({cast(a, S32)})", S32, 0, 32),
            Value(f"(__brev({word}) >> 22)", U32, 0, 1023),
            Value(f"__mul24({near}, 3)", S32, near.low * 3, near.high * 3),
            Value(f"abs({near})", S32, 0, 5003),
            Value(f"(int)({near} * 0.75f)", S32, near.low, near.high),
            Value(f"called_sum({near}, {cast(self.scalars['few'], S32)})", S32, near.low, near.high + 8),
            v.wrapped(f"(~{near})", S32, ~near.high, ~near.low)])

    def nonlinear(self, depth):
        a = self.expression(depth - 1)
        mask = constant(self.random.choice([1, 3, 7, 31, 63, 255, 1023, 6, 24, 0x55, 0x1F0, -4, -32, -2]))

        def rows_and_columns():
            divisor = self.positive()
            row, column = self.random.sample([v.quotient(a, divisor), v.remainder(a, divisor)], 2)
            return arithmetic(arithmetic(row, "*", self.positive()), "+", column)

        return self.pick(
            rows_and_columns,
            lambda: v.quotient(a, self.positive()),
            lambda: v.remainder(a, self.positive()),
            lambda: v.shift_right(a, self.random.randint(1, 6)),
            lambda: v.bitwise(v.shift_left(a, self.random.randint(1, 5)), "|", self.pick(self.leaf, self.small)),
            lambda: v.bitwise(a, self.random.choice("&&|^"), self.pick(lambda: mask, lambda: mask, self.leaf)),
            lambda: v.extreme(self.random.choice([min, max]), a, self.pick(self.uniform, self.leaf)),
            lambda: v.choice(self.condition(depth - 1), a, self.pick(self.uniform, self.leaf)),
            lambda: arithmetic(a, "*", self.leaf()),
            lambda: self.wrapping(a),
            lambda: self.wrapping(a),
            lambda: self.intrinsic(a))

    def expression(self, depth):
        if depth <= 0:
            return self.leaf()
        return self.nonlinear(depth) if self.chance(self.wildness) else self.affine(depth)

    def comparison(self, depth):
        a = self.expression(depth)
        return self.pick(
            lambda: f"{a} {self.random.choice(['<', '<', '<=', '>', '>='])} {self.scalars['n']}",
            lambda: f"{a} {self.random.choice(['<', '<=', '>', '>=', '!='])} {self.uniform()}",
            lambda: f"{a} {self.random.choice(['<', '<=', '>', '>=', '!=', '=='])} {self.leaf()}",
            lambda: f"{v.remainder(a, self.small())} {self.random.choice(['==', '!='])} {self.random.randint(0, 1)}",
            lambda: f"{cast(arithmetic(a, '-', self.uniform()), U32)} < {self.positive()}",
            lambda: f"{v.bitwise(cast(a, S32), '|', cast(self.affine(0), S32))} >= 0")

    def condition(self, depth=1):
        first = self.comparison(depth)
        if self.chance(0.65):
            return f"({first})"
        joined = f"(({first}) {self.random.choice(['&&', '&&', '||', '&', '|', '!='])} {self.condition(depth - 1)})"
        return f"(!{joined})" if self.chance(0.2) else joined

    def below(self, value, limit):
        """Something made of `value` in [0, limit)."""
        if 0 <= value.low and value.high < limit:
            return value
        unsigned = value if value.low >= 0 else cast(value, U32)
        return self.pick(
            lambda: v.remainder(unsigned, constant(limit - self.random.randint(0, limit // 3))),
            lambda: v.bitwise(value, "&", constant((1 << limit.bit_length() - 1) - 1)),
            lambda: v.extreme(min, v.extreme(max, value, constant(0)), constant(limit - 1)))

    def nearly_natural(self, value):
        """Pointers point into their buffers, so a small negative index has a fair chance."""
        if -LIKELY_IN_BOUNDS < value.low and value.high < LIKELY_IN_BOUNDS or self.chance(0.1):
            return value
        return self.below(value, self.random.choice([300, 2048, 6000]))
