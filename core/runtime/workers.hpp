#pragma once

#include <functional>
#include <memory>

namespace ck {

inline constexpr int max_threads = 1024;

/// A TBB arena of a fixed size.
class Workers {
 public:
  /// 0 asks for the default thread count.
  explicit Workers(int count);
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  ~Workers();

  int count() const { return count_; }

  /// Calls `work` once for each worker number, 0 on this thread, and returns when all have.
  /// TBB does not promise that the calls overlap, so none may wait for another to start.
  void run(const std::function<void(int worker)>& work);

 private:
  struct Tbb;
  int count_;
  std::unique_ptr<Tbb> tbb_;
};

}  // namespace ck
