// What devices that check the runtime's work are told of a plan. With others, these do nothing.
#pragma once
#include "runtime/execute/kernel.h"
#include "runtime/plan/plan.h"

typedef LIST(access_bounds) access_list;

// Its footprint, less any bytes that are stale there. With no plan, all the memory there is.
cudaError_t access_bounds_make(access_list *out, kernel *k, const plan *p, int device);
cudaError_t access_bounds_add_all(access_list *list, const allocation *a, int device);
void access_bounds_free(access_list *list);

void access_bounds_note_results(const plan *p); // once its parts are queued
