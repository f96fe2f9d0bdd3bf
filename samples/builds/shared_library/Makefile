# make NVCC="cu2mgpu nvcc"

NVCC = nvcc
VPATH = ../source

app: main.cpp libsmooth.so
	$(NVCC) $< -L. -lsmooth -Xlinker -rpath=$(CURDIR) -o $@

libsmooth.so: smooth.cu
	$(NVCC) -O2 -shared -Xcompiler -fPIC $< -o $@
