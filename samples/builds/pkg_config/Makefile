# make, with PREFIX/lib/pkgconfig in PKG_CONFIG_PATH

VPATH = ../source

app: smooth.mgpu.cu main.cpp
	nvcc -O2 $(shell pkg-config --cflags cu2mgpu) $^ $(shell pkg-config --libs cu2mgpu) -o $@

smooth.mgpu.cu: smooth.cu smooth.h average.cuh
	cu2mgpu $< -o $@
