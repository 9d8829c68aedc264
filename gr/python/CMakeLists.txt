# The C++ block as a Python module. `clradio install-gr` builds it.
cmake_minimum_required(VERSION 3.18)
project(clradio-python-block CXX C)

find_package(Python3 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 REQUIRED)
find_package(Gnuradio 3.10 REQUIRED)
if(NOT "${GNURADIO_WANTED}." MATCHES "^${Gnuradio_VERSION_MAJOR}\\.${Gnuradio_VERSION_MINOR}\\.${Gnuradio_VERSION_PATCH}[^0-9]")
  message(FATAL_ERROR "Found the headers of GNU Radio ${Gnuradio_VERSION}, but Python has ${GNURADIO_WANTED}")
endif()

pybind11_add_module(_block NO_EXTRAS module.cc ../lib/adapter.cc ../lib/block.cc
  ../lib/neighbours.cc ../lib/rings.cc ../lib/values.cc)
target_compile_features(_block PRIVATE cxx_std_17)
target_include_directories(_block PRIVATE ../include ../lib)
# Modules share types only if pybind11 gives them the same id. It holds the compiler's name and ABI,
# which newer builds of GNU Radio leave out. So all of it but pybind11's own version is copied.
if(GNURADIO_PYBIND11_ID MATCHES "^__pybind11_internals_v[0-9]+(.*)__$")
  target_compile_definitions(_block PRIVATE
    PYBIND11_COMPILER_TYPE="" PYBIND11_STDLIB="" PYBIND11_BUILD_ABI="${CMAKE_MATCH_1}")
endif()
target_link_libraries(_block PRIVATE gnuradio::gnuradio-runtime)
set_target_properties(_block PROPERTIES SUFFIX .so UNITY_BUILD ON)
