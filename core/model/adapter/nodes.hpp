#pragma once

#include "model/adapter/adaptation.hpp"

namespace ck::peft {

/// The graph with two more nodes for each update: the narrow A(x), and B's product, which adds the base's
/// result in passing. Fails on a weight that is read by anything but a plain `linear` or `embedding`.
Graph with_adapter_nodes(const Adaptation& adaptation);

}  // namespace ck::peft
