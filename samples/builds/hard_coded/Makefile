# cu2mgpu make

CUDA = $(dir $(shell command -v nvcc))..
VPATH = ../source

app: main.o smooth.o
	g++ $^ -L$(CUDA)/lib64 -Wl,-rpath,$(CUDA)/lib64 -lcudart -o $@

smooth.o: smooth.cu
	nvcc -O2 -c $<

main.o: main.cpp
	g++ -O2 -I$(CUDA)/include -c $<
