#include "convert/gguf_export.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "convert/origin.hpp"
#include "convert/tensor_bytes.hpp"
#include "convert/tensor_types.hpp"
#include "formats/gguf/file.hpp"
#include "language/gguf_language_writer.hpp"
#include "ops/column_weights.hpp"
#include "support/progress.hpp"
#include "text/tokenizer_folder.hpp"

namespace ck {
namespace {

// The starts of the keys under "general." that are about one file, or that the language's writer sets.
constexpr std::array<std::string_view, 3> unkept_keys{"general.alignment", "general.file_type",
                                                      "general.sampling."};

/// A GGUF source's licence, authors and the like stay with the model.
void describe_file(const Model& model, std::optional<int64_t> file_type, gguf::Description& description) {
  gguf::Metadata& metadata = description.metadata;
  for (const auto& entry : description.source_metadata.entries) {
    const auto starts = [&](std::string_view start) { return entry.first.starts_with(start); };
    if (starts("general.") && std::ranges::none_of(unkept_keys, starts) &&
        entry.second.type != gguf::ValueType::array)
      metadata.entries.insert(entry);
  }
  metadata.set_string("general.type", "model");
  metadata.set_string("general.name", name_of_origin(model, description));
  metadata.set_u32("general.quantization_version", 2);
  if (file_type) metadata.set_u32("general.file_type", *file_type);
}

/// sentence-transformers may ask for it, as BGE does. Only BERT's tokenizer has a key for it.
void describe_lower_case(gguf::Metadata& metadata) {
  if (metadata.at("tokenizer.ggml.model").string() != "bert")
    fail("a GGUF file has no key for sentence-transformers' do_lower_case with this kind of tokenizer");
  metadata.set_boolean("tokenizer.ggml.normalizer.lowercase", true);
}

void describe_language(const Model& model, gguf::Description& description) {
  if (gguf::is_gguf(model.folder) || has_tokenizer(model.folder)) {
    gguf::write_language(description.metadata, model.folder, model.generation_folder(),
                         description.model.vocab_size);
    if (description.model.readout && description.model.readout->settings.lower_case)
      describe_lower_case(description.metadata);
    return;
  }
  warn("the model has no tokenizer, so the file takes only token ids");
  description.metadata.set_string("tokenizer.ggml.model", "none");
}

void require_room_for(const fs::path& file, int64_t bytes) {
  std::error_code unknown;
  const fs::file_status status = fs::status(file, unknown);
  if (fs::exists(status) && !fs::is_regular_file(status)) return;
  const fs::space_info disk =
      fs::space(fs::exists(status) ? file : fs::absolute(file).parent_path(), unknown);
  // Some network file systems report no size.
  if (unknown || disk.capacity == 0 || std::cmp_less_equal(bytes, disk.available)) return;
  fail("{}: it needs {}, but the disk has only {} free", file.string(), format_bytes(bytes),
       format_bytes(static_cast<int64_t>(disk.available)));
}

// The quantisers refuse such values themselves.
void refuse_infinite_fp16(std::span<const std::byte> bytes) {
  constexpr uint16_t exponent = 0x7C00;
  for (size_t at = 0; at < bytes.size(); at += sizeof(uint16_t)) {
    uint16_t bits = 0;
    std::memcpy(&bits, &bytes[at], sizeof bits);
    if ((bits & exponent) == exponent)
      fail("a value is not finite in fp16, which ends at 65504; bf16 goes further");
  }
}

std::vector<TensorPiece> pieces_of(const GgufTensor& tensor, const Graph& written,
                                   const BufferIndex& originals, const gguf::Description& description) {
  std::vector<TensorPiece> pieces;
  for (const size_t index : tensor.weights) {
    const Buffer& weight = written.buffers[index];
    const Shape shape = written.shape_of(weight);
    const auto order = description.reorderings.find(weight.name);
    pieces.push_back({originals.at(weight.name), shape, SourceLayout(source_of(weight), shape),
                      order == description.reorderings.end() ? gguf::Reordering() : order->second});
  }
  return pieces;
}

void write_tensors(const Model& model, const gguf::Description& description, const GgufForm& form,
                   const Workers& workers, gguf::Writer& writer) {
  int64_t total = 0;
  for (const GgufTensor& tensor : form.tensors) total += tensor.entry.bytes();
  Progress progress("Writing", total, Progress::Unit::bytes);
  int64_t done = 0;
  const BufferIndex originals(model.graph);
  const std::shared_ptr<const WeightSource> weights = with_weighted_columns(model.graph, model.weights);
  for (const GgufTensor& tensor : form.tensors) {
    const auto write = [&](std::span<const std::byte> bytes) {
      if (tensor.entry.dtype == DType::fp16) refuse_infinite_fp16(bytes);
      writer.write(bytes);
      progress.update(done += std::ssize(bytes));
    };
    about(fmt::format("tensor '{}'", tensor.entry.name), [&] {
      if (tensor.weights.empty())
        return write(std::as_bytes(std::span(description.vectors.at(tensor.entry.name))));
      make_tensor(pieces_of(tensor, form.graph, originals, description), tensor.entry.dtype, *weights,
                  workers, write);
    });
  }
}

}  // namespace

ExportSource ExportSource::of(const Model& model, const std::string& name, ModelOptions options) {
  options.merge_adapter = true;
  return {model, model.graph.adapter.empty() ? model : open_model(name, options)};
}

ExportSummary export_gguf(const ExportSource& source, const ExportOptions& options) {
  const Model& model = source.merged;
  if (!model.weights) fail(Remedy::give_weights, "the model has no weights");
  gguf::Description description = description_of(model);
  GgufForm form = find_gguf_form(description, options.file);
  describe_language(model, description);
  choose_tensor_types(source, description, options.dtype, form);
  describe_file(model, file_type_of(form, description.source_metadata, options.dtype), description);

  ExportSummary summary{.architecture = std::string(description.architecture())};
  std::vector<gguf::TensorEntry> entries;
  for (const GgufTensor& tensor : form.tensors) {
    entries.push_back(tensor.entry);
    summary.parameters += element_count(tensor.entry.shape);
    ++summary.tensors[tensor.entry.dtype];
  }
  summary.bytes = gguf::file_size(description.metadata, entries);
  require_room_for(options.file, summary.bytes);
  const Workers workers(options.threads);
  gguf::Writer writer(options.file, description.metadata, entries);
  write_tensors(model, description, form, workers, writer);
  writer.commit();
  return summary;
}

}  // namespace ck
