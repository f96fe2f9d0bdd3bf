// Builds variables: their sizes and their initial bytes.
#include "runtime/ptx/reader.h"

static uint32_t scalar_bytes(ptx_reader *reader) {
  uint32_t bytes = ptx_type_bytes(reader->attributes.type);
  if (!bytes) reader_fail(reader, "a variable has no type that is known");
  return bytes;
}

uint64_t variable_dimension(ptx_reader *reader, uint64_t elements, uint64_t length) {
  if (length && elements > PTX_MAX_VARIABLE_BYTES / length)
    reader_fail(reader, "an array is larger than 1 TiB");
  return elements * length;
}

static void append_bytes(ptx_reader *reader, uint64_t bits) {
  uint32_t bytes = scalar_bytes(reader);
  if (bytes > sizeof bits) reader_fail(reader, "a 128-bit initialiser");
  for (uint32_t i = 0; i < bytes; i++)
    APPEND(reader, &reader->scratch, reader->initial, (uint8_t)(bits >> 8 * i));
}

void variable_initial_value(ptx_reader *reader, ptx_operand value) {
  uint64_t bits;
  if (!ptx_constant_bits(&value, reader->attributes.type, &bits))
    reader_fail(reader, "an initial value is not of its variable's type");
  append_bytes(reader, bits);
}

void variable_initial_bytes(ptx_reader *reader, ptx_span numbers) {
  for (const char *at = numbers.begin; at < numbers.end; at += sizeof ", " - 1) {
    ptx_operand number = {.kind = PTX_INTEGER};
    while (*at != ',') number.value = 10 * number.value + (*at++ - '0');
    variable_initial_value(reader, number);
  }
}

void variable_initial_address(ptx_reader *reader, ptx_span name, uint64_t addend, uint64_t mask) {
  ptx_relocation relocation = {.offset = reader->initial.count,
                               .bytes = (uint8_t)scalar_bytes(reader),
                               .addend = (int64_t)addend};
  if (mask) {
    relocation.first_byte = (uint8_t)(__builtin_ctzll(mask) / 8);
    relocation.bytes = 1;
    if (mask >> 8 * relocation.first_byte != 0xff) reader_fail(reader, "a mask is not one byte");
  }
  APPEND(reader, &reader->scratch, reader->relocations, ((ptx_named_relocation){name, relocation}));
  append_bytes(reader, 0);
}

static void take_initialiser(ptx_reader *reader, ptx_variable *variable) {
  ptx_program *program = reader->program;
  variable->initial = reader_keep(reader, reader->initial.items, reader->initial.count);
  variable->initial_size = reader->initial.count;
  size_t count = reader->relocations.count;
  ptx_relocation *relocations =
      reader_allocate(reader, &program->arena, count * sizeof *relocations);
  for (size_t i = 0; i < count; i++) {
    relocations[i] = reader->relocations.items[i].relocation;
    ptx_reference reference = {&relocations[i], reader->module, reader->relocations.items[i].name};
    APPEND(reader, &program->arena, program->references, reference);
  }
  variable->relocations = relocations;
  variable->relocation_count = count;
  reader->initial.count = reader->relocations.count = 0;
}

ptx_variable variable_make(ptx_reader *reader, ptx_span name, uint64_t elements, ptx_span text) {
  const ptx_attributes *attributes = &reader->attributes;
  uint64_t element = (uint64_t)scalar_bytes(reader) * (attributes->vector ? attributes->vector : 1);
  ptx_variable variable = {
      .name = reader_keep_text(reader, name),
      .space = attributes->space,
      .size = elements ? variable_dimension(reader, elements, element) : reader->initial.count,
      .alignment = attributes->alignment > element ? attributes->alignment : element,
      .managed = attributes->managed,
      .dynamic = !elements && attributes->space == PTX_SHARED,
      .text = text,
  };
  if (variable.alignment > PTX_MAX_ALIGNMENT || (variable.alignment & (variable.alignment - 1)))
    reader_fail(reader, "%.60s has an impossible alignment", variable.name);
  if (reader->initial.count > variable.size)
    reader_fail(reader, "%.60s has too many initial values", variable.name);
  take_initialiser(reader, &variable);
  return variable;
}
