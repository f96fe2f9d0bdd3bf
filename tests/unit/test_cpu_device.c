// CPU devices are strict: each mistake that the runtime could make above them is an error.
#include "runtime/base/settings.h"
#include "runtime/device/cpu/cpu.h"
#include "runtime/device/device.h"
#include "tests/unit/check.h"
#include "tests/unit/ptx_support.h"

enum { DEVICES = 2, WORDS = 4, RESULT_OFFSET = 512 };

// Both kernels read word 1 of their source, and store it.
#define KERNEL(name, read)                                                                         \
  ".entry " name "(.param .u64 source, .param .u64 result) { .reg .b64 from, to; .reg .b32 r<4>;"  \
  "ld.param.u64 from, [source]; ld.param.u64 to, [result];" read "st.global.u32 [to], r0; }"

static const char module_text[] = PTX_PREAMBLE KERNEL("load", "ld.global.u32 r0, [from+4];")
    KERNEL("sample", "tex.1d.v4.u32.s32 {r0, r1, r2, r3}, [from, {1}];");

static const struct cudaChannelFormatDesc word_format = {32, 0, 0, 0,
                                                         cudaChannelFormatKindUnsigned};

static const device_backend *cpu;
static struct {
  device_queue *queue;
  device_event *event;
  device_module *module;
  uint64_t window; // begins with the words 10, 11, 12 and 13
} on[DEVICES];

static uint32_t *words_of(int device) {
  return (uint32_t *)on[device].window;
}

static uint32_t result(void) {
  return words_of(0)[RESULT_OFFSET / sizeof(uint32_t)];
}

static void open_devices(void) {
  CHECK_EQUAL(cpu_open(DEVICES, NULL), cudaSuccess);
  cpu = backend;
  for (int d = 0; d < DEVICES; d++) {
    CHECK(!cpu->queue_new(d, 0, &on[d].queue) && !cpu->event_new(d, false, &on[d].event));
    CHECK(!cpu->load(d, &(device_code){.text = module_text}, &on[d].module));
    CHECK(!cpu->reserve(d, 2 * (uint64_t)DEVICE_GRANULE, &on[d].window));
    CHECK(!cpu->map(d, on[d].window, DEVICE_GRANULE));
    for (uint32_t i = 0; i < WORDS; i++) words_of(d)[i] = 10 + i;
  }
}

static void close_devices(void) {
  for (int d = 0; d < DEVICES; d++) {
    cpu->queue_free(on[d].queue);
    cpu->event_free(on[d].event);
    cpu->unload(on[d].module);
    cpu->unreserve(d, on[d].window, 2 * (uint64_t)DEVICE_GRANULE);
  }
}

// Waits for device 0, and forgets its fault.
static cudaError_t finish(void) {
  CHECK_EQUAL(cpu->record(on[0].queue, on[0].event), cudaSuccess);
  cudaError_t status = cpu->finish(on[0].event);
  cpu->close();
  return status;
}

// On device 0, where only the first `current` words of the source may be read.
static cudaError_t run(const char *kernel, uint64_t source, uint64_t current) {
  uint64_t arguments[] = {source, on[0].window + RESULT_OFFSET};
  access_bounds permit = {.address = on[0].window, .size = DEVICE_GRANULE};
  CHECK(bytemap_set(&permit.readable, (byte_range){0, current * sizeof(uint32_t)}, 1));
  CHECK(bytemap_set(&permit.writable, (byte_range){RESULT_OFFSET, RESULT_OFFSET + 4}, 1));
  device_launch launch = {.arguments = (const uint8_t *)arguments,
                          .argument_bytes = sizeof arguments,
                          .grid = {1, 1, 1},
                          .block = {1, 1, 1},
                          .bounds = &permit,
                          .bounds_count = 1};
  CHECK_EQUAL(cpu->function(on[0].module, kernel, NULL, &launch.function), cudaSuccess);
  CHECK_EQUAL(cpu->launch(on[0].queue, &launch), cudaSuccess);
  bytemap_free(&permit.readable);
  bytemap_free(&permit.writable);
  return finish();
}

static uint64_t texture_of(int device, struct cudaResourceDesc resource) {
  uint64_t handle = 0;
  struct cudaTextureDesc sampling = {0};
  CHECK(!cpu->textures->texture_new(device, &resource, &sampling, NULL, &handle));
  return handle;
}

