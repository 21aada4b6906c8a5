# The commands load mpi.so only under mpirun, so they can be packaged without MPI.
set(module_dir "${CMAKE_INSTALL_LIBDIR}/ckernel")
file(RELATIVE_PATH module_from_programs "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}/ckernel/mpi.so")
ckernel_module(mpi SOURCES launch.cpp PUBLIC ckernel_host PRIVATE Boost::headers ${CMAKE_DL_LIBS})
target_compile_definitions(ckernel_mpi PRIVATE BOOST_DLL_USE_STD_FS CKERNEL_MPI_MODULE="${module_from_programs}")

find_package(MPI COMPONENTS C)
if(MPI_C_FOUND)
  find_package(Threads REQUIRED)
  add_library(ckernel_mpi_module MODULE ranks.cpp)
  target_compile_definitions(ckernel_mpi_module PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
  target_include_directories(ckernel_mpi_module PRIVATE "${PROJECT_BINARY_DIR}/modules/host")
  target_link_libraries(ckernel_mpi_module PRIVATE MPI::MPI_C Threads::Threads)
  set_target_properties(ckernel_mpi_module PROPERTIES
    PREFIX "" OUTPUT_NAME mpi LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/${module_dir}")
  add_dependencies(ckernel_mpi ckernel_mpi_module)
  install(TARGETS ckernel_mpi_module LIBRARY DESTINATION "${module_dir}" COMPONENT mpi)
endif()
