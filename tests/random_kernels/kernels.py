"""Random statements, and the kernels and programs made of them."""

from contextlib import contextmanager
from random import Random

from . import values as v
from .expressions import INDEX_RANGE, LIKELY_IN_BOUNDS, WIDE, Expressions
from .values import S16, S32, U32, U64, Value, arithmetic, cast, constant

ELEMENTS = [kind.name for kind in v.INTEGERS] + ["int", "unsigned", "uint2", "uint4"]
ATOMICS = [(operator, kind.name) for operator in ("Add", "Min", "Max", "And", "Or", "Xor") for kind in (S32, U32, U64)]
ATOMICS += [("Sub", "int"), ("Min", "long long"), ("Max", "long long"), *[("Add", "float"), ("Add", "double")] * 2]

# Calls put the templates' names in brackets, or the host's calls would find both versions.
HELPERS = """\
DEVICE uint3 inlined_blockIdx() { return {blockIdx.x, blockIdx.y, blockIdx.z}; }
DEVICE uint3 inlined_gridDim() { return {gridDim.x, gridDim.y, gridDim.z}; }
DEVICE NOINLINE uint3 called_blockIdx() { return {blockIdx.x, blockIdx.y, blockIdx.z}; }
DEVICE NOINLINE uint3 called_gridDim() { return {gridDim.x, gridDim.y, gridDim.z}; }
DEVICE NOINLINE int called_sum(int a, int b) { return a + b; }
template <class T> DEVICE NOINLINE unsigned called_load(const T *from, long long i) { return digest(load(from + i)); }
template <class T> DEVICE NOINLINE void called_store(T *to, T value) { store(to, value); }
"""


