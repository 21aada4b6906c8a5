// SentencePiece's tokenizer.model: a Protocol Buffers message.
#pragma once

#include <string>
#include <vector>

#include "support/file.hpp"

namespace ck {

struct SentencePieceModel {
  enum class Type { normal = 1, unknown = 2, control = 3, user_defined = 4, unused = 5, byte = 6 };
  struct Piece {
    std::string text;
    float score = 0;
    Type type = Type::normal;
  };

  /// Fails unless the file holds a BPE model whose pieces are distinct, and valid UTF-8.
  static SentencePieceModel read(const fs::path& path);

  // The defaults are the format's.
  std::vector<Piece> pieces;  ///< By id.
  /// The spellings, or empty where the model has no such piece.
  std::string unknown = "<unk>", bos = "<s>", eos = "</s>";
  bool byte_fallback = false;
  bool maps_characters = false;
  bool add_dummy_prefix = true;
  bool remove_extra_whitespaces = true;
  bool escape_whitespaces = true;
};

}  // namespace ck
