# libmgpu.a: the runtime as one object in which only the wrappers and mgpu_* are global, so that
# its other names cannot clash with a program's; and small members that a link takes only if it
# refers to them.

RUNTIME_FOLDERS := $(patsubst %/,%,$(wildcard runtime/*/))
MEMBERS := $(BUILD)/obj/runtime/api/members
RUNTIME_OBJECTS := $(filter-out $(call objects_in,runtime/*/members), \
  $(call objects_in,$(RUNTIME_FOLDERS)))
HIDE_NAMES := objcopy --wildcard -G '__wrap_*' -G 'mgpu_*' -G 'cudaThread*'
RUNTIME_LIBS := -lzstd -llz4 -lstdc++ -lpthread -ldl -lm

TURNS_OFF := $(shell sed -En 's/^FUNCTION.(\w+), TURNS_OFF, NONE.*/\1/p; \
  s/^FUNCTION.(\w+), TURNS_OFF, PTSZ.*/\1 \1_ptsz/p' runtime/api/functions.def)

include runtime/libraries/rules.mk

MEMBER_OBJECTS := $(MEMBERS)/dlopen.c.o $(MEMBERS)/start.c.o \
  $(TURNS_OFF:%=$(MEMBERS)/%.o) $(LIBRARY_MEMBERS)

all: $(BUILD)/lib/libmgpu.a

$(RUNTIME_OBJECTS): | $(call generated_in,$(RUNTIME_FOLDERS))

$(BUILD)/obj/mgpu.o: $(RUNTIME_OBJECTS)
	$(LD) -r $^ -o $@
	$(HIDE_NAMES) $@

$(TURNS_OFF:%=$(MEMBERS)/%.o): $(MEMBERS)/%.o: runtime/api/members/turns_off.c
	@mkdir -p $(@D)
	@$(COMPILE) $(WARNINGS) -DNAME=$* -c $< -o $@

$(BUILD)/lib/libmgpu.a: $(BUILD)/obj/mgpu.o $(MEMBER_OBJECTS)
	@mkdir -p $(@D)
	@rm -f $@ && $(AR) rcs $@ $^

# The same objects with their names intact, for the tests and the command.
$(BUILD)/obj/runtime.a: $(RUNTIME_OBJECTS)
	rm -f $@ && $(AR) qcs $@ $^
