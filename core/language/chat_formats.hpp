// A GGUF file may give the name of a chat format in place of a template.
#pragma once

#include <string>
#include <string_view>

namespace ck::gguf {

/// Whether the text has no Jinja tag, and so could not show a message.
bool is_format_name(std::string_view chat_template);

/// A Jinja template that renders what llama.cpp renders for the name. Fails on an unknown one.
std::string template_of_format(std::string_view name);

}  // namespace ck::gguf
