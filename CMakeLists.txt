# The GNU Radio module for C++ programs. It needs Cargo to build, and no Python to run.
cmake_minimum_required(VERSION 3.18)
file(STRINGS Cargo.toml version REGEX "^version = ")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(gr-clradio VERSION ${version} LANGUAGES CXX C)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
find_package(Gnuradio 3.10 REQUIRED COMPONENTS fft)
find_package(Threads REQUIRED)
find_program(CARGO cargo HINTS "$ENV{HOME}/.cargo/bin" REQUIRED)
set(CLRADIO_CARGO_TARGET_DIR "${PROJECT_BINARY_DIR}/cargo" CACHE PATH "Where Cargo builds the core")
set(CLRADIO_CARGO_PROFILE release CACHE STRING "Cargo's profile for the core: release or dev")
set(CLRADIO_CARGO_PACKAGES "--package clradio-gr" CACHE STRING "Cargo's options that select what to build")
separate_arguments(packages UNIX_COMMAND "${CLRADIO_CARGO_PACKAGES}")
string(REGEX REPLACE "^dev$" debug folder "${CLRADIO_CARGO_PROFILE}")
set(built "${CLRADIO_CARGO_TARGET_DIR}/${folder}")

# Cargo knows what is out of date.
set(core "${built}/libclradio_gr.a")
set(header "${PROJECT_BINARY_DIR}/include/gnuradio/clradio/clradio.h")
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/include/gnuradio/clradio")
add_custom_target(clradio-core
  COMMAND "${CARGO}" build --locked --profile ${CLRADIO_CARGO_PROFILE} ${packages}
    --target-dir "${CLRADIO_CARGO_TARGET_DIR}"
  COMMAND "${built}/clradio-gr-header" "${header}" "${Gnuradio_VERSION_PATCH}"
  BYPRODUCTS "${core}" "${header}"
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
  USES_TERMINAL VERBATIM)

add_library(gnuradio-clradio SHARED gr/lib/adapter.cc gr/lib/block.cc gr/lib/forms.cc
  gr/lib/library.cc gr/lib/neighbours.cc gr/lib/rings.cc gr/lib/values.cc)
add_dependencies(gnuradio-clradio clradio-core)
target_compile_features(gnuradio-clradio PUBLIC cxx_std_17)
target_compile_definitions(gnuradio-clradio PRIVATE CLRADIO_LIBRARY)
target_include_directories(gnuradio-clradio PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/gr/include>
  $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(gnuradio-clradio
  PUBLIC gnuradio::gnuradio-runtime
  PRIVATE gnuradio::gnuradio-fft "${core}" Threads::Threads ${CMAKE_DL_LIBS})
# The core's symbols stay inside, so that they can't meet another Rust library's.
target_link_options(gnuradio-clradio PRIVATE LINKER:--exclude-libs,ALL LINKER:--gc-sections)
set_target_properties(gnuradio-clradio PROPERTIES
  CXX_VISIBILITY_PRESET hidden
  UNITY_BUILD ON
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}
  INSTALL_RPATH_USE_LINK_PATH ON)

set(package "${CMAKE_INSTALL_LIBDIR}/cmake/gnuradio-clradio")
install(TARGETS gnuradio-clradio EXPORT targets)
install(EXPORT targets FILE gnuradio-clradioTargets.cmake NAMESPACE gnuradio:: DESTINATION "${package}")
install(DIRECTORY gr/include/ "${PROJECT_BINARY_DIR}/include/" TYPE INCLUDE)
write_basic_package_version_file(gnuradio-clradioConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES gr/cmake/gnuradio-clradioConfig.cmake "${PROJECT_BINARY_DIR}/gnuradio-clradioConfigVersion.cmake"
  DESTINATION "${package}")
