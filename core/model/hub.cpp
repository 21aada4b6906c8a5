#include "model/hub.hpp"

#include "support/error.hpp"

namespace ck {

Snapshot fetch_snapshot(std::string_view name, HubFiles /*wanted*/) {
  fail("{}: downloading is not supported yet; name a local folder", name);
}

}  // namespace ck
