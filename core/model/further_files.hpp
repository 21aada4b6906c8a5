#pragma once

#include <memory>

#include "formats/stored_tensors.hpp"

namespace ck {

/// Reads a weight whose source names a file from the one of that name, and any other from `checkpoint`,
/// which may be null.
std::shared_ptr<const WeightSource> with_further_files(std::shared_ptr<const WeightSource> checkpoint,
                                                       ByName<std::shared_ptr<const StoredTensors>> files);

}  // namespace ck
