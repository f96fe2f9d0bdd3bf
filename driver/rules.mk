# The cu2mgpu command, the files that it finds beside itself, `make install` and `make dist`.

PREFIX ?= /usr/local
TOOL := $(BUILD)/bin/cu2mgpu
TRANSLATOR_FOLDERS := lexer parser codegen
TRANSLATOR_OBJECTS := $(call objects_in,$(TRANSLATOR_FOLDERS))
DRIVER_OBJECTS := $(filter-out $(call objects_in,driver/hook),$(call objects_in,driver))

COPIED_FILES := include/mgpu.h \
  $(addprefix include/cu2mgpu/,cuda_runtime.h cuda_runtime_api.h removed_calls.h) \
  $(addprefix lib/cmake/cu2mgpu/,cu2mgpuConfig.cmake cu2mgpuConfigVersion.cmake) \
  $(addprefix share/cu2mgpu/,cu2mgpu.mk self_check.cu) \
  lib/cu2mgpu/exports lib/pkgconfig/cu2mgpu.pc share/man/man1/cu2mgpu.1
INSTALLED_FILES := bin/cu2mgpu $(COPIED_FILES) include/mgpu_calls.h \
  $(addprefix lib/cu2mgpu/,wrap.cc wrap.ld link.cc link.ld hook.so)

.PHONY: tool install uninstall dist compare
all: tool
tool: $(addprefix $(BUILD)/,$(INSTALLED_FILES))

$(TRANSLATOR_OBJECTS): | $(call generated_in,$(TRANSLATOR_FOLDERS))
$(BUILD)/obj/driver/flags.c.o: $(BUILD)/gen/driver/runtime_libs.h
$(BUILD)/obj/driver/translate_command.c.o: $(BUILD)/gen/driver/aliased.inc

$(BUILD)/gen/driver/runtime_libs.h: runtime/rules.mk
	@mkdir -p $(@D)
	echo '#define RUNTIME_LIBS "$(RUNTIME_LIBS)"' > $@

# `explain` runs the runtime's own analysis.
$(TOOL): $(DRIVER_OBJECTS) $(TRANSLATOR_OBJECTS) $(BUILD)/obj/runtime.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(RUNTIME_LIBS) -o $@

