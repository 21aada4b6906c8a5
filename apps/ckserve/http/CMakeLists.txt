# Beast is slow to compile, so it stays behind these headers.
find_package(Threads REQUIRED)
ckernel_module(http
  SOURCES *.cpp
  PRIVATE ckernel_support Boost::headers Threads::Threads)
