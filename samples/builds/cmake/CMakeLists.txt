# cmake -B build && cmake --build build
cmake_minimum_required(VERSION 3.18)
project(smooth LANGUAGES CXX CUDA)

add_library(smooth STATIC ../source/smooth.cu)
target_include_directories(smooth PUBLIC ../source ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
add_executable(app ../source/main.cpp)
target_link_libraries(app smooth)

find_package(cu2mgpu REQUIRED)
cu2mgpu_translate(smooth)
