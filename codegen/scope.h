// What kind of place a token is in, as far as its brackets show.
#pragma once
#include "parser/source.h"

// The token before this one, passing over directives.
uint32_t previous_in_code(const source *file, uint32_t at);

// The first token of the declaration that holds `at`: the one after the last ; { or }.
uint32_t start_of_declaration(const source *file, uint32_t at);

bool opens_namespace(const source *file, uint32_t at); // also extern "C" {
bool is_c_linkage(const source *file, uint32_t at);    // the `extern` of extern "C"

// Within its own file: the place of its #include is not considered.
bool is_at_namespace_scope(const source *file, uint32_t at);
bool is_in_device_function(const source *file, uint32_t at);

// Whether the compiler has always seen the first token by the time it sees the second.
bool always_precedes(const source *file, uint32_t at, const source *later_file, uint32_t later);
