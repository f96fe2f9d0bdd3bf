# The cu2mgpu command, the files that it finds beside itself, `make install` and `make dist`.

PREFIX ?= /usr/local
TOOL := $(BUILD)/bin/cu2mgpu
TRANSLATOR_FOLDERS := lexer parser codegen
TRANSLATOR_OBJECTS := $(call objects_in,$(TRANSLATOR_FOLDERS))
DRIVER_OBJECTS := $(call objects_in,driver)

COPIED_FILES := include/mgpu.h \
  $(addprefix include/cu2mgpu/,cuda_runtime.h cuda_runtime_api.h removed_calls.h) \
  lib/cu2mgpu/exports share/cu2mgpu/cu2mgpu.mk
INSTALLED_FILES := bin/cu2mgpu $(COPIED_FILES) include/mgpu_calls.h \
  $(addprefix lib/cu2mgpu/,wrap.cc wrap.ld keep.cc keep.ld)

.PHONY: tool install uninstall dist
all: tool
tool: $(addprefix $(BUILD)/,$(INSTALLED_FILES))

$(TRANSLATOR_OBJECTS): | $(call generated_in,$(TRANSLATOR_FOLDERS))
$(BUILD)/obj/driver/flags.c.o: $(BUILD)/gen/driver/aliased.inc runtime/rules.mk
$(BUILD)/obj/driver/flags.c.o: PROJECT_FLAGS += -DRUNTIME_LIBS='"$(RUNTIME_LIBS)"'

$(TOOL): $(DRIVER_OBJECTS) $(TRANSLATOR_OBJECTS)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -lstdc++ -o $@

$(BUILD)/include/mgpu.h: runtime/mgpu.h
$(foreach file,$(filter-out include/mgpu.h,$(COPIED_FILES)), \
  $(eval $(BUILD)/$(file): driver/share/$(notdir $(file))))
$(addprefix $(BUILD)/,$(COPIED_FILES)):
	@mkdir -p $(@D)
	sed 's/@VERSION@/$(VERSION)/' $< > $@

# The runtime's table of CUDA's functions, as lines of `name class twin` for this toolkit, gives
# the aliases, the names that the translator changes, and the linker's flags.
FUNCTIONS := $(BUILD)/gen/driver/functions.txt
ALIASED := $$2 != "HARMLESS" && $$2 != "INTERNAL" && $$1 ~ /^cuda/

$(FUNCTIONS): runtime/api/functions.def
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) -E -P -x c -include cuda_runtime_api.h $< -o $@.i \
	  '-DFUNCTION(name, class, twin)=@ #name #class #twin'
	sed -n 's/"//g; s/^ *@ //p' $@.i > $@

$(BUILD)/gen/driver/aliased.inc: $(FUNCTIONS)
	awk '$(ALIASED) { print "\"" $$1 "\"," }' $< > $@

$(BUILD)/include/mgpu_calls.h: $(FUNCTIONS)
	@mkdir -p $(@D)
	awk 'BEGIN { print "// Aliases, since the linker sends each of these calls to the runtime." } \
	  $(ALIASED) { print "#define mgpu" substr($$1, 5), $$1 }' $< > $@

$(BUILD)/lib/cu2mgpu/wrap.ld: $(FUNCTIONS)
	@mkdir -p $(@D)
	awk '$$2 != "HARMLESS" { print "--wrap=" $$1 } \
	  $$2 != "HARMLESS" && $$3 != "NONE" { print "--wrap=" $$1 "_" tolower($$3) }' $< > $@

# Takes the runtime and CUDA's own from their archives wherever those stand on the command line.
$(BUILD)/lib/cu2mgpu/keep.ld: driver/rules.mk
	@mkdir -p $(@D)
	printf -- '--undefined=%s\n' mgpu_launch_site __wrap_dlopen cudaGetErrorString > $@

# For `-Xlinker @file`. A compiler expands the file itself, so each later flag needs its -Xlinker.
$(BUILD)/lib/cu2mgpu/%.cc: $(BUILD)/lib/cu2mgpu/%.ld
	sed '2,$$s/^/-Xlinker /' $< > $@
