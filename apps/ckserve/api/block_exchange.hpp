#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "http_api/text_exchange.hpp"

namespace ck::http_api {

/// One answer as a list of blocks, of which a stream has one open at a time: Anthropic's messages, and
/// OpenAI's responses. There is always at least one, if only of empty text.
class BlockExchange : public TextExchange {
 protected:
  enum class Kind { reasoning, text, call };
  struct Block {
    Kind kind;
    /// For a call, its arguments.
    std::string text = {};
    std::string call_id = {}, name = {};
  };

  BlockExchange(Order order, Dialect dialect, bool shows_reasoning);

  /// Each is about block(). `whole` is false for the one in which the answer was cut.
  virtual void open_block() = 0;
  virtual void extend_block(std::string_view text) = 0;
  virtual void close_block(bool whole) = 0;

  /// The one that is open, if has_block().
  const Block& block() const { return blocks_.back(); }
  bool has_block() const { return !blocks_.empty(); }
  size_t block_index() const { return blocks_.size() - 1; }
  /// Known in finish().
  Finish ending() const { return ending_; }
  const std::string& stop_string() const { return stop_string_; }

 private:
  void advance(size_t index, const Generation& generation) final;
  void start(Block next);
  void add(Kind kind, std::string_view text);
  void add_news(Kind kind, const Reply& reply);

  bool shows_reasoning_;
  std::vector<Block> blocks_;
  /// How much has been taken of each, and of the last call's arguments.
  size_t reasoning_ = 0, content_ = 0, calls_ = 0, arguments_ = 0;
  Finish ending_ = Finish::stop;
  std::string stop_string_;
};

}  // namespace ck::http_api
