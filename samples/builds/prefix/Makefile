# make NVCC="cu2mgpu nvcc"

NVCC = nvcc
NVCCFLAGS = -O2 -MMD -MP
VPATH = ../source

app: main.o smooth.o
	$(NVCC) $^ -o $@

%.o: %.cu
	$(NVCC) $(NVCCFLAGS) -c $< -o $@

%.o: %.cpp
	$(NVCC) $(NVCCFLAGS) -c $< -o $@

-include main.d smooth.d
