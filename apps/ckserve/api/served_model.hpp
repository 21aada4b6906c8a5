#pragma once

#include <cstdint>
#include <string>

#include "encode/encoder_language.hpp"
#include "generate/settings.hpp"

namespace ck::http_api {

/// One name by which clients can ask for a model. It has either a language or an encoder.
struct ServedModel {
  std::string name;
  /// For an adapter, the name of its base.
  std::string parent;
  const Language* language = nullptr;
  const EncoderLanguage* encoder = nullptr;
  /// With a language: those of its scheduler, and what a request gets where it says nothing.
  int64_t context = 0;
  int64_t vocab = 0;
  RequestSettings defaults;
};

}  // namespace ck::http_api
