// The functions that the driver supplies to kernels: printf, assert, malloc and free. What a kernel
// prints is the program's own output.
#include "runtime/device/cpu/interpreter/machine/real.h"
#include <stdio.h>

// One thread's call.
typedef struct {
  warp *w;
  const step *s;
  uint32_t t;
  uint64_t arguments[5];
} request;

enum { MAX_TEXT_BYTES = 4096 }; // of a format or a string, beyond which it is cut

// The module's own variables need no permission: its string literals are among them.
static const uint8_t *locate(const request *r, uint64_t address, uint64_t bytes) {
  const interpreter_module *module = r->w->run->module;
  uint64_t offset = address - (uintptr_t)module->storage;
  if (offset < module->storage_bytes && module->storage_bytes - offset >= bytes)
    return module->storage + offset;
  return address_locate(r->w, r->s, r->t, PTX_GENERIC, address, bytes, false);
}

static const char *read_text(const request *r, uint64_t address, char text[MAX_TEXT_BYTES]) {
  if (!address) return "(null)";
  size_t length = 0;
  while (length + 1 < MAX_TEXT_BYTES && (text[length] = (char)*locate(r, address + length, 1)))
    length++;
  text[length] = '\0';
  return text;
}

typedef struct {
  const request *request;
  uint64_t next; // the address of the next value
  uint32_t count;
} value_list;

static uint64_t next_value(value_list *values, uint64_t bytes) {
  uint64_t value = 0, address = round_up(values->next, bytes);
  memcpy(&value, locate(values->request, address, bytes), bytes);
  values->next = address + bytes;
  values->count++;
  return value;
}

// A width or a precision, written out or given by a value. Returns what follows it.
static const char *read_number(const char *at, value_list *values, int *number) {
  enum { LARGEST = 1 << 16 };
  int64_t found = 0;
  if (*at == '*') {
    found = (int32_t)next_value(values, 4);
    at++;
  }
  for (; *at >= '0' && *at <= '9'; at++)
    if (found >= 0 && found < LARGEST) found = found * 10 + (*at - '0');
  *number = (int)(found > LARGEST ? LARGEST : found < -LARGEST ? -LARGEST : found);
  return at;
}

// Prints the conversion that begins at `percent`, and returns what follows it. The host's printf
// is only ever given a format that is put together here, from checked pieces.
static const char *print_conversion(const char *percent, value_list *values) {
  int flags = (int)strspn(percent + 1, "-+ #0"), width, precision = -1;
  const char *at = read_number(percent + 1 + flags, values, &width);
  if (*at == '.') at = read_number(at + 1, values, &precision);
  size_t sizes = strspn(at, "hlzjt"), shorts = strspn(at, "h");
  char kind = at[sizes], format[24], text[MAX_TEXT_BYTES];
  bool is_integer = kind && strchr("diouxX", kind), wide = sizes > shorts;
  const char *size = !is_integer ? "" : wide ? "ll" : shorts > 1 ? "hh" : shorts ? "h" : "";
  snprintf(format, sizeof format, "%%%.*s*.*%s%c", flags < 8 ? flags : 8, percent + 1, size, kind);
  if (is_integer && wide)
    printf(format, width, precision, (long long)next_value(values, 8));
  else if (is_integer || kind == 'c')
    printf(format, width, precision, (int)next_value(values, 4));
  else if (kind && strchr("aAeEfFgG", kind))
    printf(format, width, precision, double_of(next_value(values, 8)));
  else if (kind == 'p')
    printf(format, width, precision, (void *)next_value(values, 8));
  else if (kind == 's')
    printf(format, width, precision, read_text(values->request, next_value(values, 8), text));
  else
    printf("%.*s", kind == '%' ? 1 : (int)(at + sizes + (kind != 0) - percent), percent);
  return at + sizes + (kind != 0);
}

static uint64_t print(const request *r) {
  if (!r->arguments[0]) return (uint64_t)-1;
  char text[MAX_TEXT_BYTES];
  value_list values = {r, r->arguments[1], 0};
  for (const char *at = read_text(r, r->arguments[0], text); *at;) {
    size_t plain = strcspn(at, "%");
    fwrite(at, 1, plain, stdout);
    at = at[plain] ? print_conversion(at + plain, &values) : at + plain;
  }
  return values.count;
}

static uint64_t report_assertion(const request *r) {
  char condition[MAX_TEXT_BYTES], file[MAX_TEXT_BYTES], function[MAX_TEXT_BYTES];
  const uint32_t *place = r->w->block->place;
  row *thread = r->w->run->thread_places[r->w->index];
  fprintf(stderr, "%s:%u: %s: block: [%u,%u,%u], thread: [%u,%u,%u] Assertion `%s` failed.\n",
          read_text(r, r->arguments[1], file), (unsigned)r->arguments[2],
          read_text(r, r->arguments[3], function), place[0], place[1], place[2],
          (unsigned)thread[0][r->t], (unsigned)thread[1][r->t], (unsigned)thread[2][r->t],
          read_text(r, r->arguments[0], condition));
  return 0;
}

static uint64_t allocate(const request *r) {
  return device_heap_allocate(r->arguments[0]);
}

static uint64_t release(const request *r) {
  if (r->arguments[0] && !device_heap_release(r->arguments[0]))
    machine_fault(r->w, r->s, r->t, INTERPRETER_ILLEGAL_ADDRESS, "%#llx is not from malloc",
                  (unsigned long long)r->arguments[0]);
  return 0;
}

typedef uint64_t service(const request *r);

static service *service_named(const char *name) {
  return strcmp(name, "vprintf") == 0        ? print
         : strcmp(name, "__assertfail") == 0 ? report_assertion
         : strcmp(name, "malloc") == 0       ? allocate
         : strcmp(name, "free") == 0         ? release
                                             : NULL;
}

static uint8_t *variable_of(const request *r, const ptx_variable *variable) {
  const frame *caller = r->w->frame;
  return stack_of(r->w, r->t) + caller->stack_base + stack_offset(caller->routine, variable);
}

static void serve(request r, service *function) {
  const ptx_operand *results = &r.s->origin->operands[0], *arguments = &r.s->origin->operands[2];
  for (uint32_t i = 0; i < arguments->count && i < sizeof r.arguments / sizeof *r.arguments; i++) {
    const ptx_variable *variable = arguments->elements[i].variable;
    memcpy(&r.arguments[i], variable_of(&r, variable), lesser(variable->size, 8));
  }
  uint64_t result = function(&r);
  if (!results->count) return;
  const ptx_variable *variable = results->elements[0].variable;
  memcpy(variable_of(&r, variable), &result, lesser(variable->size, 8));
}

void service_call(warp *w, const step *s, const ptx_function *function) {
  uint32_t first = (uint32_t)__builtin_ctz(w->mask);
  service *found = service_named(function->name);
  if (!found)
    machine_fault(w, s, first, INTERPRETER_UNSUPPORTED, "CPU devices lack %.80s", function->name);
  EACH_THREAD (t, w->mask) serve((request){w, s, t, {0}}, found);
  if (found == report_assertion) machine_fault(w, s, first, INTERPRETER_ASSERT, "assertion failed");
}
