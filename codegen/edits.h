// Changes to a file, spliced into its bytes. What no edit covers is copied as it is.
#pragma once
#include "parser/source.h"

typedef struct {
  uint32_t begin, end; // the bytes replaced: none, for an insertion
  const char *replacement;
} edit;

// In any order, but no two may overlap or be insertions at one offset.
typedef ARRAY(edit) edit_list;

void insert_before(arena *memory, edit_list *edits, const token *at, const char *inserted);
void insert_after(arena *memory, edit_list *edits, const token *at, const char *inserted);
void replace(arena *memory, edit_list *edits, const token *at, const char *replacement);

// The file with its edits, after `preamble` and a #line that restores its numbering, and gives
// it `name` unless that is NULL.
// Those lines end as the file's first does, and a byte-order mark stays in front.
text splice_edits(arena *memory, const source *file, edit_list *edits, const strings *preamble,
                  const char *name);
