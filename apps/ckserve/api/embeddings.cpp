// OpenAI's /v1/embeddings.
#include <span>
#include <string>
#include <utility>

#include <openssl/evp.h>

#include "http_api/encoder_inputs.hpp"
#include "http_api/limits.hpp"

namespace ck::http_api {
namespace {

std::string base64_of(std::span<const float> numbers) {
  std::string text((numbers.size_bytes() + 2) / 3 * 4 + 1, '\0');
  text.resize(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                              reinterpret_cast<const unsigned char*>(numbers.data()),
                              static_cast<int>(numbers.size_bytes())));
  return text;
}

json::object embeddings_json(const EncoderJob& job, bool as_base64) {
  json::array data;
  for (size_t index = 0; index < job.inputs().size(); ++index) {
    const std::span<const float> vector = job.result(index);
    json::object entry = entry_for(job, index);
    entry["object"] = "embedding";
    if (as_base64) {
      entry["embedding"] = base64_of(vector);
    } else {
      entry["embedding"] = json::array(vector.begin(), vector.end());
    }
    data.emplace_back(std::move(entry));
  }
  return {{"object", "list"}, {"data", std::move(data)}};
}

}  // namespace

Outcome embeddings(const Call& call) {
  const Json& body = call.body;
  EncoderInputs inputs(call, ModelTask::embed);
  const EncoderLanguage& encoder = *inputs.model().encoder;
  refuse_keys(body, {{"embed_dtype", R"("float32")"}, {"output_dtype", R"("float")"}, {"embd_normalize"}});
  refuse_keys(body, {{"output_dimension"}}, R"(this is not supported; use "dimensions")");
  if (encoder.normalizes())
    refuse_keys(body, {{"normalize", "true"}}, "this model's vectors always have length 1");
  const std::string_view format = body.string_or("encoding_format", "float");
  if (format != "float" && format != "base64") body.at("encoding_format").reject("expected float or base64");

  ResultOptions options{.normalize = body.boolean_or("normalize", false)};
  if (const auto dimensions = body.find("dimensions"))
    options.dimensions = dimensions->integer(1, encoder.width());
  for (const Json& item : batch_of(body.at("input"), max_encoder_inputs)) inputs.add(item);
  return std::move(inputs).exchange(options, [as_base64 = format == "base64"](const EncoderJob& job) {
    return embeddings_json(job, as_base64);
  });
}

}  // namespace ck::http_api
