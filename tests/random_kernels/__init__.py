"""Random CUDA programs that check themselves against the same code run on the host.

The seed of `generate` chooses the kernels. The seed on the program's command line chooses their
grids and arguments, and the copies and fills between them, so one build gives many different runs.
Before each launch the host runs every thread, and a launch that would race or leave its buffers is
drawn again. What remains has one right answer.
"""

from .kernels import generate

__all__ = ["generate"]
