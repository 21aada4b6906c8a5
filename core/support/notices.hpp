// Standard error belongs to the program, so a library has to keep off it.
#pragma once

namespace ck {

using NoticeHandler = void (*)(const char* line, void* context);

/// From now on notify() and warn() call `handler`, or nothing for null, and no progress bar is drawn.
/// It is called by one thread at a time.
void redirect_notices(NoticeHandler handler, void* context);
bool notices_are_redirected();

}  // namespace ck
