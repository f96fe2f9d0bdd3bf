# The runtime with the devices and the clock of tests/clockwork/clockwork.c.

test-programs: $(BUILD)/tests/clockwork.o

$(BUILD)/tests/clockwork.o: $(RUNTIME_OBJECTS) $(BUILD)/obj/tests/clockwork/clockwork.c.o
	@mkdir -p $(@D)
	@$(LD) -r --wrap=devices_open --wrap=launch_kernel $^ -o $@
	$(HIDE_NAMES) $@
