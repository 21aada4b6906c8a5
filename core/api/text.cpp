#include <cstdlib>

#include "api/handles.hpp"
#include "language/reply_formats.hpp"
#include "language/reply_stream.hpp"

using namespace ck;
using namespace ck::api;

struct ck_text_stream {  // NOLINT(readability-identifier-naming): the public header names it.
  std::shared_ptr<const Tokenizer> tokenizer;
  ReplyStream stream;
  /// Its text is the latest piece.
  Reply reply;
};

namespace {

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
    Reply& reply = required(stream, "stream").reply;
    reply = {};
    take(stream->stream, reply);
    if (bytes != nullptr) *bytes = reply.text.size();
    *piece = reply.text.c_str();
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
    hand_over<int32_t>(tokenizer_of(required(model, "model"))->encode({given.begin(), given.end()}, options),
                       tokens, count);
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
    tokenizer_of(required(model, "model"));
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
    hand_over<char>(tokenizer_of(required(model, "model"))->decode(given), text, bytes);
  });
}

ck_status ck_text_stream_new(const ck_model* model, const int32_t* earlier, size_t count,
                             ck_text_stream** stream) {
  return guard([&] {
    clear_results(stream);
    const std::span<const int32_t> given = list_of(earlier, count, "earlier");
    const std::shared_ptr<const Tokenizer> tokenizer = tokenizer_of(required(model, "model"));
    // The text of any other reply is just that of its tokens.
    const bool has_channels = given.empty() && ReasoningFormat::of(*tokenizer).channels;
    const ReplyOptions options{.is_chat = has_channels, .continues = !given.empty()};
    *stream = new ck_text_stream{tokenizer, ReplyStream(*tokenizer, options, given)};
  });
}

ck_status ck_text_stream_push(ck_text_stream* stream, int32_t token, const char** piece, size_t* bytes) {
  return next_piece(stream, piece, bytes, [&](ReplyStream& text, Reply& reply) { text.push(token, reply); });
}

ck_status ck_text_stream_finish(ck_text_stream* stream, const char** piece, size_t* bytes) {
  return next_piece(stream, piece, bytes, [](ReplyStream& text, Reply& reply) { text.finish(reply); });
}

void ck_text_stream_free(ck_text_stream* stream) { delete stream; }