static uint64_t texture_over_words(int device, int owner) {
  return texture_of(device, (struct cudaResourceDesc){
                                .resType = cudaResourceTypeLinear,
                                .res.linear = {words_of(owner), word_format, sizeof(int[WORDS])}});
}

TEST(a_kernel_reads_only_what_it_is_permitted) {
  open_devices();
  CHECK_EQUAL(run("load", on[0].window, 2), cudaSuccess);
  CHECK_EQUAL(result(), 11);
  CHECK_EQUAL(run("load", on[0].window, 1), cudaErrorIllegalAddress);
  CHECK_EQUAL(run("load", on[1].window, WORDS), cudaErrorIllegalAddress);
  close_devices();
}

TEST(a_texture_reads_only_what_the_kernel_is_permitted) {
  open_devices();
  uint64_t texture = texture_over_words(0, 0);
  CHECK_EQUAL(run("sample", texture, 2), cudaSuccess);
  CHECK_EQUAL(result(), 11);
  CHECK_EQUAL(run("sample", texture, 1), cudaErrorIllegalAddress);
  CHECK_EQUAL(run("sample", texture_over_words(0, 1), WORDS), cudaErrorIllegalAddress);
  CHECK_EQUAL(run("sample", texture_over_words(1, 0), WORDS), cudaErrorIllegalAddress);
  close_devices();
}

TEST(an_array_is_sampled_only_while_it_is_current) {
  open_devices();
  device_array *array;
  CHECK(!cpu->textures->array_new(0, &(device_array_shape){word_format, {WORDS, 0, 0}, 0}, &array));
  uint64_t texture =
      texture_of(0, (struct cudaResourceDesc){.resType = cudaResourceTypeArray,
                                              .res.array.array = (cudaArray_t)array});
  CHECK_EQUAL(run("sample", texture, WORDS), cudaErrorIllegalAddress); // never loaded

  CHECK(!cpu->textures->array_load(on[0].queue, array, on[0].window));
  CHECK_EQUAL(run("sample", texture, WORDS), cudaSuccess);
  CHECK_EQUAL(result(), 11);
  CHECK_EQUAL(run("sample", texture, 1), cudaErrorIllegalAddress); // loaded from stale words

  words_of(0)[1] = 99;
  CHECK_EQUAL(run("sample", texture, WORDS), cudaErrorIllegalAddress); // not loaded again
  CHECK(!cpu->textures->array_load(on[0].queue, array, on[0].window));
  CHECK_EQUAL(run("sample", texture, WORDS), cudaSuccess);
  CHECK_EQUAL(result(), 99);

  cpu->textures->array_free(array);
  CHECK_EQUAL(run("sample", texture, WORDS), cudaErrorIllegalAddress);
  close_devices();
}

static cudaError_t copy_word(int queue, device_place to, device_place from) {
  return cpu->copy(on[queue].queue, &(device_copy){to, from, sizeof(uint32_t), 1, false});
}

TEST(what_belongs_to_another_device_is_refused) {
  open_devices();
  device_place first = {0, on[0].window + RESULT_OFFSET, 0}, second = {1, on[1].window, 0};
  settings.peer = false;
  CHECK_EQUAL(copy_word(0, first, second), cudaErrorUnknown);
  settings.peer = true;
  CHECK(!copy_word(0, first, second) && !finish() && result() == 10);
  CHECK_EQUAL(copy_word(1, first, first), cudaErrorUnknown);
  CHECK_EQUAL(copy_word(0, first, (device_place){0, on[1].window, 0}), cudaErrorUnknown);
  CHECK_EQUAL(copy_word(0, first, (device_place){0, on[0].window + DEVICE_GRANULE, 0}),
              cudaErrorUnknown);
  CHECK_EQUAL(cpu->fill(on[1].queue, (byte_rect){.offset = on[0].window, .width = 4, .rows = 1}, 0),
              cudaErrorUnknown);
  CHECK_EQUAL(cpu->record(on[1].queue, on[0].event), cudaErrorUnknown);
  device_launch launch = {0};
  CHECK_EQUAL(cpu->function(on[0].module, "load", NULL, &launch.function), cudaSuccess);
  CHECK_EQUAL(cpu->launch(on[1].queue, &launch), cudaErrorUnknown);
  close_devices();
}
