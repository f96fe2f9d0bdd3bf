# The runtime with its bookkeeping compiled to count its own steps: see tests/counted/steps.c.

COUNTED := $(filter-out runtime/api/members/%, \
  $(call sources_in,$(addprefix runtime/,api execute policy plan memory order regions base),c))
COUNTED_OBJECTS := $(COUNTED:%=$(BUILD)/obj/counted/%.o)

test-programs: $(BUILD)/tests/counted.o

$(COUNTED_OBJECTS): $(BUILD)/obj/counted/%.o: % $(BUILD)/obj/%.o
	@mkdir -p $(@D)
	$(COMPILE) -O0 -g0 -fsanitize-coverage=trace-pc -c $< -o $@

$(BUILD)/tests/counted.o: $(COUNTED_OBJECTS) $(BUILD)/obj/tests/counted/steps.c.o \
  $(filter-out $(COUNTED:%=$(BUILD)/obj/%.o),$(RUNTIME_OBJECTS))
	@mkdir -p $(@D)
	@$(LD) -r $^ -o $@
	$(HIDE_NAMES) $@
