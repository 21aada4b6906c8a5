#include <csignal>

#include <boost/json/value.hpp>

#include "service/service.hpp"
#include "support/printable_json.hpp"

namespace ck::serve {
namespace {

void announce(const std::string& url, const Models& models, bool as_json) {
  cli::report(fmt::format("ckserve: listening on {}\n", url));
  if (!as_json) return;
  boost::json::array names;
  for (const http_api::ServedModel& model : models.served()) names.emplace_back(model.name);
  cli::print(printable_json(boost::json::object{{"url", url}, {"models", std::move(names)}}) + "\n");
}

int run(const cli::Arguments& arguments) {
  const std::optional<ServeOptions> options = read_options(arguments);
  if (!options) return cli::success;
  // Whoever reads the log may leave.
  std::signal(SIGPIPE, SIG_IGN);
  Service service(*options);
  // It listens first, so that a busy port is told before a long load.
  const http::Server server(options->address, options->port, options->limits, service);
  announce(server.url(), service.load(), options->compute.json);
  service.run();
  return cli::success;
}

}  // namespace
}  // namespace ck::serve

int main(int argc, char** argv) { return ck::cli::run_main("ckserve", argc, argv, ck::serve::run); }
