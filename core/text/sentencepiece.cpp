#include "text/sentencepiece.hpp"

#include <bit>
#include <cmath>
#include <string_view>
#include <unordered_set>

#include "support/error.hpp"
#include "support/text_file.hpp"
#include "support/utf8.hpp"
#include "text/tokenizer_spec.hpp"

namespace ck {
namespace {

constexpr int64_t max_model_bytes = 100'000'000;

/// One field of a message. It has a value or bytes, and the other is zero or empty.
struct ProtoField {
  uint64_t number = 0;
  uint64_t value = 0;
  std::string_view bytes;
};

std::string_view take_bytes(std::string_view& rest, uint64_t count) {
  if (count > rest.size()) fail("it ends within a field; the download may be incomplete");
  const std::string_view bytes = rest.substr(0, count);
  rest.remove_prefix(count);
  return bytes;
}

uint64_t take_varint(std::string_view& rest) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const auto byte = static_cast<uint8_t>(take_bytes(rest, 1)[0]);
    value |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return value;
  }
  fail("it is not a SentencePiece model: a number has over 64 bits");
}

uint64_t take_fixed(std::string_view& rest, int size) {
  const std::string_view bytes = take_bytes(rest, size);
  uint64_t value = 0;
  for (int at = 0; at < size; ++at) value |= uint64_t{static_cast<uint8_t>(bytes[at])} << (8 * at);
  return value;
}

ProtoField take_field(std::string_view& rest) {
  const uint64_t key = take_varint(rest);
  ProtoField field{.number = key >> 3};
  switch (key & 7) {
    case 0:
      field.value = take_varint(rest);
      break;
    case 1:
      field.value = take_fixed(rest, 8);
      break;
    case 2:
      field.bytes = take_bytes(rest, take_varint(rest));
      break;
    case 5:
      field.value = take_fixed(rest, 4);
      break;
    default:
      fail("it is not a SentencePiece model: a field has the wire type {}", key & 7);
  }
  return field;
}

std::string piece_text(std::string_view bytes) {
  if (utf8::valid_size(bytes) < bytes.size()) fail("a piece is not valid UTF-8");
  return std::string(bytes);
}

SentencePieceModel::Piece read_piece(std::string_view rest) {
  using Type = SentencePieceModel::Type;
  SentencePieceModel::Piece piece;
  while (!rest.empty()) {
    const ProtoField field = take_field(rest);
    if (field.number == 1) piece.text = piece_text(field.bytes);
    if (field.number == 2) piece.score = std::bit_cast<float>(static_cast<uint32_t>(field.value));
    if (field.number != 3) continue;
    if (field.value < 1 || field.value > static_cast<int>(Type::byte))
      fail("the type {} is unknown", field.value);
    piece.type = static_cast<Type>(field.value);
  }
  if (piece.text.empty()) fail("it is empty");
  if (std::isnan(piece.score)) fail("its score is not a number");
  return piece;
}

void read_trainer_spec(std::string_view rest, SentencePieceModel& model) {
  constexpr uint64_t bpe = 2;
  uint64_t model_type = 1;
  std::vector<std::string*> absent;
  while (!rest.empty()) {
    const ProtoField field = take_field(rest);
    const bool negative = static_cast<int64_t>(field.value) < 0;
    if (field.number == 3) model_type = field.value;
    if (field.number == 35) model.byte_fallback = field.value != 0;
    if (field.number == 40 && negative) absent.push_back(&model.unknown);
    if (field.number == 41 && negative) absent.push_back(&model.bos);
    if (field.number == 42 && negative) absent.push_back(&model.eos);
    if (field.number == 45) model.unknown = piece_text(field.bytes);
    if (field.number == 46) model.bos = piece_text(field.bytes);
    if (field.number == 47) model.eos = piece_text(field.bytes);
  }
  for (std::string* spelling : absent) spelling->clear();
  if (model_type != bpe)
    fail("only BPE is supported, and this model is of {}", model_type == 1 ? "type Unigram" : "another type");
}

void read_normalizer_spec(std::string_view rest, SentencePieceModel& model) {
  while (!rest.empty()) {
    const ProtoField field = take_field(rest);
    if (field.number == 2) model.maps_characters = !field.bytes.empty();
    if (field.number == 3) model.add_dummy_prefix = field.value != 0;
    if (field.number == 4) model.remove_extra_whitespaces = field.value != 0;
    if (field.number == 5) model.escape_whitespaces = field.value != 0;
  }
}

SentencePieceModel parse_model(std::string_view rest) {
  SentencePieceModel model;
  bool has_trainer = false;
  bool has_normalizer = false;
  while (!rest.empty()) {
    const ProtoField field = take_field(rest);
    if (field.number == 1) {
      if (std::ssize(model.pieces) > max_token_id) fail("its ids are over the limit of {}", max_token_id);
      model.pieces.push_back(
          about(fmt::format("piece {}", model.pieces.size()), [&] { return read_piece(field.bytes); }));
    }
    if (field.number == 2) read_trainer_spec(field.bytes, model);
    if (field.number == 3) read_normalizer_spec(field.bytes, model);
    has_trainer |= field.number == 2;
    has_normalizer |= field.number == 3;
  }
  if (model.pieces.empty()) fail("it is not a SentencePiece model: it has no pieces");
  // The settings come last, and a message that is cut between two fields is still well formed.
  if (!has_trainer || !has_normalizer) fail("its settings are missing; the download may be incomplete");
  std::unordered_set<std::string_view> seen;
  for (const SentencePieceModel::Piece& piece : model.pieces) {
    if (!seen.insert(piece.text).second) fail("the piece \"{:.80}\" comes twice", piece.text);
  }
  return model;
}

}  // namespace

SentencePieceModel SentencePieceModel::read(const fs::path& path) {
  const std::string bytes = read_bytes(path, max_model_bytes);
  return about(path.string(), [&] {
    // A model begins with its first piece, whose key is this byte.
    if (!bytes.starts_with('\n')) {
      const std::string_view format = mistaken_format(bytes);
      fail("it is not a SentencePiece model{}{}", format.empty() ? "" : ": ", format);
    }
    return parse_model(bytes);
  });
}

}  // namespace ck
