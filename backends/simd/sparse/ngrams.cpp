#include "sdk/ngrams.hpp"

#include "simd/kernels.hpp"

namespace ck::simd {

constinit const ck_kernel ngram_embedding = vector_kernel("ngram_embedding", takes_ngrams, ngram_kernel);

}  // namespace ck::simd
