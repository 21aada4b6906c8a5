// Signals that would end a run become requests for a checkpoint.
#pragma once

namespace ck::cli {

/// Until the first call of should_stop() there is nothing to save, and they end the process at once.
void handle_stop_signals();
bool should_stop();
/// 128 plus the first signal that came, or 0.
int signal_exit_code();

}  // namespace ck::cli
