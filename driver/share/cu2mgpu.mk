# Pattern rules for Make:  include $(shell cu2mgpu --makefile)
#
#   app.mgpu.cu  the translation of app.cu
#   app.mgpu.o   its object
#   app.mgpu     the program; name its other objects as prerequisites
#
# They use NVCC, NVCCFLAGS, CPPFLAGS, LDFLAGS and LDLIBS, and CU2MGPUFLAGS for cu2mgpu's options.

CU2MGPU_ROOT := $(abspath $(dir $(lastword $(MAKEFILE_LIST)))../..)
CU2MGPU ?= $(CU2MGPU_ROOT)/bin/cu2mgpu
NVCC ?= nvcc

# The -I among the flags, also those whose value is a word of its own.
cu2mgpu_space := $(subst ,, )
cu2mgpu_flags = $(cu2mgpu_space)$(strip $(CPPFLAGS) $(NVCCFLAGS))
cu2mgpu_includes = $(filter -I%,$(subst $(cu2mgpu_space)-I , -I,$(cu2mgpu_flags)))

%.mgpu.cu: %.cu
	$(CU2MGPU) $(CU2MGPUFLAGS) $< -o $@ -MF $*.mgpu.d $(cu2mgpu_includes)

%.mgpu.o: %.mgpu.cu
	$(CU2MGPU) $(NVCC) $(shell $(CU2MGPU) --cflags) $(CPPFLAGS) $(NVCCFLAGS) -c $< -o $@

%.mgpu: %.mgpu.o
	$(CU2MGPU) $(NVCC) $(NVCCFLAGS) $(LDFLAGS) $^ $(LDLIBS) -o $@

.PRECIOUS: %.mgpu.cu %.mgpu.o

# The headers' rules, but not those written by a make that ran in another folder. Reading them
# must not set the default goal.
cu2mgpu_is_ours = FNR == 1 && FILENAME == "./" substr($$1, 1, length($$1) - 3) "d"
cu2mgpu_goal := $(.DEFAULT_GOAL)
-include $(shell find . -name '*.mgpu.d' -exec awk '$(cu2mgpu_is_ours) { print FILENAME }' {} +)
.DEFAULT_GOAL := $(cu2mgpu_goal)
