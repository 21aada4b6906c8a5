#include <cstdlib>

#include "api/handles.hpp"
#include "text/text_stream.hpp"

using namespace ck;
using namespace ck::api;

struct ck_text_stream {  // NOLINT(readability-identifier-naming): the public header names it.
  /// Holds the stream's tokenizer.
  std::shared_ptr<const Language> language;
  TextStream stream;
  std::string piece;
};

namespace {

const Tokenizer& tokenizer_of(const ck_model* model) {
  const Language& language = *required(model, "model").language;
  if (language.tokenizer() == nullptr) fail("{}", language.tokenizer_problem());
  return *language.tokenizer();
}

/// A copy for ck_free(), with a zero after its end.
template <class T>
void hand_over(std::span<const T> items, T** copy, size_t* count) {
  *copy = static_cast<T*>(std::calloc(items.size() + 1, sizeof(T)));
  if (*copy == nullptr) throw std::bad_alloc();
  std::ranges::copy(items, *copy);
  if (count != nullptr) *count = items.size();
}

ck_status next_piece(ck_text_stream* stream, const char** piece, size_t* bytes, const auto& take) {
  return guard([&] {
    if (bytes != nullptr) *bytes = 0;
    clear_results(piece);
    std::string text = take(required(stream, "stream").stream);
    if (bytes != nullptr) *bytes = text.size();
    stream->piece = std::move(text);
    *piece = stream->piece.c_str();
  });
}

}  // namespace

ck_status ck_model_tokenize(const ck_model* model, const char* text, size_t bytes, uint64_t flags,
                            int32_t** tokens, size_t* count) {
  return guard([&] {
    clear_results(tokens, count);
    check_flags(flags, CK_TOKENIZE_BARE | CK_TOKENIZE_LITERAL);
    const std::span<const char> given = list_of(text, bytes, "text");
    EncodeOptions options{.add_special_tokens = (flags & CK_TOKENIZE_BARE) == 0};
    if ((flags & CK_TOKENIZE_LITERAL) != 0) options.literal.push_back({0, bytes});
    hand_over<int32_t>(tokenizer_of(model).encode({given.begin(), given.end()}, options), tokens, count);
  });
}

ck_status ck_model_tokenize_chat(const ck_model* model, const ck_message* messages, size_t message_count,
                                 int32_t** tokens, size_t* count) {
  return guard([&] {
    clear_results(tokens, count);
    std::vector<ChatMessage> chat;
    for (const ck_message& message : list_of(messages, message_count, "messages")) {
      chat.push_back({required_text(message.role, "role"), required_text(message.content, "content")});
    }
    tokenizer_of(model);
    if (!model->language->chats()) fail("{}", model->chat_problem);
    hand_over<int32_t>(model->language->encode(chat), tokens, count);
  });
}

ck_status ck_model_detokenize(const ck_model* model, const int32_t* tokens, size_t count, char** text,
                              size_t* bytes) {
  return guard([&] {
    if (bytes != nullptr) *bytes = 0;
    clear_results(text);
    const std::span<const int32_t> given = list_of(tokens, count, "tokens");
    hand_over<char>(tokenizer_of(model).decode(given), text, bytes);
  });
}

ck_status ck_text_stream_new(const ck_model* model, const int32_t* earlier, size_t count,
                             ck_text_stream** stream) {
  return guard([&] {
    clear_results(stream);
    const std::span<const int32_t> given = list_of(earlier, count, "earlier");
    TextStream started(tokenizer_of(model), given);
    *stream = new ck_text_stream{model->language, std::move(started)};
  });
}

ck_status ck_text_stream_push(ck_text_stream* stream, int32_t token, const char** piece, size_t* bytes) {
  return next_piece(stream, piece, bytes, [&](TextStream& text) { return text.push(token); });
}

ck_status ck_text_stream_finish(ck_text_stream* stream, const char** piece, size_t* bytes) {
  return next_piece(stream, piece, bytes, [](TextStream& text) { return text.finish(); });
}

void ck_text_stream_free(ck_text_stream* stream) { delete stream; }
