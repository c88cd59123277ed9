# A project that knows nothing of pcdp.
cmake_minimum_required(VERSION 3.20)
project(sum C CXX)
find_package(MPI 5.0 REQUIRED)
enable_testing()

configure_file(sum.c sum.cxx COPYONLY)
add_executable(sum_C sum.c)
add_executable(sum_CXX sum.cxx)
foreach(language C CXX)
  target_link_libraries(sum_${language} MPI::MPI_${language})
  add_test(NAME ${language} COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 3 $<TARGET_FILE:sum_${language}>)
  set_tests_properties(${language} PROPERTIES PASS_REGULAR_EXPRESSION "3 ranks of pcdp .* add up to 3")
endforeach()
