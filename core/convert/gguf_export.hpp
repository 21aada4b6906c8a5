// Writes a model as one GGUF file, with its adapter merged and its tokenizer inside.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "model/model.hpp"

namespace ck {

struct ExportSource {
  /// As it would run: with the dtypes that are stored, and an adapter as nodes.
  Model model;
  /// The same with the adapter added to its matrices.
  Model merged;

  /// `model` is what open_model() gave for the other two, which name no dtype.
  static ExportSource of(const Model& model, const std::string& name, ModelOptions options = {});
};

struct ExportOptions {
  fs::path file;
  /// One of the `weight_dtypes`. By default the matrices stay as they are stored.
  std::optional<DType> dtype;
  /// 0 for the default count.
  int threads = 0;
};

struct ExportSummary {
  std::string architecture;
  int64_t bytes = 0;
  int64_t parameters = 0;
  /// How many there are of each type.
  std::map<DType, int64_t> tensors;
};

/// Fails, naming the cause, unless the file would hold the very model. The file appears only once it is
/// complete, and its bytes do not depend on the thread count.
ExportSummary export_gguf(const ExportSource& source, const ExportOptions& options);

}  // namespace ck
