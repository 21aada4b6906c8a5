#include "model/footprint.hpp"

#include <algorithm>
#include <set>
#include <string>

#include "host/resources.hpp"
#include "ops/tables.hpp"

namespace ck {

void check_that_weights_fit(Graph graph, std::optional<DType> dtype, std::optional<int64_t> stored_bytes) {
  constexpr double four_bits_for_fp32 = 1.0 / 8;
  constexpr double beyond_any_memory = 1e18;
  if (dtype) set_dtype_of_loaded_weights(graph, *dtype);
  const std::set<std::string> tables = large_tables(graph);
  double all = 0;
  double loaded = 0;
  for (const Buffer& buffer : graph.buffers) {
    if (buffer.role != Role::weight || !buffer.alias_of.empty()) continue;
    const auto bytes = static_cast<double>(byte_size(buffer.dtype, element_count(graph.shape_of(buffer))));
    all += bytes;
    if (!tables.contains(buffer.name)) loaded += bytes;
  }
  if (stored_bytes && !dtype && all > 0)
    loaded *= std::clamp(static_cast<double>(*stored_bytes) / all, four_bits_for_fp32, 1.0);
  check_that_it_fits("the model", {{"weights", static_cast<int64_t>(std::min(loaded, beyond_any_memory))}},
                     "its weights were not downloaded");
}

}  // namespace ck