# It is loaded into other programs, so it gets no sanitizer.
$(BUILD)/lib/cu2mgpu/hook.so: $(wildcard driver/hook/*.[ch])
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) $(WARNINGS) -O2 -fPIC -shared $(filter %.c,$^) -o $@

$(BUILD)/include/mgpu.h: runtime/mgpu.h
$(foreach file,$(filter-out include/mgpu.h,$(COPIED_FILES)), \
  $(eval $(BUILD)/$(file): driver/share/$(notdir $(file))))
$(addprefix $(BUILD)/,$(COPIED_FILES)):
	@mkdir -p $(@D)
	sed 's/@VERSION@/$(VERSION)/; s/@RUNTIME_LIBS@/$(RUNTIME_LIBS)/' $< > $@

# The runtime's table of CUDA's functions, as lines of `name class twin` for this toolkit, gives
# the linker's flags.
FUNCTIONS := $(BUILD)/gen/driver/functions.txt

$(FUNCTIONS): runtime/api/functions.def driver/rules.mk
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) -E -P -x c -include cuda_runtime_api.h $< -o $@.i \
	  '-DFUNCTION(name, class, twin)=@ #name #class #twin'
	sed -n 's/"//g; s/^ *@ //p' $@.i > $@

# Translated source outlives toolkits, so every name of every release has an alias, whatever its
# class. Those that the translator renames are the wrapped ones.
names_of_class = sed -En 's/^FUNCTION.cuda([[:alnum:]]+)\w*, ($(1)),.*/\1/p' $< | sort -u

$(BUILD)/gen/driver/aliased.inc: runtime/api/functions.def
	@mkdir -p $(@D)
	$(call names_of_class,HANDLED|GATHERS|TURNS_OFF) | sed 's/.*/"cuda&",/' > $@

$(BUILD)/include/mgpu_calls.h: runtime/api/functions.def
	@mkdir -p $(@D)
	echo '// Aliases, since the linker sends each of these calls to the runtime.' > $@
	$(call names_of_class,\w+) | sed 's/.*/#define mgpu& cuda&/' >> $@

$(BUILD)/gen/driver/wrap.ld: $(FUNCTIONS)
	awk 'BEGIN { print "--undefined=cu2mgpu_own_dlopen"; print "--wrap=__libc_start_main"; \
	  print "--wrap=exit" } \
	  $$2 != "HARMLESS" { print "--wrap=" $$1 } \
	  $$2 != "HARMLESS" && $$3 != "NONE" { print "--wrap=" $$1 "_" tolower($$3) }' $< > $@

$(BUILD)/lib/cu2mgpu/wrap.ld: $(BUILD)/gen/driver/wrap.ld $(LIBRARY_WRAPS)
	@mkdir -p $(@D)
	printf -- '--wrap=%s\n' cuStreamGetCtx cuCtxPushCurrent_v2 cuCtxGetDevice | cat $^ - > $@

# Also takes the runtime and CUDA's own from their archives, wherever those stand in the command.
$(BUILD)/lib/cu2mgpu/link.ld: $(BUILD)/lib/cu2mgpu/wrap.ld
	printf -- '--undefined=%s\n' mgpu_launch_site cudaGetErrorString | cat - $< > $@

# For `-Xlinker @file`. A compiler expands the file itself, so each later flag needs its -Xlinker.
$(BUILD)/lib/cu2mgpu/%.cc: $(BUILD)/lib/cu2mgpu/%.ld
	sed '2,$$s/^/-Xlinker /' $< > $@

# Not every shell expands the ~ in PREFIX=~/.local.
DESTINATION = $(DESTDIR)$(if $(filter ~%,$(firstword $(PREFIX))),$(PREFIX:~%=$(HOME)%),$(PREFIX))

install: all
	for file in $(INSTALLED_FILES) $(RUNTIME_FILES); do \
	  case $$file in bin/*) mode=755;; *) mode=644;; esac; \
	  install -D -m $$mode $(BUILD)/$$file "$(DESTINATION)/$$file" || exit; \
	done

uninstall:
	for file in $(INSTALLED_FILES) $(RUNTIME_FILES); do rm -f "$(DESTINATION)/$$file"; done
	for folder in include lib lib/cmake share; do \
	  test ! -d "$(DESTINATION)/$$folder/cu2mgpu" || \
	    find "$(DESTINATION)/$$folder/cu2mgpu" -type d -empty -delete; \
	done

# Outside a checkout, the source is whatever has not been built.
dist:
	@mkdir -p $(BUILD)
	if test -e .git; then git ls-files; \
	else find . -name __pycache__ -prune -o -path ./build -prune -o -samefile $(BUILD) -prune \
	  -o ! -type d -printf '%P\n' | sort; fi > $(BUILD)/dist.files
	tar -czf $(BUILD)/cu2mgpu-$(VERSION).tar.gz --owner=0 --group=0 \
	  --transform 's,^,cu2mgpu-$(VERSION)/,S' -T $(BUILD)/dist.files

# Every sample, or those in COMPARE, beside its original. One that uses a library needs a GPU.
COMPARE ?= $(basename $(notdir $(wildcard samples/*.cu)))

compare: all
	@mkdir -p $(BUILD)/compare
	@cd $(BUILD)/compare && failed= && for sample in $(COMPARE); do \
	  source="$(CURDIR)/samples/$$sample.cu"; \
	  libraries=$$(sed -En 's/^#include <(cublas|cufft).*/-l\1/p' "$$source"); \
	  printf '\n== %s\n' $$sample; \
	  if [ -n "$$libraries" ] && ! nvidia-smi -L >/dev/null 2>&1; then echo "needs a GPU"; continue; fi; \
	  ../bin/cu2mgpu compare "$$source" $(SAMPLE_FLAGS) $$libraries || failed="$$failed $$sample"; \
	done; [ -z "$$failed" ] || { echo "Not the same:$$failed"; exit 1; }
