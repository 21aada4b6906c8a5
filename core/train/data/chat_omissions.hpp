// A template ignores what it does not know, and the model would then learn answers without their reasons.
#pragma once

#include <ctime>

#include "chat/chat_template.hpp"

namespace ck {

/// Fails, naming the key, if the template leaves a message, the tools or the documents out of the prompts.
void refuse_omissions(const Chat& chat, const ChatTemplate& chat_template, std::time_t now);

/// Fails if the whole chat, as it is rendered, lacks a part of an answer from the place `first` on.
void refuse_partial_answers(const Chat& chat, size_t first, const ChatTemplate& chat_template,
                            std::time_t now);

/// Whether speakers have names, and the template writes none of them.
bool omits_names(const Chat& chat, const ChatTemplate& chat_template, std::time_t now);

/// Whether `other` gives this very `text`. One that the template refuses does not.
bool renders_as(std::string_view text, const Chat& other, bool add_generation_prompt,
                const ChatTemplate& chat_template, std::time_t now);

}  // namespace ck
