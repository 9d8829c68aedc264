cmake_minimum_required(VERSION 3.18)
project(stock_program CXX C)

find_package(Gnuradio 3.10 REQUIRED COMPONENTS blocks fft filter analog)

add_executable(stock_program main.cc)
target_link_libraries(stock_program gnuradio::gnuradio-analog gnuradio::gnuradio-blocks
                      gnuradio::gnuradio-filter)
