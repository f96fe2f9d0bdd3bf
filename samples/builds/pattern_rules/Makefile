# make

include $(shell cu2mgpu --makefile)

NVCCFLAGS = -O2
VPATH = ../source

smooth.mgpu: main.o

main.o: main.cpp
	$(NVCC) $(NVCCFLAGS) -c $< -o $@
