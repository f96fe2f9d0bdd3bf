# Builds the cu2mgpu command and its runtime into $(BUILD), laid out as they are installed.
# Each folder that needs rules of its own has a rules.mk.

VERSION := 0.1.0
BUILD ?= build
NVCC ?= nvcc
CUDA_HOME := $(patsubst %/bin/nvcc,%,$(realpath $(shell command -v $(NVCC))))
CUDA_INCLUDE := $(patsubst %/cuda_runtime_api.h,%,$(firstword $(wildcard \
  $(CUDA_HOME)/include/cuda_runtime_api.h $(CUDA_HOME)/targets/*/include/cuda_runtime_api.h)))

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Werror
PROJECT_FLAGS := -std=c11 -D_GNU_SOURCE -DCU2MGPU_VERSION='"$(VERSION)"' -I. -I$(BUILD)/gen \
  $(addprefix -isystem ,$(filter-out /usr/include,$(CUDA_INCLUDE)))
COMPILE = $(CC) $(PROJECT_FLAGS) $(CPPFLAGS) $(CFLAGS) -fPIC -fvisibility=hidden -MMD -MP

sources_in = $(sort $(foreach kind,$(2),$(shell find $(1) -name '*.$(kind)')))
objects_in = $(patsubst %,$(BUILD)/obj/%.o,$(call sources_in,$(1),c l y))
# dir/name.l gives dir/name.lex.c and .h, and dir/name.y gives dir/name.tab.c and .h.
generated_in = $(patsubst %.l,$(BUILD)/gen/%.lex.c,$(call sources_in,$(1),l)) \
  $(patsubst %.y,$(BUILD)/gen/%.tab.c,$(call sources_in,$(1),y))

DEPENDENCIES = CC='$(CC)' CPPFLAGS='$(CPPFLAGS)' NVCC='$(NVCC)' sh scripts/dependencies
CHECKED := $(BUILD)/obj/dependencies-found

.PHONY: all clean dependencies lint
.SECONDARY:
.DELETE_ON_ERROR:
.SUFFIXES:

all:

include $(wildcard runtime/rules.mk runtime/memory/rules.mk runtime/device/native/rules.mk \
  driver/rules.mk samples/rules.mk tests/rules.mk)

dependencies:
	@INSTALL_MISSING=1 $(DEPENDENCIES) require flex bison zstd lz4 python3 pytest xdist

$(CHECKED):
	@$(DEPENDENCIES) require zstd lz4
	@mkdir -p $(@D) && touch $@

$(BUILD)/gen/%.lex.c: %.l
	@$(DEPENDENCIES) require flex
	@mkdir -p $(@D)
	flex --header-file=$(@:.c=.h) -o $@ $<

$(BUILD)/gen/%.tab.c: %.y
	@$(DEPENDENCIES) require bison
	@mkdir -p $(@D)
	bison -Wall -Werror -d -o $@ $<

$(BUILD)/obj/%.c.o: %.c | $(CHECKED)
	@mkdir -p $(@D)
	$(COMPILE) $(WARNINGS) -c $< -o $@

$(BUILD)/obj/%.l.o: $(BUILD)/gen/%.lex.c
	@mkdir -p $(@D)
	$(COMPILE) -c $< -o $@

$(BUILD)/obj/%.y.o: $(BUILD)/gen/%.tab.c
	@mkdir -p $(@D)
	$(COMPILE) -c $< -o $@

lint: test-programs
	sh scripts/lint $(PROJECT_FLAGS)

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
