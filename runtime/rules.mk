# libmgpu.a: the runtime as one object in which only the wrappers and mgpu_* are global, so that
# its other names cannot clash with a program's; and small members that a link takes only if it
# refers to them. A shared library takes only members, from libmgpu_client.a, and finds that object
# in libmgpu-VERSION.so, so that a process has one.

RUNTIME_FOLDERS := $(patsubst %/,%,$(wildcard runtime/*/))
MEMBERS := $(BUILD)/obj/runtime/api/members
RUNTIME_OBJECTS := $(filter-out $(call objects_in,runtime/*/members), \
  $(call objects_in,$(RUNTIME_FOLDERS)))
HIDE_NAMES := objcopy --wildcard -G '__wrap_*' -G 'mgpu_*' -G 'cudaThread*'
RUNTIME_LIBS := -lzstd -llz4 -lstdc++ -lpthread -ldl -lm

TURNS_OFF := $(shell sed -En 's/^FUNCTION.(\w+), TURNS_OFF, NONE.*/\1/p; \
  s/^FUNCTION.(\w+), TURNS_OFF, PTSZ.*/\1 \1_ptsz/p' runtime/api/functions.def)

include runtime/libraries/rules.mk

MEMBER_OBJECTS := $(MEMBERS)/libc.c.o $(MEMBERS)/start.c.o $(MEMBERS)/contexts.c.o \
  $(TURNS_OFF:%=$(MEMBERS)/%.o) $(LIBRARY_MEMBERS)

SHARED_RUNTIME := lib/cu2mgpu/libmgpu-$(VERSION).so
RUNTIME_FILES := lib/libmgpu.a lib/cu2mgpu/libmgpu_client.a $(SHARED_RUNTIME)

all: $(addprefix $(BUILD)/,$(RUNTIME_FILES))

$(RUNTIME_OBJECTS): | $(call generated_in,$(RUNTIME_FOLDERS))

$(BUILD)/obj/mgpu.o: $(RUNTIME_OBJECTS)
	$(LD) -r $^ -o $@
	$(HIDE_NAMES) $@

$(TURNS_OFF:%=$(MEMBERS)/%.o): $(MEMBERS)/%.o: runtime/api/members/turns_off.c
	@mkdir -p $(@D)
	@$(COMPILE) $(WARNINGS) -DNAME=$* -c $< -o $@

$(BUILD)/lib/libmgpu.a: $(BUILD)/obj/mgpu.o $(MEMBER_OBJECTS)
$(BUILD)/lib/cu2mgpu/libmgpu_client.a: $(MEMBERS)/client.c.o $(MEMBER_OBJECTS)
$(BUILD)/lib/libmgpu.a $(BUILD)/lib/cu2mgpu/libmgpu_client.a:
	@mkdir -p $(@D)
	@rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/$(SHARED_RUNTIME): $(BUILD)/obj/mgpu.o $(MEMBERS)/libc.c.o $(BUILD)/gen/driver/wrap.ld
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,$(@F) $(filter %.o,$^) -Wl,@$(filter %.ld,$^) \
	  $(addprefix -L,$(wildcard $(CUDA_HOME)/lib64 $(CUDA_HOME)/targets/*/lib)) -lcudart_static \
	  -lrt $(RUNTIME_LIBS) -o $@

# The same objects with their names intact, for the tests and the command.
$(BUILD)/obj/runtime.a: $(RUNTIME_OBJECTS)
	rm -f $@ && $(AR) qcs $@ $^
