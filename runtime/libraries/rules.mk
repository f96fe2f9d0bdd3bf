# Each library has a member of libmgpu.a, which a link takes only if it uses that library. Its
# wrappers come from the toolkit's own header, and there are none if the toolkit lacks it.

LIBRARIES := cublas cufft curand cublasLt cusparse cusolver cudnn
cublas_HEADER := cublas_v2.h
cufft_HEADER := cufftXt.h
curand_HEADER := curand.h
cublasLt_HEADER := cublasLt.h
cusparse_HEADER := cusparse.h
cusolver_HEADER := cusolverDn.h cusolverSp.h
cudnn_HEADER := cudnn.h

LIBRARY_ROWS := $(LIBRARIES:%=$(BUILD)/gen/runtime/api/%.def)
LIBRARY_MEMBERS := $(LIBRARIES:%=$(BUILD)/obj/runtime/libraries/members/%.o)
LIBRARY_WRAPS := $(BUILD)/gen/runtime/libraries/wrap.ld

# As C++, since some functions are declared only there.
$(LIBRARY_ROWS): $(BUILD)/gen/runtime/api/%.def: runtime/libraries/functions.txt \
  runtime/libraries/prototypes.awk
	@mkdir -p $(@D)
	printf '#if __has_include(<%s>)\n#include <%s>\n#endif\n' $(foreach h,$($*_HEADER),$h $h) | \
	  $(CC) $(filter-out -std=%,$(PROJECT_FLAGS)) $(CPPFLAGS) -E -P -x c++ - \
	  -DDISABLE_CUSPARSE_DEPRECATED -DDISABLE_CUSOLVER_DEPRECATED -o $@.i
	awk -v library=$* -f runtime/libraries/prototypes.awk $< $@.i > $@

$(LIBRARY_WRAPS): $(LIBRARY_ROWS)
	@mkdir -p $(@D)
	sed -n 's/^WRAPPED.\([^,]*\),.*/--wrap=\1/p' $^ > $@

$(LIBRARY_MEMBERS): $(BUILD)/obj/runtime/libraries/members/%.o: \
  runtime/libraries/members/wrappers.c $(BUILD)/gen/runtime/api/%.def
	@mkdir -p $(@D)
	$(COMPILE) $(WARNINGS) -O1 -g0 -DLIBRARY=$* -c $< -o $@
	$($*_AFTERWARDS)

# A program's cuDNN may lack functions of this header. One strong reference keeps it in the link.
cudnn_AFTERWARDS = objcopy --wildcard -W '!__real_cudnnCreate' -W '__real_*' $@

$(BUILD)/obj/runtime/api/library_imports.c.o: $(LIBRARY_ROWS)

# The first function of each library whose header the toolkit lacks.
$(BUILD)/gen/runtime/api/unwrapped.h: $(LIBRARY_WRAPS)
	echo '#define UNWRAPPED_ENTRIES(F)' $$(for name in cublasLt cusparse cusolverDn cusolverSp cudnn; \
	  do grep -qx -- "--wrap=$${name}Create" $< || echo "F($${name}Create)"; done) > $@

$(addprefix $(BUILD)/obj/runtime/api/,foreign.c.o members/client.c.o): \
  $(BUILD)/gen/runtime/api/unwrapped.h
