# libmgpu.a: the runtime as one object in which only the wrappers and mgpu_* are global, so that
# its other names cannot clash with a program's.

RUNTIME_FOLDERS := $(patsubst %/,%,$(wildcard runtime/*/))
RUNTIME_OBJECTS := $(call objects_in,$(RUNTIME_FOLDERS))
RUNTIME_LIBS := -lzstd -llz4 -lstdc++ -lpthread -ldl -lm

all: $(BUILD)/lib/libmgpu.a

$(RUNTIME_OBJECTS): | $(call generated_in,$(RUNTIME_FOLDERS))

$(BUILD)/obj/mgpu.o: $(RUNTIME_OBJECTS)
	$(LD) -r $^ -o $@
	objcopy --wildcard --keep-global-symbol='__wrap_*' --keep-global-symbol='mgpu_*' $@

$(BUILD)/lib/libmgpu.a: $(BUILD)/obj/mgpu.o
	@mkdir -p $(@D)
	rm -f $@ && $(AR) rcs $@ $^

# The same objects with their names intact, for the tests and the command.
$(BUILD)/obj/runtime.a: $(RUNTIME_OBJECTS)
	rm -f $@ && $(AR) qcs $@ $^
