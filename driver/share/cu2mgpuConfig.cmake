# find_package(cu2mgpu) gives:
#
#   cu2mgpu_translate(TARGET [KEEP_SIGNATURES])
#       Compiles the target behind the prefix, and links the runtime into it. A static or object
#       library passes the runtime on to whatever links it.
#   cu2mgpu::cu2mgpu, cu2mgpu::runtime
#       The command, and the library with its linker flags.

cmake_policy(PUSH)
cmake_policy(VERSION 3.18...3.25)

if(NOT TARGET cu2mgpu::runtime)
  get_filename_component(_cu2mgpu_root "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  add_executable(cu2mgpu::cu2mgpu IMPORTED GLOBAL)
  set_target_properties(cu2mgpu::cu2mgpu PROPERTIES
    IMPORTED_LOCATION "${_cu2mgpu_root}/bin/cu2mgpu")

  # The flags are listed as libraries, which CMake keeps out of the device link.
  set(_cu2mgpu_is_program "$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>")
  set(_cu2mgpu_is_library "$<NOT:${_cu2mgpu_is_program}>")
  set(_cu2mgpu_files "${_cu2mgpu_root}/lib/cu2mgpu")
  add_library(cu2mgpu::runtime INTERFACE IMPORTED GLOBAL)
  set_property(TARGET cu2mgpu::runtime PROPERTY INTERFACE_LINK_LIBRARIES
    "-Wl,\"@${_cu2mgpu_files}/link.ld\""
    "$<${_cu2mgpu_is_program}:-Wl,\"${_cu2mgpu_root}/lib/libmgpu.a\">"
    "$<${_cu2mgpu_is_program}:-Wl,\"--dynamic-list=${_cu2mgpu_files}/exports\">"
    "$<${_cu2mgpu_is_library}:-Wl,--undefined=cu2mgpu_client>"
    "$<${_cu2mgpu_is_library}:-Wl,\"${_cu2mgpu_files}/libmgpu_client.a\">"
    "$<${_cu2mgpu_is_library}:-Wl,\"${_cu2mgpu_files}/libmgpu-@VERSION@.so\">"
    "$<${_cu2mgpu_is_library}:-Wl,\"-rpath=${_cu2mgpu_files}\">"
    @RUNTIME_LIBS@)
  unset(_cu2mgpu_is_program)
  unset(_cu2mgpu_is_library)
  unset(_cu2mgpu_files)
  unset(_cu2mgpu_root)
endif()

function(cu2mgpu_translate target)
  cmake_parse_arguments(PARSE_ARGV 1 given KEEP_SIGNATURES "" "")
  if(given_UNPARSED_ARGUMENTS OR NOT TARGET ${target})
    message(FATAL_ERROR "cu2mgpu_translate takes a target and KEEP_SIGNATURES, not: ${ARGV}")
  endif()

  get_target_property(prefix cu2mgpu::cu2mgpu IMPORTED_LOCATION)
  if(given_KEEP_SIGNATURES)
    list(APPEND prefix --keep-signatures)
  endif()
  foreach(language CUDA C CXX)
    get_property(launcher TARGET ${target} PROPERTY ${language}_COMPILER_LAUNCHER)
    set_property(TARGET ${target} PROPERTY ${language}_COMPILER_LAUNCHER ${prefix} ${launcher})
  endforeach()

  # Behind the prefix, a link also keeps the target's own wrappers, and warns of missing PTX.
  get_property(launcher TARGET ${target} PROPERTY RULE_LAUNCH_LINK)
  list(GET prefix 0 command)
  set_property(TARGET ${target} PROPERTY RULE_LAUNCH_LINK "\"${command}\" ${launcher}")

  # The runtime stands before the target's libraries, because it calls cuBLAS and cuFFT, and after
  # them, because they may call CUDA.
  set(lists LINK_LIBRARIES)
  get_target_property(type ${target} TYPE)
  if(type MATCHES "STATIC|OBJECT")
    list(APPEND lists INTERFACE_LINK_LIBRARIES)
  endif()
  foreach(list IN LISTS lists)
    get_property(libraries TARGET ${target} PROPERTY ${list})
    set_property(TARGET ${target} PROPERTY ${list} cu2mgpu::runtime ${libraries} cu2mgpu::runtime)
  endforeach()
endfunction()

cmake_policy(POP)
