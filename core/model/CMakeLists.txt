ckernel_module(model
  SOURCES *.cpp
  PUBLIC ckernel_formats ckernel_hub ckernel_ops
  PRIVATE ckernel_dialect ckernel_text Boost::json)
