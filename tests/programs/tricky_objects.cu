// Objects that kernels build, and kernels without footprints.
#include "tricky.h"

struct Hit {
  int value;
  const struct Tint *tint;
};

struct Tint {
  __device__ virtual ~Tint() {}
  __device__ virtual void apply(int &value) const = 0;
};

struct Doubled : Tint {
  __device__ void apply(int &value) const override {
    value *= 2;
  }
};

struct Raised : Tint {
  int by;
  __device__ explicit Raised(int by) : by(by) {}
  __device__ void apply(int &value) const override {
    value += by;
  }
};

struct Shape {
  __device__ virtual ~Shape() {}
  __device__ virtual bool hit(int at, Hit &out) const = 0;
};

struct Comb : Shape {
  int pitch;
  Tint *tint;
  __device__ Comb(int pitch, Tint *tint) : pitch(pitch), tint(tint) {}
  __device__ ~Comb() override {
    delete tint;
  }
  __device__ bool hit(int at, Hit &out) const override {
    if (at % pitch) return false;
    out = {at / pitch, tint};
    return true;
  }
};

struct Group : Shape {
  Shape **members;
  int count;
  __device__ Group(Shape **members, int count) : members(members), count(count) {}
  __device__ bool hit(int at, Hit &out) const override {
    bool any = false;
    for (int i = 0; i < count; i++) any |= members[i]->hit(at, out);
    return any;
  }
};

constexpr int COMBS = 5;

__global__ void build(Shape **combs, Shape **world, int *seed) {
  for (int i = 0; i < COMBS; i++)
    combs[i] = new Comb(*seed + i, i % 2 ? static_cast<Tint *>(new Doubled) : new Raised(i));
  *world = new Group(combs, COMBS);
  ++*seed;
}

__global__ void tear_down(Shape **combs, Shape **world) {
  for (int i = 0; i < COMBS; i++) delete combs[i];
  delete *world;
}

__global__ void retune(Shape **combs, int pitch) {
  static_cast<Comb *>(combs[0])->pitch = pitch;
}

__global__ void draw(Shape *const *world, int *image) {
  Hit found = {-1, nullptr};
  if ((*world)->hit(INDEX, found)) found.tint->apply(found.value);
  image[INDEX] = found.value;
}

struct Scene {
  Array<Shape *> combs{COMBS}, world{1};
  Array<int> seed{1, [](int) { return 3; }}, image;
  int pitches[COMBS];

  void make() {
    build<<<1, 1>>>(combs, world, seed);
    for (int i = 0; i < COMBS; i++) pitches[i] = seed[0] + i;
    seed[0]++;
  }

  void look() {
    draw<<<BLOCKS, THREADS>>>(world, image);
    for (int at = 0; at < N; at++) {
      image[at] = -1;
      for (int i = 0; i < COMBS; i++)
        if (at % pitches[i] == 0) image[at] = i % 2 ? at / pitches[i] * 2 : at / pitches[i] + i;
    }
    image.verify();
  }
};

// split: draw
// moved: 20000
SCENE(nested_objects_are_built_again_on_each_device) {
  Scene scene;
  scene.make();
  scene.look();
  scene.look();
  scene.seed.verify();
}

// split: draw
SCENE(every_change_reaches_each_device) {
  Scene scene;
  for (int round = 0; round < 3; round++) {
    scene.make();
    scene.look();
    retune<<<1, 1>>>(scene.combs, scene.pitches[0] = 11 + round);
    scene.look();
    tear_down<<<1, 1>>>(scene.combs, scene.world);
  }
}

// split: draw
SCENE(a_builder_is_repeated_with_the_inputs_that_it_had) {
  Scene scene;
  scene.make();
  scene.seed[0] = 40;
  scene.seed.upload();
  scene.look();
  scene.make();
  scene.look();
}

// whole: draw
SCENE(the_host_swaps_two_objects) {
  Scene scene;
  scene.make();
  scene.look();
  scene.combs.wanted = scene.combs.download();
  std::swap(scene.combs[0], scene.combs[2]);
  scene.combs.upload();
  draw<<<BLOCKS, THREADS>>>(scene.world, scene.image);
  for (int at = 0; at < N; at++)
    for (int i : {2, 1, 0, 3, 4})
      if (at % (3 + i) == 0) scene.image[at] = i % 2 ? at / (3 + i) * 2 : at / (3 + i) + i;
  scene.image.verify();
}

__global__ void pick(Shape *const *world, const Tint **picked) {
  Hit found = {-1, nullptr};
  (*world)->hit(INDEX, found);
  picked[INDEX] = found.tint;
}

