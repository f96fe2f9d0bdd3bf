// Kernels work on an OpenGL buffer and an OpenGL texture, with no display. Exits with 77 if OpenGL
// cannot be started.
#define GL_GLEXT_PROTOTYPES
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <cstdio>
#include <cuda_gl_interop.h>
#include <vector>

constexpr int SIDE = 256, COUNT = SIDE * SIDE;

__global__ void add(float *values) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  values[i] += i;
}

__global__ void paint(cudaSurfaceObject_t surface, const float *values) {
  surf2Dwrite(values[blockIdx.x * SIDE + threadIdx.x], surface, threadIdx.x * sizeof(float),
              blockIdx.x);
}

static bool start_opengl() {
  EGLDeviceEXT device;
  EGLint count = 0;
  auto query = (PFNEGLQUERYDEVICESEXTPROC)eglGetProcAddress("eglQueryDevicesEXT");
  if (!query || !query(1, &device, &count) || !count) return false;
  EGLDisplay display = eglGetPlatformDisplay(EGL_PLATFORM_DEVICE_EXT, device, nullptr);
  if (!eglInitialize(display, nullptr, nullptr) || !eglBindAPI(EGL_OPENGL_API)) return false;
  EGLContext context = eglCreateContext(display, EGL_NO_CONFIG_KHR, EGL_NO_CONTEXT, nullptr);
  return context && eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, context);
}

static void draw(cudaGraphicsResource_t resources[2]) {
  float *values;
  size_t bytes;
  cudaResourceDesc image = {cudaResourceTypeArray};
  cudaSurfaceObject_t surface;
  cudaGraphicsMapResources(2, resources);
  cudaGraphicsResourceGetMappedPointer((void **)&values, &bytes, resources[0]);
  cudaGraphicsSubResourceGetMappedArray(&image.res.array.array, resources[1], 0, 0);
  cudaCreateSurfaceObject(&surface, &image);
  add<<<SIDE, SIDE>>>(values);
  paint<<<SIDE, SIDE>>>(surface, values);
  cudaDeviceSynchronize();
  cudaDestroySurfaceObject(surface);
  cudaGraphicsUnmapResources(2, resources);
}

int main() {
  if (!start_opengl()) return 77;
  std::vector<float> given(COUNT), in_buffer(COUNT), in_texture(COUNT);
  GLuint buffer, texture;
  cudaGraphicsResource_t resources[2];
  glGenBuffers(1, &buffer);
  glBindBuffer(GL_ARRAY_BUFFER, buffer);
  glBufferData(GL_ARRAY_BUFFER, COUNT * sizeof(float), nullptr, GL_DYNAMIC_DRAW);
  glGenTextures(1, &texture);
  glBindTexture(GL_TEXTURE_2D, texture);
  glTexStorage2D(GL_TEXTURE_2D, 1, GL_R32F, SIDE, SIDE);
  cudaGraphicsGLRegisterBuffer(&resources[0], buffer, 0);
  cudaGraphicsGLRegisterImage(&resources[1], texture, GL_TEXTURE_2D,
                              cudaGraphicsRegisterFlagsSurfaceLoadStore);
  int wrong = 0;
  for (int frame = 0; frame < 3; frame++) {
    given.assign(COUNT, frame);
    glBufferSubData(GL_ARRAY_BUFFER, 0, COUNT * sizeof(float), given.data());
    draw(resources);
    glGetBufferSubData(GL_ARRAY_BUFFER, 0, COUNT * sizeof(float), in_buffer.data());
    glGetTexImage(GL_TEXTURE_2D, 0, GL_RED, GL_FLOAT, in_texture.data());
    for (int i = 0; i < COUNT; i++)
      wrong += in_buffer[i] != frame + i || in_texture[i] != frame + i;
  }
  for (auto each : resources) cudaGraphicsUnregisterResource(each);
  printf("%d wrong, %s\n", wrong, cudaGetErrorName(cudaGetLastError()));
}
