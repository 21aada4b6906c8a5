# libcsv has no file for pkg-config in Debian.
find_path(CSV_INCLUDE_DIR csv.h REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)

ckernel_module(train
  SOURCES *.cpp
  PUBLIC ckernel_generate
  PRIVATE ckernel_convert Boost::json "${CSV_LIBRARY}")
target_include_directories(ckernel_train SYSTEM PRIVATE "${CSV_INCLUDE_DIR}")
