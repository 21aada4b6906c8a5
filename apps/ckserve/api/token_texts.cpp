#include "http_api/token_texts.hpp"

#include <utility>

#include <boost/json/value.hpp>
#include <fmt/core.h>

#include "support/utf8.hpp"
#include "text/text_stream.hpp"

namespace ck::http_api {

TokenTexts::TokenTexts(const Tokenizer* tokenizer) : tokenizer_(tokenizer) {
  if (tokenizer == nullptr) return;
  for (std::string& spelling : tokenizer->special_tokens()) {
    const TokenId id = tokenizer->find(spelling).value();
    special_[id] = std::move(spelling);
  }
}

std::string TokenTexts::bytes(TokenId id) const {
  if (is_special(id)) return special_.at(id);
  return tokenizer_ != nullptr ? TextStream::bytes_of(*tokenizer_, id, /*first=*/false).value_or("") : "";
}

boost::json::array TokenTexts::byte_list(TokenId id) const {
  boost::json::array list;
  for (const unsigned char byte : bytes(id)) list.emplace_back(byte);
  return list;
}

std::string TokenTexts::name(TokenId id) const {
  std::string text = bytes(id);
  if (text.empty()) return fmt::format("token_id:{}", id);
  if (utf8::valid_size(text) == text.size()) return text;
  std::string escaped = "bytes:";
  for (const unsigned char byte : text) escaped += fmt::format("\\x{:02x}", byte);
  return escaped;
}

std::string TokenTexts::decode(std::span<const TokenId> ids) const {
  if (tokenizer_ == nullptr) return {};
  TextStream stream(*tokenizer_);
  std::string text;
  for (const TokenId id : ids) text += is_special(id) ? stream.finish() + special_.at(id) : stream.push(id);
  return text + stream.finish();
}

}  // namespace ck::http_api
