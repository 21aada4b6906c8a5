// The type of each tensor in an exported file.
#pragma once

#include "convert/gguf_export.hpp"
#include "convert/gguf_form.hpp"

namespace ck {

/// Sets the dtypes of the form's tensors. Warns if weights that are stored quantised will be rounded again.
void choose_tensor_types(const ExportSource& source, const gguf::Description& description,
                         std::optional<DType> dtype, GgufForm& form);

/// `general.file_type`, by which programs name the file's mix. None if they have no name for it.
std::optional<int64_t> file_type_of(const GgufForm& form, const gguf::Metadata& source,
                                    std::optional<DType> dtype);

}  // namespace ck
