# The library with which `clradio accelerate` reaches compiled code. `clradio install-gr` writes
# classes.cc for the installed GNU Radio, and builds it.
cmake_minimum_required(VERSION 3.18)
project(clradio-preload CXX C)

find_package(Gnuradio 3.10 REQUIRED COMPONENTS blocks fft filter analog digital)
if(NOT "${GNURADIO_WANTED}." MATCHES "^${Gnuradio_VERSION_MAJOR}\\.${Gnuradio_VERSION_MINOR}\\.${Gnuradio_VERSION_PATCH}[^0-9]")
  message(FATAL_ERROR "Found the headers of GNU Radio ${Gnuradio_VERSION}, but Python has ${GNURADIO_WANTED}")
endif()

add_library(clradio-preload MODULE classes.cc connections.cc control_loop.cc process.cc stand_in.cc
  watch.cc ../lib/adapter.cc ../lib/forms.cc ../lib/neighbours.cc ../lib/rings.cc ../lib/values.cc)
target_compile_features(clradio-preload PRIVATE cxx_std_17)
target_include_directories(clradio-preload PRIVATE ../include ../lib)
target_link_libraries(clradio-preload PRIVATE gnuradio::gnuradio-analog gnuradio::gnuradio-blocks
  gnuradio::gnuradio-digital gnuradio::gnuradio-fft gnuradio::gnuradio-filter ${CMAKE_DL_LIBS})
# Each exported symbol takes the place of the program's. The library's own references stay inside
# it, since a program may define a class under a stock name.
target_link_options(clradio-preload PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/exports.map
  LINKER:-Bsymbolic LINKER:--no-as-needed)
set_target_properties(clradio-preload PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
# No sample passes through the generated classes, and optimising them would take minutes.
set_source_files_properties(classes.cc PROPERTIES COMPILE_OPTIONS -O0)