class Kernel(Expressions):
    def __init__(self, random):
        super().__init__(random, random.choice([1, 1, 1, 2, 2, 3]))
        self.lines, self.depth, self.loops, self.names = [], 1, 0, 0
        self.elements = random.sample(ELEMENTS, 2)
        self.atomics = random.sample(ATOMICS, 2) if self.chance(0.3) else []
        self.scatters, self.uses_table = self.chance(0.5), self.chance(0.15)
        self.uses_module = self.chance(0.12)
        self.coordinates, self.rank, self.threads = self.locate_thread()
        self.emit("unsigned sum = salt;")
        for _ in range(random.randint(1, 4)):
            self.statement()
        self.store_own()

    def emit(self, line):
        self.lines.append("  " * self.depth + line)

    @contextmanager
    def block(self, opening, closing="}"):
        known = len(self.scope)
        self.emit(f"{opening} {{".lstrip())
        self.depth += 1
        yield
        self.depth -= 1
        self.emit(closing)
        del self.scope[known:]

    def fresh(self, prefix):
        self.names += 1
        return f"{prefix}{self.names}"

    def declare(self, value, kind=None, name=None):
        name, kind = name or self.fresh("v"), kind or value.type
        self.emit(f"{kind.name} {name} = {value};")
        return v.wrapped(name, kind, value.low, value.high)

    def locate_thread(self):
        kind, coordinates, extents = self.random.choice(WIDE), [], []
        for axis in self.axes:
            first = arithmetic(self.builtin("blockIdx", axis), "*", self.builtin("blockDim", axis))
            coordinates.append(self.declare(arithmetic(first, "+", self.builtin("threadIdx", axis)), kind, axis))
            extents.append(arithmetic(self.builtin("gridDim", axis), "*", self.builtin("blockDim", axis)))
        rank, threads = None, None
        order = list(zip(coordinates, extents))
        for coordinate, extent in self.random.sample(order, len(order)) if self.chance(0.3) else order:
            rank = arithmetic(rank, "+", arithmetic(coordinate, "*", threads)) if rank else coordinate
            threads = arithmetic(threads, "*", extent) if threads else extent
        rank, threads = self.declare(rank, kind, "rank"), self.declare(threads, kind, "threads")
        self.scope += [*coordinates, rank]
        return coordinates, rank, threads

    @contextmanager
    def index(self):
        """An index that is likely to be in bounds, by arithmetic or by a guard."""
        value = self.expression(self.random.randint(1, 3))
        if max(-value.low, value.high) < LIKELY_IN_BOUNDS and self.chance(0.8) or self.chance(0.4):
            yield self.declare(self.nearly_natural(value))
            return
        value = self.declare(value)
        guards = [f"{value} >= 0 && {value} < n", f"(unsigned long long){value} < n",
                  f"!({value} < 1 || {value} > n)", f"{value} >= 0 && {value} <= {self.random.randint(50, 4000)}"]
        with self.block(f"if ({self.random.choice(guards)})"):
            yield value

    def through_table(self):
        table = self.pointer("table", "unsigned *", "TABLE")
        name = self.fresh("row")
        self.emit(f"unsigned *{name} = load(&{table}[{self.below(self.expression(1), 256)}]);")
        if self.chance(0.2):
            self.emit(f"sum += {name} == {self.pointer('in', 'unsigned', qualifier='const ')};")
        return name

    def target(self, role):
        """A pointer to read or write through, and its element type."""
        element, qualifier = self.random.choice(self.elements), "const " if role == "in" else ""
        if self.uses_table and self.chance(0.5):
            return self.through_table(), "unsigned"
        if self.uses_module and self.chance(0.5):
            return "module_data", "unsigned"
        name = self.pointer(role, element, qualifier=qualifier)
        if self.chance(0.1):
            return f"({self.condition()} ? {name} : {self.pointer(f'other_{role}', element, qualifier=qualifier)})", element
        if self.chance(0.06):
            return f"(({qualifier}unsigned char *){name})", "unsigned char"
        return name, element

    def load(self):
        with self.index() as index:
            source, _ = self.target("in")
            read = f"(called_load)({source}, {index})" if self.chance(0.08) else f"digest(load(&{source}[{index}]))"
            self.emit(f"sum = sum * 3 + {read};")

    def store_anywhere(self):
        """The value depends only on the place, so threads that collide agree."""
        with self.index() as index:
            target, element = self.target("out")
            function = "(called_store)" if self.chance(0.08) else "store"
            self.emit(f"{function}(&{target}[{index}], make<{element}>(salt + (unsigned){index}));")

    def own_index(self):
        """An index that no other thread has."""
        rank, stride = self.rank, self.random.randint(2, 5)
        row = arithmetic(self.coordinates[-1], "*", 101 if self.dimensions == 2 else 0)
        return self.pick(
            lambda: rank, lambda: rank, lambda: rank,
            lambda: arithmetic(rank, "+", self.uniform()),
            lambda: arithmetic(arithmetic(rank, "*", stride), "+", v.remainder(self.below(self.leaf(), 99), constant(stride))),
            lambda: arithmetic(self.threads, "-", rank),
            lambda: v.bitwise(rank, "^", constant(self.random.randint(1, 200))),
            lambda: v.remainder(arithmetic(rank, "*", 7919), constant(8209)),
            lambda: v.remainder(arithmetic(rank, "+", self.positive()), self.threads),
            lambda: arithmetic(row, "+", self.coordinates[0]) if self.dimensions == 2 else rank)

    def store_own(self, index=None):
        element = self.random.choice(self.elements)
        place = f"&{self.pointer(self.fresh('own'), element)}[{index or self.own_index()}]"
        earlier = f" + digest(load({place}))" if self.chance(0.4) else ""
        self.emit(f"store({place}, make<{element}>(sum{earlier}));")

    def store_index(self):
        """Rewrites indices that later launches go by."""
        target = self.pointer("new_index", "int", "INDEX_S32")
        value = self.below(self.expression(2), INDEX_RANGE[1] + 1)
        self.emit(f"store(&{target}[rank], {cast(value, S32)});")

    def store_pointer(self):
        table, data = self.pointer("new_table", "unsigned *", "TABLE"), self.pointer("pointee", "unsigned")
        self.emit(f"if (rank < {self.random.randint(20, 256)}) "
                  f"store(&{table}[rank], {data} + {self.below(self.expression(1), 2000)});")

    def atomic(self):
        operator, element = self.random.choice(self.atomics)
        buffer = {"float": "REAL_32", "double": "REAL_64"}.get(element, "DATA")
        operand = f"make<{element}>(sum)" if buffer == "DATA" else f"({element})(sum % 5) - 2"
        if operator in ("And", "Or"):
            operand = f"{'~' if operator == 'And' else ''}(({element})1 << sum % 31)"
        with self.index() as index:
            through_table = self.uses_table and element == "unsigned"
            target = self.through_table() if through_table else self.pointer(operator.lower(), element, buffer)
            self.emit(f"atomic{operator}(&{target}[{index if self.chance(0.8) else self.small()}], {operand});")

    def local(self):
        value = self.expression(2)
        if self.chance(0.3):
            other = self.expression(1)
            value = self.declare(value, v.converted(value, other)[0].type)
            other = cast(other, value.type)
            self.emit(f"if {self.condition()} {value} = {other};")
            self.scope.append(value._replace(low=min(value.low, other.low), high=max(value.high, other.high)))
        else:
            self.scope.append(self.declare(value, self.random.choice(WIDE)))
        self.access()

    def guarded(self):
        with self.block(f"if {self.condition()}"):
            self.statement()
        if self.chance(0.35):
            with self.block("else"):
                self.statement()

    def switch(self):
        with self.block(f"switch ({self.below(self.expression(1), 8)})"):
            for label in self.random.sample(["case 0:", "case 1:", "case 2:", "case 5:", "default:"], 3):
                with self.block(label, self.random.choice(["} break;", "} break;", "}"])):
                    self.access()

    def leave(self):
        self.emit(f"if ({self.condition()} && {self.condition(0)}) return;")

    def loop_body(self, counter, opening, closing="}", may_continue=True):
        if self.chance(0.3):
            # Not by 3: nvcc 13.0 then drops the remainder of a loop that has at most 9 trips.
            self.emit(f"UNROLL({self.random.choice([1, 1, 2, 4, 4])})")
        self.loops += 1
        with self.block(opening, closing):
            self.scope += [counter, counter]
            if self.chance(0.2):
                self.emit(f"if {self.condition()} {'continue' if may_continue and self.chance(0.5) else 'break'};")
            self.statement()
            self.load()
        self.loops -= 1

    def trips(self):
        return self.pick(lambda: self.scalars["few"], lambda: constant(self.random.randint(1, 9)),
                         lambda: arithmetic(self.scalars["few"], "+", self.random.randint(1, 6)),
                         lambda: self.below(self.expression(1), 10))

    def counted_loop(self):
        kind = self.random.choice([*WIDE, S16])
        start = self.declare(self.below(self.pick(lambda: constant(0), self.leaf, lambda: self.affine(0)), 9000), kind)
        step = self.pick(lambda: constant(1), lambda: constant(1), self.small, lambda: self.scalars["few"])
        reach = arithmetic(start, "+", arithmetic(self.trips(), "*", step))
        end, k = self.declare(reach, kind), self.fresh("k")
        ragged = self.declare(arithmetic(end, "+", self.random.randint(0, 2)), self.random.choice(WIDE))
        counter = Value(k, kind, start.low - (step.high if kind.signed else 0), ragged.high + step.high)
        self.emit(f"{kind.name} {k} = {start};")
        opening, closing = self.random.choice([
            (f"for (; {k} < {ragged}; {k} += {step})", "}"),
            (f"for (; {k} < {ragged}; {k} += {step})", "}"),
            (f"for (; {k} <= {ragged}; {k} += {step})", "}"),
            (f"for (; {k} != {end}; {k} += {step})", "}"),
            (f"for ({k} = {end}; {k} > {start}; {k} -= {step})", "}"),
            (f"for ({k} = {end}; {k} != {start}; {k} -= {step})", "}"),
            (f"for (; {k} < {ragged}; {k} += {self.condition(0)} ? {step} : 1)", "}"),
            ("do", f"}} while (({k} += {step}) < {ragged});")])
        self.loop_body(counter, opening, closing)
        if self.chance(0.3):
            self.scope.append(counter)

    def wrapping_loop(self):
        """The counter passes the end of its type."""
        kind, k = self.random.choice([v.U8, v.U16, U32, U64]), self.fresh("k")
        trips = self.declare(self.trips(), S32)
        opening = self.random.choice([
            f"for ({kind.name} {k} = {trips}; {k}-- > 0;)",
            f"for ({kind.name} {k} = {trips} - 1; {k} < {trips}; {k}--)",
            f"for ({kind.name} {k} = -3; {k} != ({kind.name}){trips}; {k}++)"])
        self.loop_body(v.anything(k, kind), opening)

    def geometric_loop(self):
        kind, k, limit = self.random.choice(WIDE), self.fresh("k"), self.declare(self.below(self.positive(), 200), S32)
        opening = self.random.choice([f"for ({kind.name} {k} = 1; {k} < {limit}; {k} *= {self.random.randint(2, 3)})",
                                      f"for ({kind.name} {k} = {limit}; {k} > 0; {k} >>= 1)"])
        self.loop_body(Value(k, kind, 1, 200), opening)

    def trailing_loop(self):
        """A second variable follows the counter, with a step of its own or one trip behind."""
        k, start = self.fresh("k"), self.below(self.expression(1), 5000)
        follower = self.declare(start, self.random.choice(WIDE))
        update = self.random.choice([f"+= {self.small()}", f"+= {k}", f"= {k}", "+= width", "^= 5"])
        trips = self.declare(self.trips(), S32)
        self.loop_body(follower._replace(low=0, high=start.high + 3000),
                       f"for (int {k} = 0; {k} < {trips}; {follower} {update}, {k}++)")

    def grid_stride_loop(self):
        if self.loops:
            return self.counted_loop()
        kind, k = self.random.choice(WIDE), self.fresh("k")
        self.loops += 1
        with self.block(f"for ({kind.name} {k} = rank; {k} < n; {k} += threads)"):
            self.scope.append(Value(k, kind, 0, self.scalars["n"].high))
            self.load()
            self.statement()
            self.store_own(k)
        self.loops -= 1
        return None

    def loaded_loop(self):
        """As over a row of a sparse matrix."""
        starts, k = self.pointer("index", "int", "INDEX_S32", "const "), self.fresh("k")
        first = self.declare(Value(f"load(&{starts}[rank])", S32, *INDEX_RANGE))
        self.loop_body(first._replace(text=k),
                       f"for (int {k} = {first}; {k} < load(&{starts}[rank + 1]) && {k} < {first} + 9; {k}++)")

    def pointer_loop(self):
        (source, element), at = self.target("in"), self.fresh("at")
        step, trips = self.small(), self.declare(self.trips(), S32)
        self.emit(f"const {element} *{at} = {source} + {self.below(self.expression(2), 5000)}, "
                  f"*end_{at} = {at} + {trips} * {step};")
        self.emit(self.random.choice([
            f"for (; {at} < end_{at}; {at} += {step}) sum += digest(load({at}));",
            f"for (; {at} != end_{at}; {at} += {step}) sum += digest(load({at})) + (end_{at} - {at});",
            f"while (end_{at} > {at}) sum ^= digest(load(end_{at} -= {step}));"]))

    def access(self):
        makers = [self.load] * 3 + [self.store_anywhere] * 2 * self.scatters + [self.atomic] * 3 * bool(self.atomics)
        self.pick(*makers)

    def statement(self):
        makers = [self.access] * 8 + [self.local] * 2
        if self.depth < 4:
            makers += [self.guarded] * 4 + [self.leave]
        if self.depth < 4 and self.loops < 2:
            makers += [*[self.counted_loop] * 4, self.grid_stride_loop, self.grid_stride_loop, self.wrapping_loop,
                       self.geometric_loop, self.trailing_loop, self.pointer_loop]
            makers += [self.loaded_loop] * 2 * self.loads_indices
        if self.depth == 1:
            makers += [self.switch, self.store_index] + [self.store_pointer] * 5 * self.uses_table
        self.pick(*makers)

    def definition(self, name):
        parameters = [f"{kind}{pointer}" for pointer, (kind, _, _) in self.parameters.items()]
        parameters += [f"{scalar.type.name} {scalar}" for scalar in self.scalars.values()]
        return "\n".join([f"KERNEL void {name}({', '.join(parameters)}, unsigned salt) {{", *self.lines, "}\n"])

    def table_row(self, name):
        pointers = list(self.parameters.values())
        arguments = [f"({kind})with.pointers[{i}]" for i, (kind, _, _) in enumerate(pointers)]
        arguments = ", ".join([*arguments, *(f"with.{scalar}" for scalar in self.scalars), "with.salt"])
        wanted = ", ".join(f"{{{buffer}, sizeof({element})}}" for _, element, buffer in pointers)
        return (f'  {{"{name}", {self.dimensions}, {{{wanted}}},\n'
                f"   [](const Launch &with) {{ host::{name}({arguments}); }},\n"
                f"   [](const Launch &with) {{ {name}<<<with.grid, with.block, 0, with.stream>>>({arguments}); }}}},\n")


def generate(seed, count, only=None):
    """A program of `count` kernels. `only` keeps some of them, by number, as they were."""
    kernels = {f"kernel_{number}": Kernel(Random(f"{seed} {number}"))
               for number in (range(count) if only is None else only)}
    code = "\n".join([HELPERS, *(kernel.definition(name) for name, kernel in kernels.items())])
    on_device = code.replace("KERNEL", "__global__").replace("DEVICE", "__device__").replace("NOINLINE", "__noinline__")
    on_host = code.replace("KERNEL", "static").replace("DEVICE", "inline").replace("NOINLINE ", "")
    rows = "".join(kernel.table_row(name) for name, kernel in kernels.items())
    return (f'#include "kernel_support.cuh"\n\n{on_device}\n'
            f"#undef UNROLL\n#define UNROLL(times)\nnamespace host {{\n{on_host}}}\n\n"
            f"const std::vector<Kernel> kernels = {{\n{rows}}};\n")
