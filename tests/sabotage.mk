# The runtime with tests/sabotage/sabotage.c between its planner and its devices.

test-programs: $(BUILD)/tests/sabotaged.o

$(BUILD)/tests/sabotaged.o: $(RUNTIME_OBJECTS) $(call objects_in,tests/sabotage)
	@mkdir -p $(@D)
	@$(LD) -r --wrap=devices_open --wrap=layout_parts --wrap=evidence_judge \
	  --wrap=layout_bands --wrap=homes_follow --wrap=plan_is_worth_observing \
	  --wrap=weigh --wrap=width_judge $^ -o $@
	$(HIDE_NAMES) $@
