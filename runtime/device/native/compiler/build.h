// Adds to a kernel's values and operations.
#pragma once
#include "runtime/device/native/compiler/kernel.h"

value_id add_value(native_kernel *k, value added);
value_id add_constant(native_kernel *k, uint64_t bits);
value_id add_address(native_kernel *k, uint64_t address); // a constant of this process alone

op *add_op(native_kernel *k, op added);
op computation(meaning which, value_id out, value_id a, value_id b);
void add_label(native_kernel *k, uint32_t label);
op *add_jump(native_kernel *k, uint32_t label, value_id predicate, bool is_negated);
op *add_jump_if_equal(native_kernel *k, uint32_t label, value_id a, value_id b);

// Counts each value's writers, once all operations have been added.
void finish_ops(native_kernel *k);
