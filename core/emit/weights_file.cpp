#include "emit/weights_file.hpp"

#include <algorithm>

#include "support/arithmetic.hpp"
#include "support/progress.hpp"

namespace ck {
namespace {

void read_in_bands(const WeightSource& source, const Buffer& weight, const Shape& shape,
                   const ByteSink& sink) {
  constexpr int64_t bytes_per_band = 4 << 20;
  const RowReader read = source.open(weight, shape);
  const int64_t row_bytes = byte_size(weight.dtype, element_count(shape)) / shape[0];
  const int64_t band_rows = ceil_div(bytes_per_band, row_bytes);
  std::vector<std::byte> band;
  for (int64_t first = 0; first < shape[0]; first += band_rows) {
    const int64_t rows = std::min(band_rows, shape[0] - first);
    band.resize(rows * row_bytes);
    read(first, rows, band.data());
    sink(band);
  }
}

}  // namespace

WeightsFile::WeightsFile(std::span<const Graph> graphs) {
  for (const Graph& graph : graphs) {
    for (const Buffer& buffer : graph.buffers) {
      if (buffer.role != Role::weight || !buffer.alias_of.empty()) continue;
      buffers_[buffer.name] = &buffer;
      if (!is_quantized(buffer.dtype)) tensors_[buffer.name] = {buffer.dtype, graph.shape_of(buffer)};
    }
  }
  offsets_ = stream_offsets(tensors_);
}

void WeightsFile::write(const fs::path& path, const WeightSource& source) const {
  int64_t total = 0;
  for (const auto& [name, buffer] : buffers_) {
    if (!tensors_.contains(name))
      fail(Remedy::choose_float_dtype, "buffer '{}': it is block-quantised", name);
    source.check(*buffer, tensors_.at(name).shape);
    total += byte_size(buffer->dtype, element_count(tensors_.at(name).shape));
  }

  Progress progress("Writing weights", total, Progress::Unit::bytes);
  int64_t done = 0;
  ByName<StreamedTensor> streams = tensors_;
  for (auto& entry : streams) {
    entry.second.produce = [&](const ByteSink& sink) {
      read_in_bands(source, *buffers_.at(entry.first), entry.second.shape,
                    [&](std::span<const std::byte> band) {
                      sink(band);
                      progress.update(done += std::ssize(band));
                    });
    };
  }
  stream_tensors(path, streams);
}

}  // namespace ck
