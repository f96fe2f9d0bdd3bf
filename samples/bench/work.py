"""The problems that the benchmark runs, as their arguments (size, steps), and what is wanted of each."""

Work = tuple[int, ...]

# Whole applications, each with a hand-written version, and the share of its speed that is wanted.
APPLICATIONS: dict[str, Work] = {"shallow_water": (8192, 45), "libraries/training": (512, 30)}
OF_HAND_WRITTEN = 0.95

# With lanes, also over links that are to a lane what PCIe 4 is to a GPU.
SLOW_LINKS = "@3G"

# The first third of the steps is not timed, and must be long enough to repay the start of a split.
LARGE: dict[str, Work] = {
    "nbody": (131072, 15),
    "jacobi": (16384, 120),
    "matrix_product": (4096, 15),
    "mandelbrot": (8192, 30),
    "lattice_boltzmann": (4096, 240),
    "histogram": (2**29, 60),
    "kmeans": (2**24, 60),
    "conjugate_gradients": (256, 90),
    "heat": (400, 150),
    "vector_add": (2**25, 300),
    "state_vector": (24, 120),
    "breadth_first": (2**21, 15),
    "transpose": (8192, 90),
}

# The speed-up wanted of eight lanes over one.
TARGETS: dict[str, list[tuple[Work, float]]] = {
    "nbody": [(LARGE["nbody"], 6.5)],
    "jacobi": [(LARGE["jacobi"], 4.5), ((4096, 600), 4.0)],
    "mandelbrot": [(LARGE["mandelbrot"], 6.5)],
    "lattice_boltzmann": [(LARGE["lattice_boltzmann"], 4.5)],
    "histogram": [(LARGE["histogram"], 4.5)],
    "kmeans": [(LARGE["kmeans"], 4.5)],
    "conjugate_gradients": [(LARGE["conjugate_gradients"], 3.5)],
}

# The same for the samples that call libraries, and the speed-up wanted without peer access, if any.
LIBRARIES: dict[str, list[tuple[Work, float, float]]] = {
    "libraries/matrix_iteration": [((8192, 6), 7, 0)],
    "libraries/spectral": [((8192, 180, 1), 4, 0), ((8192, 180, 2), 2, 1)],
    "libraries/thrust_sum": [((2**28, 300), 4, 0)],
}

# Programs whose addresses come from data, and the bytes that a step must move on eight devices: two
# fronts of the mesh for each, and the particles within reach of each slab's two faces.
IRREGULAR: dict[str, tuple[Work, float]] = {
    "unstructured_mesh": ((4096, 600), 8 * 2 * 4096 * 16),
    "particles": ((160, 300), 8 * 2 * 160**2 * 2.8 / 1.12 * 16),
    "libraries/sparse_solver": ((256, 12), 24 * 7 * 2 * 256**2 * 8),
    "mesh_search": ((256, 9), 0),
}
OF_WHOLE_GPU, OF_NEEDED_BYTES = 0.75, 2

# The kernel that marks its stores may take this much longer.
SCATTER: Work = (26, 30)
COST_OF_MARKS = 1.2

SINGLE: dict[str, Work] = {
    "nbody": LARGE["nbody"],
    "jacobi": LARGE["jacobi"],
    "libraries/thrust_sum": LIBRARIES["libraries/thrust_sum"][0][0],
}

HANDWRITTEN: dict[str, Work] = {
    "nbody": LARGE["nbody"],
    "jacobi": LARGE["jacobi"],
    "matrix_product": (8192, 15),
}

# A run of a second or two, as a whole process, and the share of the hand-written one's speed wanted.
WHOLE_PROCESS: dict[str, tuple[Work, float]] = {"jacobi": ((16384, 900), 0.95)}

# From tiny up to where splitting begins to pay. One process runs all of a sample's sizes.
SWEEP: dict[str, list[Work]] = {
    "nbody": [(512, 600), (4096, 300), (16384, 60)],
    "jacobi": [(64, 3000), (256, 3000), (1024, 1500), (2048, 600)],
    "matrix_product": [(128, 1500), (512, 600), (1536, 60)],
    "mandelbrot": [(64, 1500), (256, 900), (1024, 150)],
    "lattice_boltzmann": [(64, 900), (256, 600), (1024, 300)],
    "histogram": [(2**14, 1500), (2**20, 1500), (2**24, 300)],
    "kmeans": [(2**12, 600), (2**16, 600), (2**20, 150)],
    "conjugate_gradients": [(16, 600), (48, 600), (96, 300)],
    "heat": [(32, 3000), (96, 1500), (192, 600)],
    "vector_add": [(2**10, 3000), (2**18, 3000), (2**22, 600)],
    "state_vector": [(10, 300), (16, 300), (21, 60)],
    "breadth_first": [(2**10, 150), (2**15, 90), (2**19, 30)],
    "transpose": [(64, 3000), (1024, 1500), (4096, 900)],
}

# A process may be slower than on one device by this share, or by these seconds.
PROCESSES: dict[str, Work] = {**APPLICATIONS, **LARGE, **{name: rows[0][0] for name, rows in LIBRARIES.items()},
                              **{name: row[0] for name, row in IRREGULAR.items()}}
SLOWER_BY, SLOWER_BY_SECONDS = 0.05, 0.02

# The error allowed of a prediction, and the rate that stands for the copies between plain lanes.
PREDICTION_ERROR, RATE_OF_LANES = 0.15, "500G"

# A split kernel with its halo takes at most this long.
FLOOR_MS = 0.012

# A size at which a step is all launches and transfers, and the bytes that a step of the large
# problem must send each way across a cut, if it is a stencil.
TRAFFIC: dict[str, tuple[int, int]] = {
    "jacobi": (256, 4 * LARGE["jacobi"][0]),
    "lattice_boltzmann": (1024, 3 * 4 * LARGE["lattice_boltzmann"][0]),
    "nbody": (2048, 0),
}

# With the names of the two times that each prints.
COPIES: dict[str, tuple[Work, str, str]] = {
    "probes/overlap": ((2**22, 15), "in one stream", "in four"),
    "probes/pageable": ((2**27, 8), "to upload", "to download"),
}

# Lanes make one copy of pageable memory at a time, and contexts, like GPUs, make one each.
COPIES_ON_CONTEXTS = {"probes/pageable"}

# Jacobi on two plates of 14 GiB each.
CAPACITY: Work = (61312, 15)
INTERPRETER: Work = (1024, 12)
