#include "runtime/ptx/fatbin.h"
#include "runtime/ptx/ir.h"
#include <lz4.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

// The layout of the toolkit's fatbinary_section.h.
typedef struct {
  uint32_t magic, version;
  const void *container;
  const void *const *prelinked; // with LINKED: the objects' containers, then NULL
} wrapper_header;

typedef struct {
  uint32_t magic;
  uint16_t version, header_bytes;
  uint64_t bytes;
} container_header;

typedef struct {
  uint16_t kind, version;
  uint32_t header_bytes;
  uint64_t payload_bytes;
  uint32_t compressed_bytes, options_offset;
  uint32_t code_version, architecture;
  uint32_t name_offset, name_bytes;
  uint64_t flags, obfuscation_key, plain_bytes;
} entry_header;

typedef struct {
  entry_header header;
  const char *begin;
} entry;

#define WRAPPER_MAGIC 0x466243b1u
#define CONTAINER_MAGIC 0xba55ed50u
enum { WHOLE = 1, LINKED = 2 };
enum { KIND_PTX = 1, KIND_CUBIN = 2 };
enum {
  FLAGS_DESCRIPTIVE = 0xff, // address width, debug information, producer and host
  FLAG_LZ4 = 0x2000,
  FLAG_ZSTD = 0x8000,
  FLAG_SUFFIX_A = 0x100000,
  FLAG_SUFFIX_F = 0x200000,
  FLAGS_KNOWN = FLAGS_DESCRIPTIVE | FLAG_LZ4 | FLAG_ZSTD | FLAG_SUFFIX_A | FLAG_SUFFIX_F,
};
enum { SUFFIXES = 3 }; // none, a, f

// What a container has for one architecture.
typedef struct {
  uint32_t architecture;
  entry ptx[SUFFIXES];
  bool has_code[SUFFIXES];
  bool repeated;
} candidates;

size_t fatbin_module_count(const void *wrapper, ptx_error *error) {
  const wrapper_header *header = wrapper;
  size_t count = 0;
  if (header && header->magic == WRAPPER_MAGIC && header->version == WHOLE) return 1;
  if (header && header->magic == WRAPPER_MAGIC && header->version == LINKED && header->prelinked)
    while (header->prelinked[count]) count++;
  if (!count) ptx_refuse(error, "the fat binary's wrapper is of an unknown form");
  return count;
}

void *fatbin_wrap(const void *const *containers) {
  wrapper_header *header = malloc(sizeof *header);
  if (header)
    *header = (wrapper_header){.magic = WRAPPER_MAGIC, .version = LINKED, .prelinked = containers};
  return header;
}

const void *fatbin_module(const void *wrapper, size_t index) {
  const wrapper_header *header = wrapper;
  return header->version == WHOLE ? header->container : header->prelinked[index];
}

size_t fatbin_container_bytes(const void *container) {
  container_header header;
  memcpy(&header, container, sizeof header);
  return sizeof header + header.bytes;
}

static bool read_entry(const char *at, uint64_t room, entry *out) {
  if (room < sizeof out->header) return false;
  memcpy(&out->header, at, sizeof out->header);
  out->begin = at;
  const entry_header *header = &out->header;
  return header->header_bytes >= sizeof *header && header->header_bytes <= room &&
         header->payload_bytes <= room - header->header_bytes;
}

static void consider(candidates *found, const entry *next, bool newest) {
  const entry_header *header = &next->header;
  if (newest && header->kind == KIND_PTX && header->architecture > found->architecture)
    *found = (candidates){.architecture = header->architecture};
  if (header->architecture != found->architecture) return;
  int suffix = header->flags & FLAG_SUFFIX_A ? 1 : header->flags & FLAG_SUFFIX_F ? 2 : 0;
  if (header->kind == KIND_PTX || header->kind == KIND_CUBIN) found->has_code[suffix] = true;
  if (header->kind != KIND_PTX) return;
  if (found->ptx[suffix].begin) found->repeated = true;
  found->ptx[suffix] = *next;
}

static bool survey(const void *container, int architecture, candidates *found, ptx_error *error) {
  container_header header = {0};
  if (container) memcpy(&header, container, sizeof header);
  if (header.magic != CONTAINER_MAGIC || header.version != 1 ||
      header.header_bytes != sizeof header)
    return ptx_refuse(error, "the fat binary is of an unknown form");
  *found = (candidates){.architecture = (uint32_t)architecture};
  const char *entries = (const char *)container + sizeof header;
  for (uint64_t at = 0; at < header.bytes;) {
    entry next;
    if (!read_entry(entries + at, header.bytes - at, &next))
      return ptx_refuse(error, "an entry of the fat binary is damaged");
    consider(found, &next, architecture == PTX_ANY_ARCHITECTURE);
    at += next.header.header_bytes + next.header.payload_bytes;
  }
  return true;
}

bool fatbin_any_has_ptx(const char *bytes, size_t count) {
  const char *end = bytes + count;
  const uint32_t magic = CONTAINER_MAGIC;
  for (const char *at = bytes; (at = memmem(at, end - at, &magic, sizeof magic)); at++) {
    candidates found;
    container_header header;
    if ((size_t)(end - at) < sizeof header) break;
    memcpy(&header, at, sizeof header);
    if (header.bytes <= end - at - sizeof header &&
        survey(at, PTX_ANY_ARCHITECTURE, &found, &(ptx_error){0}) &&
        (found.ptx[0].begin || found.ptx[1].begin || found.ptx[2].begin))
      return true;
  }
  return false;
}

