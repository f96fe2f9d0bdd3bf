#include "driver/predict/entries.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static const void *take(const record *r, const char **at, uint64_t size) {
  const char *taken = *at;
  if (size > (uint64_t)(r->end - taken) ||
      round_up(size, RECORD_ALIGNMENT) > (uint64_t)(r->end - taken))
    return NULL;
  *at += round_up(size, RECORD_ALIGNMENT);
  return taken;
}

bool record_next(arena *memory, const record *r, const char **at, entry *out) {
  const record_heading *heading = take(r, at, sizeof *heading);
  if (!heading) return false;
  out->kind = (record_kind)heading->kind_or_size;
  out->id = heading->id;
  if (!out->parts.at) APPEND(memory, out->parts, ((record_part){heading, 0}));
  for (out->parts.count = 0; out->parts.count < heading->parts;) {
    const record_heading *own = take(r, at, sizeof *own);
    const void *bytes = own ? take(r, at, own->kind_or_size) : NULL;
    if (!bytes) return false;
    APPEND(memory, out->parts, ((record_part){bytes, own->kind_or_size}));
  }
  return true;
}

double record_seconds(const record *r, size_t operation) {
  return r->time_blocks.at[operation / r->times_in_a_block][operation % r->times_in_a_block];
}

static bool map(const char *path, record *out) {
  struct stat facts;
  int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return false;
  void *bytes = fstat(descriptor, &facts)
                    ? MAP_FAILED
                    : mmap(NULL, (size_t)facts.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  close(descriptor);
  if (bytes == MAP_FAILED) return true;
  out->begin = bytes;
  out->end = out->begin + facts.st_size;
  return true;
}

const char *record_read(arena *memory, const char *path, record *out) {
  if (!map(path, out))
    return "it made no CUDA call through cu2mgpu. Build it with this cu2mgpu: see cu2mgpu --help";
  entry e = {0};
  for (const char *at = out->begin; record_next(memory, out, &at, &e);) {
    const record_part *parts = e.parts.at;
    if (e.kind == RECORDED_START &&
        (e.id != RECORD_VERSION || parts[0].size != sizeof out->machine))
      return "it was linked by another version of cu2mgpu";
    if (e.kind == RECORDED_START) {
      out->machine = *(const machine *)parts[0].bytes;
      out->is_interpreted = *(const bool *)parts[1].bytes;
    } else if (e.kind == RECORDED_OFF) {
      out->why_off = parts[0].bytes;
    } else if (e.kind == RECORDED_TIMES) {
      APPEND(memory, out->time_blocks, parts[0].bytes);
      out->times_in_a_block = parts[0].size / sizeof(double);
    } else if (e.kind == RECORDED_END) {
      out->seconds = *(const double *)parts[0].bytes;
      return NULL;
    }
  }
  return "its record has no end. It must return from main or call exit";
}
