// What a cuFFT plan transforms, and what that reads and writes. Pure.
#pragma once
#include "runtime/libraries/library.h"
#include "runtime/plan/array_call.h"

enum { BATCH_AXIS, MAX_RANK = 3 };

typedef struct {
  long long given; // if not, the layout is the basic one and the rest is 0
  long long embed[MAX_RANK], stride, distance;
} fft_layout;

// As cufftMakePlanMany64 takes it. Shapes can be compared as bytes.
typedef struct {
  long long rank, n[MAX_RANK], type, batch;
  fft_layout in, out;
} fft_shape;

// From a call that has made a plan.
fft_shape fft_shape_of(const library_call *call);

// Whether cufftExec with this suffix, such as "C2C", is the one for the shape.
bool fft_is_run_by(const fft_shape *shape, const char *suffix);
bool fft_is_complex(const fft_shape *shape);
int64_t fft_complex_bytes(const fft_shape *shape);

// False for a layout whose accesses cuFFT does not document closely enough. The operands are the
// arguments of cufftExec.
bool fft_describe(const fft_shape *shape, uint64_t in, uint64_t out, array_call *described);

// One packed complex transform of two or three dimensions is a batch along the first dimension and
// a batch over all the others, in either order. False for other shapes.
bool fft_factor(const fft_shape *shape, fft_shape *slabs, fft_shape *columns);
