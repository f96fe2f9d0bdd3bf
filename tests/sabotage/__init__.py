"""A copy of the runtime that can be made to misbehave, as sabotage.c describes."""

import support

# A link that is given this object takes no other runtime from libmgpu.a.
RUNTIME = support.BUILD / "tests" / "sabotaged.o"
