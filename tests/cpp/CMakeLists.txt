cmake_minimum_required(VERSION 3.18)
project(interface CXX C)

# In this order too.
find_package(gnuradio-clradio REQUIRED)
find_package(Gnuradio 3.10 REQUIRED COMPONENTS blocks fft filter analog digital)

add_executable(interface interface.cc)
target_link_libraries(interface gnuradio::gnuradio-clradio gnuradio::gnuradio-blocks
                      gnuradio::gnuradio-digital gnuradio::gnuradio-filter)
