// Ends a launch, with a message that says what went wrong and where.
#include "runtime/device/cpu/interpreter/machine/machine.h"
#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>

static void describe(const ptx_instruction *instruction, char *text, size_t room) {
  size_t length = 0;
  for (const char *at = instruction->text.begin; at < instruction->text.end && length + 1 < room;
       at++)
    if (!isspace((unsigned char)*at))
      text[length++] = *at;
    else if (length && text[length - 1] != ' ')
      text[length++] = ' ';
  text[length] = '\0';
}

static void append_location(char *message, size_t room, const ptx_location *location) {
  if (!location) return;
  while (location->inlined_at) location = location->inlined_at;
  size_t used = strlen(message);
  snprintf(message + used, room - used, " (%s:%u)", location->file, location->line);
}

void machine_fault(const warp *w, const step *s, uint32_t t, interpreter_status status,
                   const char *format, ...) {
  char reason[120], instruction[80] = "";
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(reason, sizeof reason, format, arguments);
  va_end(arguments);
  if (s) describe(s->origin, instruction, sizeof instruction);
  interpreter_result *result = &w->run->result;
  const uint32_t *place = w->block->place;
  row *thread = w->run->thread_places[w->index];
  result->status = status;
  snprintf(result->message, sizeof result->message, "%s: block (%u,%u,%u), thread (%u,%u,%u)%s%s",
           reason, place[0], place[1], place[2], (unsigned)thread[0][t], (unsigned)thread[1][t],
           (unsigned)thread[2][t], s ? ", at " : "", instruction);
  if (s) append_location(result->message, sizeof result->message, s->origin->location);
  longjmp(w->run->escape, 1);
}

void machine_out_of_memory(grid_run *run) {
  run->result.status = INTERPRETER_NO_MEMORY;
  snprintf(run->result.message, sizeof run->result.message, "out of memory");
  longjmp(run->escape, 1);
}
