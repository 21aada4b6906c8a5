#include "simd/training/products.hpp"

namespace ck::simd {

constinit const TrainingProducts training_products = training_kernels < VectorProduct,
                                 fp32 | bf16 > ({"packing_linear", "linear_input_backward",
                                                 "linear_weight_backward", "linear_cross_entropy"},
                                                {.priority = backend_priority});

}  // namespace ck::simd