static bool mentions(ptx_span options, const char *word) {
  return memmem(options.begin, ptx_span_length(options), word, strlen(word)) != NULL;
}

// The header holds the options that ptxas is given, behind an offset and a length.
static bool options_allow_contraction(const entry *from) {
  uint32_t place[2], bytes = from->header.header_bytes, offset = from->header.options_offset;
  if (!offset || offset > bytes - sizeof place) return true;
  memcpy(place, from->begin + offset, sizeof place);
  if (place[0] > bytes || place[1] > bytes - place[0]) return true;
  ptx_span options = {from->begin + place[0], from->begin + place[0] + place[1]};
  return !mentions(options, "fmad false") && !mentions(options, "fmad=false") &&
         !mentions(options, "-O0") && !mentions(options, "-O 0");
}

static bool decompress(const entry *from, char *text, size_t bytes) {
  const entry_header *header = &from->header;
  const char *payload = from->begin + header->header_bytes;
  if (!(header->flags & (FLAG_LZ4 | FLAG_ZSTD))) {
    memcpy(text, payload, bytes);
    return true;
  }
  if (header->compressed_bytes > header->payload_bytes || header->compressed_bytes > INT32_MAX)
    return false;
  if (header->flags & FLAG_ZSTD)
    return ZSTD_decompress(text, bytes, payload, header->compressed_bytes) == bytes;
  return LZ4_decompress_safe(payload, text, (int)header->compressed_bytes, (int)bytes) ==
         (int)bytes;
}

static bool unpack(const entry *from, fatbin_ptx *out, ptx_error *error) {
  const entry_header *header = &from->header;
  if (header->version != 0x101 || header->flags & ~(uint64_t)FLAGS_KNOWN || header->obfuscation_key)
    return ptx_refuse(error, "the PTX is stored in an unknown form (flags %#llx)",
                      (unsigned long long)header->flags);
  uint64_t bytes =
      header->flags & (FLAG_LZ4 | FLAG_ZSTD) ? header->plain_bytes : header->payload_bytes;
  if (bytes > PTX_MAX_TEXT_BYTES) return ptx_refuse(error, "the PTX is larger than 512 MiB");
  char *text = malloc(bytes + 1);
  if (!text) return ptx_refuse(error, "out of memory");
  if (!decompress(from, text, bytes)) {
    free(text);
    return ptx_refuse(error, "the PTX does not decompress");
  }
  text[bytes] = '\0';
  *out = (fatbin_ptx){text, strlen(text), options_allow_contraction(from)};
  return true;
}

static const char *after_target(const char *text) {
  const char *target = strstr(text, "\n.target");
  return target ? strchrnul(target + 1, '\n') : text;
}

// Which of sm_90 and sm_90a runs is the driver's choice. That is harmless only if they agree.
static bool check_twin(const entry *twin, const fatbin_ptx *chosen, int architecture,
                       ptx_error *error) {
  fatbin_ptx other = {0};
  if (twin->begin && !unpack(twin, &other, error)) return false;
  bool same = other.text && strcmp(after_target(other.text), after_target(chosen->text)) == 0;
  free(other.text);
  return same || ptx_refuse(error,
                            "sm_%d has several forms, and the PTX of the one that runs "
                            "cannot be told",
                            architecture);
}

bool fatbin_extract(const void *container, int architecture, fatbin_ptx *out, ptx_error *error) {
  candidates found = {0};
  if (!survey(container, architecture, &found, error)) return false;
  int chosen = 0;
  while (chosen < SUFFIXES && !found.ptx[chosen].begin) chosen++;
  if (chosen == SUFFIXES && architecture == PTX_ANY_ARCHITECTURE)
    return ptx_refuse(error, "the program holds no PTX");
  if (chosen == SUFFIXES)
    return ptx_refuse(error, "the program holds no PTX for compute_%d", architecture);
  if (found.repeated) return ptx_refuse(error, "the program holds two PTX for one architecture");
  if (!unpack(&found.ptx[chosen], out, error)) return false;
  for (int suffix = 0; suffix < SUFFIXES && architecture != PTX_ANY_ARCHITECTURE; suffix++)
    if (suffix != chosen && found.has_code[suffix] &&
        !check_twin(&found.ptx[suffix], out, architecture, error)) {
      free(out->text);
      return false;
    }
  return true;
}

// Machine code serves later GPUs of its family, and PTX all later ones, unless it has a suffix.
static bool serves(const entry_header *code, uint32_t gpu) {
  if (code->flags & FLAG_SUFFIX_A) return code->architecture == gpu;
  return code->architecture <= gpu && (code->architecture / 10 == gpu / 10 ||
                                       (code->kind == KIND_PTX && !(code->flags & FLAG_SUFFIX_F)));
}

int fatbin_runs_on(const void *wrapper, int architecture) {
  const char *container = ((const wrapper_header *)wrapper)->container;
  uint32_t newest[KIND_CUBIN + 1] = {0};
  container_header header;
  entry next;
  memcpy(&header, container, sizeof header);
  for (uint64_t at = 0; header.magic == CONTAINER_MAGIC && at < header.bytes &&
                        read_entry(container + sizeof header + at, header.bytes - at, &next);
       at += next.header.header_bytes + next.header.payload_bytes)
    if (next.header.kind <= KIND_CUBIN && serves(&next.header, (uint32_t)architecture) &&
        next.header.architecture > newest[next.header.kind])
      newest[next.header.kind] = next.header.architecture;
  return (int)(newest[KIND_CUBIN] ? newest[KIND_CUBIN] : newest[KIND_PTX]);
}