// whole: pick
SCENE(an_address_that_leaves_the_kernel_is_the_first_devices) {
  Scene scene;
  Array<const Tint *> picked;
  scene.make();
  pick<<<BLOCKS, THREADS>>>(scene.world, picked);
  std::vector<const Tint *> got = picked.download();
  for (int at = 0; at < N; at += 7) EXPECT(got[at] == got[0]);
}

__global__ void adopt(Shape **world, Shape *const *given) {
  *world = new Group(const_cast<Shape **>(given), 1);
}

// whole: draw
SCENE(a_builder_is_given_objects_by_the_host) {
  Scene scene;
  scene.make();
  Array<Shape *> given(1, [&](int) { return scene.world.download()[0]; });
  Array<Shape *> outer(1);
  adopt<<<1, 1>>>(outer, given);
  std::swap(scene.world.device, outer.device);
  scene.look();
}

__global__ void through_the_heap(int *out, int count) {
  int *scratch = new int[count];
  for (int i = 0; i < count; i++) scratch[i] = i;
  *out += scratch[count - 1 - *out / 100000];
  delete[] scratch;
}

// split: draw
SCENE(a_scene_outlives_a_kernel_with_scratch_on_the_heap) {
  Scene scene;
  Array<int> out(1);
  scene.make();
  for (int round = 0; round < 70; round++) through_the_heap<<<1, 1>>>(out, round + 2);
  scene.look();
}

// split: add_one
// moved: 7000
SCENE(a_kernel_with_the_heap_leaves_other_arrays_alone) {
  Array<int> field(N, noise), out(1);
  for (int round = 0; round < 5; round++) {
    scatter_over_devices(field);
    through_the_heap<<<1, 1>>>(out, round + 2);
    out[0] += round + 1;
  }
  field.verify();
  out.verify();
}

struct Link {
  Link *next;
  const int *values;
};

__global__ void push(Link **head, const int *values) {
  *head = new Link{*head, values};
}

__global__ void add_lasts(Link *const *head, int *sum) {
  for (const Link *at = *head; at; at = at->next) *sum += at->values[N - 1];
}

// split: add_one
// moved: 200000
SCENE(pointers_in_the_heap_lead_to_arrays) {
  Array<int> first(N, noise), second(N, noise), unrelated(16 * N, noise), sum(1);
  Array<Link *> head(1);
  push<<<1, 1>>>(head, first);
  push<<<1, 1>>>(head, second);
  for (int round = 0; round < 3; round++) {
    for (Array<int> *each : {&first, &second, &unrelated}) scatter_over_devices(*each);
    add_lasts<<<1, 1>>>(head, sum);
    sum[0] += first[N - 1] + second[N - 1];
  }
  sum.verify();
  unrelated.verify();
}

__global__ void push_listed(Link **head, const int **listed) {
  *head = new Link{*head, *listed};
  *listed = nullptr;
}

SCENE(a_pointer_moves_from_a_table_to_the_heap) {
  Array<int> values(N, noise), sum(1);
  Array<const int *> listed(1, [&](int) { return values.device; });
  Array<Link *> head(1);
  push_listed<<<1, 1>>>(head, listed);
  scatter_over_devices(values);
  add_lasts<<<1, 1>>>(head, sum);
  sum[0] = values[N - 1];
  sum.verify();
}

__global__ void copy_by_offset(const int *base, const long *offset, int *out) {
  int *scratch = static_cast<int *>(malloc(*out + 8));
  scratch[*out] = base[*offset];
  *out = scratch[out[1]];
  free(scratch);
}

SCENE(an_offset_in_memory_leads_to_another_array) {
  Array<int> base(1), values(N, noise), out(2);
  Array<long> offset(1, [&](int) { return values.device + N - 1 - base.device; });
  scatter_over_devices(values);
  copy_by_offset<<<1, 1>>>(base, offset, out);
  out[0] = values[N - 1];
  out.verify();
}

__global__ void copy_by_halves(const unsigned *low, const unsigned *high, int *out) {
  int *scratch = static_cast<int *>(malloc(*out + 8));
  scratch[*out] = *reinterpret_cast<int *>(uint64_t(*high) << 32 | *low);
  *out = scratch[out[1]];
  free(scratch);
}

SCENE(a_pointer_is_kept_in_two_halves) {
  Array<int> values(N, noise), out(2);
  uint64_t last = uint64_t(values.device + N - 1);
  Array<unsigned> low(1, [&](int) { return last; }), high(1, [&](int) { return last >> 32; });
  scatter_over_devices(values);
  copy_by_halves<<<1, 1>>>(low, high, out);
  out[0] = values[N - 1];
  out.verify();
}
