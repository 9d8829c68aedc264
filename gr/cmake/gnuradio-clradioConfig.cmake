include(CMakeFindDependencyMacro)

# GNU Radio's own package fails when it is read twice in some versions.
if(NOT TARGET gnuradio::gnuradio-runtime)
  find_dependency(Gnuradio 3.10)
endif()
include("${CMAKE_CURRENT_LIST_DIR}/gnuradio-clradioTargets.cmake")
