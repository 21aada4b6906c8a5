ckernel_module(common
  SOURCES *.cpp
  PUBLIC ckernel_einsum ckernel_encode ckernel_model ckernel_runtime Boost::json
  PRIVATE ckernel_text Boost::program_options)
target_compile_definitions(ckernel_common PRIVATE CKERNEL_VERSION="${PROJECT_VERSION}")
# The probe for the FMA peak is only that when its multiplies and adds are fused and its loops optimised.
set_source_files_properties(probes.cpp PROPERTIES COMPILE_OPTIONS "-O2;-ffp-contract=fast")
