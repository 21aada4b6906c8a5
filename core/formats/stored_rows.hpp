// Reads a weight's rows from the tensors that hold them.
#pragma once

#include <vector>

#include "formats/stored_tensors.hpp"
#include "ir/source_layout.hpp"

namespace ck {

/// `pieces` are the source's tensors, whose shapes have been checked. The reader allocates only for a stack
/// that is stored transposed.
RowReader open_stored_rows(std::vector<StoredTensor> pieces, const SourceLayout& layout, const Shape& shape,
                           DType dtype);

}  // namespace ck
