// Takes paths apart, asks what they lead to, and reads files. Nothing here writes.
#pragma once
#include "lexer/arrays.h"
#include <stdbool.h>

enum { MOST_FILE_BYTES = 256 << 20 };

// The path up to and including its last slash: "" if it has none.
const char *folder_of(arena *memory, const char *path);
const char *base_name(const char *path); // the rest
const char *path_in(arena *memory, const char *folder, const char *name);
char *with_extension(arena *memory, const char *path, const char *extension); // in place of its own

// Absolute and without links, or as it was given if it leads nowhere.
const char *resolved(arena *memory, const char *path);

// These follow links. An empty path is the current folder.
bool exists(const char *path);
bool is_regular_file(const char *path);
bool is_same_file(const char *path, const char *other);

// Appends the file's bytes, and puts two NULs after them. Returns NULL, or what went wrong.
const char *read_file(arena *memory, const char *path, text *contents);
