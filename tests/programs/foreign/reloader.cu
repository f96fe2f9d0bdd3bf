// Opens each of its arguments under one name, runs it on a thread that outlives it, and closes it.
#include <cstdio>
#include <dlfcn.h>
#include <thread>

static void run_all(int count, char **builds) {
  for (int i = 1; i < count; i++) {
    rename(builds[i], "plug_in.so");
    void *plug_in = dlopen("./plug_in.so", RTLD_NOW);
    printf("%d\n", plug_in ? ((int (*)())dlsym(plug_in, "run"))() : -1);
    dlclose(plug_in);
  }
}

int main(int count, char **builds) {
#ifdef __CUDACC__
  cudaFree(nullptr);
#endif
  std::thread(run_all, count, builds).join();
}
