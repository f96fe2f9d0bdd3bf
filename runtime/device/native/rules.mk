# The text that begins each native kernel's C, as bytes.

NATIVE_PRELUDE := $(BUILD)/gen/runtime/device/native/compiler/prelude.inc

$(NATIVE_PRELUDE): runtime/device/native/compiler/prelude.txt runtime/device/native/compiler/context.h \
  $(addprefix runtime/device/cpu/interpreter/machine/,meaning_helpers.h meanings.def)
	@mkdir -p $(@D)
	awk -F'"' '/^#include "/ { while ((getline line < $$2) > 0) print line; next } 1' $< | \
	  grep -v '^#pragma once' | od -An -v -tu1 | sed 's/[0-9][0-9]*/&,/g' > $@

$(BUILD)/obj/runtime/device/native/compiler/write.c.o: $(NATIVE_PRELUDE)
