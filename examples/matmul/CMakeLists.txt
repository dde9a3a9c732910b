cmake_minimum_required(VERSION 3.24)
project(matmul VERSION 1.0.0 LANGUAGES CXX)

option(USE_OPENBLAS "Multiply with OpenBLAS" OFF)
option(USE_OPENMP "Spread loops over threads with OpenMP" OFF)
option(USE_CUDA "Multiply on an NVIDIA GPU when there is one" OFF)

configure_file(src/config.h.in config.h)

add_library(matmul SHARED src/api.cpp src/cpu.cpp)
target_include_directories(matmul PUBLIC include PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_features(matmul PRIVATE cxx_std_17)
set_target_properties(matmul PROPERTIES
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}
  CXX_VISIBILITY_PRESET hidden
  CUDA_VISIBILITY_PRESET hidden)

if(USE_OPENBLAS)
  find_path(CBLAS_INCLUDE_DIR cblas.h PATH_SUFFIXES openblas REQUIRED)
  find_library(OPENBLAS_LIBRARY openblas REQUIRED)
  target_include_directories(matmul PRIVATE ${CBLAS_INCLUDE_DIR})
  target_link_libraries(matmul PRIVATE ${OPENBLAS_LIBRARY})
endif()

if(USE_OPENMP)
  find_package(OpenMP REQUIRED)
  target_link_libraries(matmul PRIVATE OpenMP::OpenMP_CXX)
endif()

if(USE_CUDA)
  enable_language(CUDA)
  target_sources(matmul PRIVATE src/gpu.cu)
endif()

install(TARGETS matmul LIBRARY DESTINATION lib)
install(FILES include/matmul.h DESTINATION include)
