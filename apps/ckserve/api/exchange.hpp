// What a request comes to: a response, or work for a model and the way to turn its results into one.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "encode/encoder_job.hpp"
#include "generate/request.hpp"

namespace ck::http_api {

/// Its body is JSON.
struct Response {
  int status = 200;
  std::string body;
  /// With 405, the value of the Allow header.
  std::string_view allow = {};
};

using Submission = PreparedRequest;

/// One request for generated text. One thread uses it at a time, and no call blocks.
///
/// A stream is text/event-stream with status 200, and its body is all that `update`, `keep_alive` and `fail`
/// give, in order. For a whole answer they give nothing.
class Exchange {
 public:
  virtual ~Exchange() = default;

  /// Its place in the list of models.
  virtual size_t model() const = 0;
  virtual bool streams() const = 0;
  /// At least one: there are more with `n`, or a list of prompts. Each fits the model's context and
  /// vocabulary. Call it once.
  virtual std::vector<Submission> take_submissions() = 0;

  /// Takes in what submission `index` has come to, as often as wanted, and last once it has ended. It keeps
  /// no reference. An error in the generation ends the whole exchange, as `fail` does.
  virtual std::string update(size_t index, const Generation& generation) = 0;
  /// An event that adds nothing, for clients that give up on a silent stream.
  virtual std::string keep_alive() = 0;
  /// Ends it with an error of the server's own, as at a shutdown.
  virtual std::string fail(int status, std::string_view message) = 0;

  /// From then on the calls above give nothing. After a failure, cancel the submissions that are left.
  virtual bool done() const = 0;
  /// Once it is done: the whole answer, or the error. Of a stream that went well, only the status.
  virtual Response response() = 0;
};

/// One request for vectors or scores.
struct EncoderExchange {
  /// Its place in the list of models.
  size_t model = 0;
  EncoderJob job;
  /// Takes the job, once it is finished. Any thread may call it.
  std::function<Response(const EncoderJob&)> respond;
};

}  // namespace ck::http_api
