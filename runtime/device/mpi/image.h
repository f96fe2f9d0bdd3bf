// A fat binary as a payload. Agents get the program's code this way, and not from its constructors,
// so they never run any of the program.
#pragma once
#include "runtime/device/mpi/packet.h"
#include "runtime/ptx/program.h"

bool image_pack(const void *wrapper, packet *payload); // false if it is of an unknown form

// Both point into the payload. The first is what the driver loads.
const void *image_linked(const void *payload);
ptx_program *image_read_ptx(const void *payload); // NULL if it has none
