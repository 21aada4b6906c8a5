// The input is a GGUF file, or an object with the "keys" and the "tensors" of one.
#include <algorithm>

#include "fuzzer.hpp"
#include "inputs.hpp"
#include "language/gguf_language.hpp"
#include "ops/validate.hpp"
#include "support/json.hpp"
#include "tokenizing.hpp"
#include "weights.hpp"

namespace ck::fuzz {
namespace {

using gguf::ValueType;

constexpr uint64_t alignment = 32;
constexpr uint64_t max_data_bytes = 1 << 22;

json::value described(const gguf::Entry& entry) {
  if (entry.type == ValueType::boolean) return entry.boolean();
  json::array items;
  if (entry.type == ValueType::string) {
    if (!entry.is_list) return json::string(entry.string());
    for (const std::string_view item : entry.strings()) items.emplace_back(item);
    return items;
  }
  for (const double item : entry.numbers()) {
    items.push_back(entry.type == ValueType::f32 ? json::value(item)
                                                 : json::value(static_cast<int64_t>(item)));
  }
  return entry.is_list ? items : items[0];
}

/// A tensor is the number of its type, and then its extents.
std::string described(const gguf::File& file) {
  json::object keys;
  json::object tensors;
  for (const auto& [key, entry] : file.metadata.entries) {
    if (key != "general.alignment") keys[key] = described(entry);
  }
  for (const auto& [name, tensor] : file.tensors) {
    json::array& numbers = tensors[name].emplace_array();
    numbers.insert(numbers.end(), tensor.shape.rbegin(), tensor.shape.rend());
    numbers.insert(numbers.begin(), tensor.dtype == DType::q8_0 ? 8 : 0);
  }
  return json::serialize(json::object{{"keys", keys}, {"tensors", tensors}});
}

class Writer {
 public:
  explicit Writer(const Json& description) {
    const auto keys = description.at("keys").members();
    const auto tensors = description.at("tensors").members();
    put<uint32_t>(3);
    put<uint64_t>(tensors.size());
    put<uint64_t>(keys.size());
    for (const auto& [key, value] : keys) put_entry(key, value);
    for (const auto& [name, numbers] : tensors) put_tensor(name, numbers.items());
  }

  void write(const fs::path& path) const {
    fs::resize_file(write_file(path, header_), header_.size() + alignment + std::min(end_, max_data_bytes));
  }

 private:
  template <class T>
  void put(T value) {
    header_.append(reinterpret_cast<const char*>(&value), sizeof value);
  }

  void put_string(std::string_view text) {
    put<uint64_t>(text.size());
    header_ += text;
  }

  void put_entry(std::string_view key, const Json& value) {
    const std::vector<Json> items = value.is_array() ? value.items() : std::vector{value};
    const Json& first = items.empty() ? value : items[0];
    const ValueType number = first.is_integer_literal() ? ValueType::i64 : ValueType::f64;
    const ValueType type = first.is_string() ? ValueType::string
                           : first.is_bool() ? ValueType::boolean
                                             : number;
    put_string(key);
    if (value.is_array()) put(ValueType::array);
    put(type);
    if (value.is_array()) put<uint64_t>(items.size());
    for (const Json& item : items) {
      if (type == ValueType::string) put_string(item.string());
      if (type == ValueType::boolean) put(item.boolean());
      if (type == ValueType::i64) put(item.integer());
      if (type == ValueType::f64) put(item.number());
    }
  }

  // Room for fp32 is room for any type.
  void put_tensor(std::string_view name, const std::vector<Json>& numbers) {
    if (numbers.empty()) return;
    put_string(name);
    put<uint32_t>(numbers.size() - 1);
    uint64_t bytes = sizeof(float);
    for (const Json& extent : std::span(numbers).subspan(1)) {
      put(extent.integer());
      bytes *= extent.integer();
    }
    put<uint32_t>(numbers[0].integer());
    put(end_);
    end_ += (bytes + alignment - 1) / alignment * alignment;
  }

  std::string header_ = "GGUF";
  uint64_t end_ = 0;
};

}  // namespace

std::vector<std::string> sources() {
  return {"core/formats/gguf", "core/model/gguf", "core/model/families", "core/language/gguf_language.cpp"};
}

std::vector<std::string> seeds() {
  std::vector<std::string> seeds{text_of(fixture("gguf/models/llama_v2/model.gguf")),
                                 text_of(fixture("gguf/tokenizers/llama2.gguf"))};
  for (const fs::path& file : fixtures("gguf", ".gguf")) {
    if (file.filename() == "model.gguf" || file.parent_path().filename() == "tokenizers")
      seeds.push_back(described(gguf::File::read(file)));
  }
  for (const fs::path& file : fixtures("encoders", ".gguf")) {
    if (file.filename() == "model.gguf") seeds.push_back(described(gguf::File::read(file)));
  }
  return seeds;
}

void run(std::string_view input) {
  const fs::path path = empty_folder() / "model.gguf";
  if (input.starts_with('{')) {
    Writer(Json::parse(input, "description")).write(path);
  } else {
    write_file(path, input);
  }
  const gguf::File file = gguf::File::read(path);
  attempt([&] { gguf::read_generation_config(file); });
  attempt([&] { gguf::read_chat_template(file); });
  attempt([&] { exercise(gguf::read_tokenizer(file), std::string(sample_text)); });
  if (file.tensors.empty()) return;
  static const OpRegistry ops;
  const Model model =
      open_model(path, {.dtype = input.size() % 2 == 0 ? std::optional(DType::bf16) : std::nullopt});
  validate(model.graph, ops);
  read_weights(model);
}

}  // namespace ck::fuzz
