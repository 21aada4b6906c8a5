// A quantised table is read in the layout of the products, so that a tied head shares its one copy. In
// training both are row-major.
#include "sdk/tables.hpp"
#include "simd/products/quantized/fp8.hpp"
#include "simd/products/quantized/grids.hpp"
#include "simd/products/quantized/panels.hpp"
#include "simd/training/widen.hpp"

namespace ck::simd {
namespace {

/// One row of a panel.
struct TableRow {
  const std::byte* panel;
  int64_t lane;
  int64_t runs;

  float of(Vec value) const {
    float values[lanes];
    store(values, value);
    return values[lane];
  }
};

template <ck_dtype Dtype>
void unpack_coded_block(const std::byte* block, UnpackedRun* to) {
  for (int run = 0; run < Format<Dtype>::runs; ++run) {
    to[run].scales = unpack_scales<Dtype>(block, run);
    for (int j = 0; j < words_per_run; ++j) to[run].words[j] = unpack_word<Dtype>(block, run, j);
  }
  if constexpr (Dtype == CK_MXFP4) {
    // Unlike a product, a lookup keeps the subnormal scales.
    const Vec subnormal = to_floats(load_bytes(block) + 129) * splat(0x1p-128F);
    to->scales.of_part[0] = max(to->scales.of_part[0], subnormal);
  }
}

template <class Form>
void read_levels(const TableRow& from, ck_dtype dtype, Unpacker unpack, float* out) {
  const int block_runs = ck_block_elements(dtype) / run_length;
  constexpr int part_length = run_length / Form::parts;
  UnpackedRun runs[runs_per_grid_block] = {};
  for (int64_t i = 0; i < from.runs; ++i) {
    if (i % block_runs == 0) unpack(from.panel + i / block_runs * ck_block_bytes(dtype) * lanes, runs);
    const UnpackedRun& run = runs[i % block_runs];
    for (int part = 0; part < Form::parts; ++part) {
      const float scale = from.of(run.scales.of_part[part]);
      const float minimum = from.of(run.scales.minimum[part]);
      for (int k = part * part_length; k < (part + 1) * part_length; ++k) {
        const int code = static_cast<uint8_t>(run.words[k / 4][from.lane] >> (k % 4 * 8));
        *out++ = scale * static_cast<float>(code - Form::zero_point) - minimum;
      }
    }
  }
}

void read_fp8(const TableRow& from, float* out) {
  for (int64_t i = 0; i < from.runs * words_per_run; ++i) {
    Vec weights[4];
    decode_fp8(from.panel + i / words_per_run * fp8_block_bytes, static_cast<int>(i % words_per_run),
               weights);
    for (const Vec& weight : weights) *out++ = from.of(weight);
  }
}

void read_quantized_row(const ck_tensor* table, int64_t id, float* out) {
  const ck_dtype dtype = table->dtype;
  if (!is_constant(table)) {
    const std::byte* const stored =
        row<const std::byte>(table) + id * bytes_of_elements(dtype, columns(table));
    return widen_row(dtype, stored, 0, columns(table), out);
  }
  const TableRow from{.panel = row<const std::byte>(table) + id / lanes * quantized_panel_bytes(table),
                      .lane = id % lanes,
                      .runs = columns(table) / run_length};
  if (dtype == CK_FP8) return read_fp8(from, out);
  if (is_in(grid_dtypes, dtype))
    return read_levels<RunForm<any_grid>>(from, dtype, grid_unpacker(dtype), out);
  with_dtype<coded_dtypes>(dtype, [&]<ck_dtype Dtype>() {
    read_levels<RunForm<Dtype>>(from, dtype, unpack_coded_block<Dtype>, out);
  });
}

const char* plan_lookup(const ck_host* /*host*/, const ck_node* node, ck_kernel_plan* plan) {
  if (is_constant(node->args[CK_EMBEDDING_TABLE])) plan->layouts[CK_EMBEDDING_TABLE] = &quantized_layout;
  return nullptr;
}

void run_lookup(const ck_call* call) {
  const auto* args = call->node->args;
  for (int64_t t = call->begin[0]; t < call->end[0]; ++t) {
    read_quantized_row(args[CK_EMBEDDING_TABLE], row<const int32_t>(args[CK_EMBEDDING_IDS])[t],
                       row(args[CK_EMBEDDING_OUT], t));
  }
}

}  // namespace

constinit const ck_kernel quantized_embedding =
    vector_kernel("embedding", takes<quantized, int32, fp32>,
                  {.name = "quantized_embedding",
                   .plan = plan_lookup,
                   .run = look_up_with<run_lookup>,
                   .flags = CK_KERNEL_BATCH_INVARIANT | CK_KERNEL_READS_ROWS});

}  // namespace ck::simd
