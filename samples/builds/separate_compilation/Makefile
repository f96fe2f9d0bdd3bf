# make NVCC="cu2mgpu nvcc" CXX="cu2mgpu g++"

NVCC = nvcc
CUDA = $(dir $(shell command -v nvcc))..
TARGETS = -gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=sm_90
VPATH = ../source

app: main.cpp linked.o libsmooth.a
	$(CXX) -I$(CUDA)/include $^ -L$(CUDA)/lib64 -lcudadevrt -lcudart_static -o $@

linked.o: libsmooth.a
	$(NVCC) $(TARGETS) -dlink $< -o $@

libsmooth.a: smooth.cu
	$(NVCC) $(TARGETS) -O2 -rdc=true -lib $< -o $@
