# Builds against the installed module: cmake -B build && cmake --build build
cmake_minimum_required(VERSION 3.18)
project(eight_blocks CXX C)

find_package(Gnuradio 3.10 REQUIRED COMPONENTS blocks)
find_package(gnuradio-clradio REQUIRED)

add_executable(eight_blocks eight_blocks.cc)
target_link_libraries(eight_blocks gnuradio::gnuradio-blocks gnuradio::gnuradio-clradio)
