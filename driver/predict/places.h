// Gives the recorded program's memory its place on the model, where its addresses differ.
#pragma once

#include "driver/predict/entries.h"

// `owner` is the module of a variable.
cudaError_t places_add(arena *memory, const entry *made, module *owner);
void places_free(uint64_t base);
void places_note_bounds(arena *memory, uint64_t base, const recorded_bounds *bounds);

uint64_t places_moved(uint64_t address); // the same, if it is near no allocation
void places_move_words(uint8_t *arguments, size_t size);

cudaError_t places_find_bounds(const allocation *a, value_bounds *out); // see bounds_stand_in
