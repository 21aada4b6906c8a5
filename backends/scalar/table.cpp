#include "kernels.hpp"

namespace ck {
namespace {

using namespace scalar;

constexpr std::array inference{
    &embedding,    &last_rows,  &add, &mul,        &activation, &rmsnorm,   &layernorm, &linear,
    &gated_linear, &qkv_linear, &moe, &rope_table, &rope,       &tensor_op, &attention, &paged_attention};
constexpr std::array row_wise{&some_columns,   &add_vector, &scaling,          &mul_groups,
                              &position_scale, &rms,        &shared_attention, &paged_shared_attention};
constexpr std::array recurrent{&causal_conv,
                               &gated_delta,
                               &mamba2_scan,
                               &packed_conv,
                               &packed_gated_delta,
                               &packed_mamba2_scan,
                               &packed_conv_backward,
                               &packed_gated_delta_backward,
                               &packed_mamba2_scan_backward};
constexpr std::array streams{&stream_norm, &mix_streams, &add_to_streams, &match_streams};
constexpr std::array sparse{&ngram_embedding, &indexed_attention, &paged_indexed_attention};
constexpr std::array encoders{&encoder_attention, &pool, &l2_normalize, &gain_layernorm};
constexpr std::array training{&cast,
                              &packed_attention,
                              &packed_attention_backward,
                              &linear_cross_entropy,
                              &linear_input_backward,
                              &linear_weight_backward,
                              &bias_backward,
                              &embedding_backward,
                              &activation_backward,
                              &rmsnorm_backward,
                              &layernorm_backward,
                              &moe_backward,
                              &rms_backward,
                              &columns_backward,
                              &dot_groups,
                              &dropout,
                              &sum_of_squares,
                              &adamw};
constexpr auto kernels = join(inference, row_wise, recurrent, streams, sparse, encoders, training);

}  // namespace

extern constinit const ck_backend backend_table =
    describe(kernels, {.name = "scalar", .description = "Plain reference kernels for any CPU"});

}  // namespace ck
