#include "codegen/edits.h"
#include <stdlib.h>
#include <string.h>

void insert_before(arena *memory, edit_list *edits, const token *at, const char *inserted) {
  APPEND(memory, *edits, (edit){at->begin, at->begin, inserted});
}

void insert_after(arena *memory, edit_list *edits, const token *at, const char *inserted) {
  APPEND(memory, *edits, (edit){at->end, at->end, inserted});
}

void replace(arena *memory, edit_list *edits, const token *at, const char *replacement) {
  APPEND(memory, *edits, (edit){at->begin, at->end, replacement});
}

static int compare_edits(const void *left, const void *right) {
  const edit *one = left, *two = right;
  if (one->begin != two->begin) return one->begin < two->begin ? -1 : 1;
  return (one->end > two->end) - (one->end < two->end);
}

static void append_quoted(arena *memory, text *out, const char *string) {
  text_append_string(memory, out, "\"");
  for (const char *byte = string; *byte; byte++) {
    bool is_special = (unsigned char)*byte < ' ' || strchr("\"\\?", *byte);
    if (is_special)
      text_append_string(memory, out, arena_format(memory, "\\%03o", *byte));
    else
      text_append(memory, out, byte, 1);
  }
  text_append_string(memory, out, "\"");
}

static void append_preamble(arena *memory, text *out, const source *file, const strings *lines,
                            const char *name) {
  const char *first_break = memchr(file->bytes, '\n', file->length);
  bool is_crlf = first_break && first_break > file->bytes && first_break[-1] == '\r';
  const char *newline = is_crlf ? "\r\n" : "\n";
  EACH(line, *lines) {
    text_append_string(memory, out, *line);
    text_append_string(memory, out, newline);
  }
  text_append_string(memory, out, "#line 1 ");
  if (name) append_quoted(memory, out, name);
  text_append_string(memory, out, newline);
}

text splice_edits(arena *memory, const source *file, edit_list *edits, const strings *preamble,
                  const char *name) {
  text out = {0};
  RESERVE(memory, out, file->length + 32 * edits->count + 256);
  size_t copied = file->tokens.at[0].end; // past a byte-order mark
  text_append(memory, &out, file->bytes, copied);
  append_preamble(memory, &out, file, preamble, name);
  if (edits->count) qsort(edits->at, edits->count, sizeof *edits->at, compare_edits);
  EACH(each, *edits) {
    text_append(memory, &out, file->bytes + copied, each->begin - copied);
    text_append_string(memory, &out, each->replacement);
    copied = each->end;
  }
  text_append(memory, &out, file->bytes + copied, file->length - copied);
  return out;
}
