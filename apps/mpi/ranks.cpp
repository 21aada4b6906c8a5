// Ranks over MPI. An MPI library moves data only while it is being called, so a thread of our own keeps
// calling it while the kernels run. MPI's errors end the whole job.
#include "host/ranks.hpp"

#include <mpi.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

namespace ck {
namespace {

/// Bounds MPI's scratch memory, and keeps counts within an int.
constexpr size_t message_bytes = 16 << 20;

class MpiRanks final : public Ranks {
 public:
  MpiRanks() {
    MPI_Comm_rank(MPI_COMM_WORLD, &index_);
    MPI_Comm_size(MPI_COMM_WORLD, &count_);
    thread_ = std::jthread([this](const std::stop_token& stop) { serve(stop); });
  }

  int index() const override { return index_; }
  int count() const override { return count_; }

  void start_sum(std::span<float> values) override { submit_sum(values, MPI_FLOAT); }

  void sum(std::span<double> values) override {
    submit_sum(values, MPI_DOUBLE);
    wait();
  }

  void broadcast_from(int rank, std::span<std::byte> bytes) override {
    submit(bytes, [rank](void* data, int size, MPI_Request* request) {
      MPI_Ibcast(data, size, MPI_BYTE, rank, MPI_COMM_WORLD, request);
    });
    wait();
  }

  void leave() override {
    // No rank may exit while the leader is writing.
    double nothing = 0;
    sum({&nothing, 1});
    stop_serving();
    MPI_Finalize();
  }

  void abort(int exit_code) override {
    stop_serving();
    MPI_Abort(MPI_COMM_WORLD, exit_code);
  }

 private:
  using Job = std::function<void(MPI_Request*)>;

  template <class Value>
  void submit_sum(std::span<Value> values, MPI_Datatype type) {
    submit(values, [type](void* data, int size, MPI_Request* request) {
      MPI_Iallreduce(MPI_IN_PLACE, data, size, type, MPI_SUM, MPI_COMM_WORLD, request);
    });
  }

  template <class Value>
  void submit(std::span<Value> values, const auto& start) {
    const std::lock_guard lock(mutex_);
    while (!values.empty()) {
      const auto part = values.first(std::min(values.size(), message_bytes / sizeof(Value)));
      jobs_.emplace_back(
          [=](MPI_Request* request) { start(part.data(), static_cast<int>(part.size()), request); });
      values = values.subspan(part.size());
    }
    changed_.notify_all();
  }

  void wait() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return jobs_.empty(); });
  }

  void serve(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (changed_.wait(lock, stop, [this] { return !jobs_.empty(); }) && !stop.stop_requested()) {
      const Job job = jobs_.front();
      lock.unlock();
      complete(job, stop);
      lock.lock();
      jobs_.pop_front();
      changed_.notify_all();
    }
  }

  // MPI_Wait would spin, and so take a core from the kernels.
  static void complete(const Job& job, const std::stop_token& stop) {
    constexpr int polls_between_naps = 16;
    MPI_Request request = MPI_REQUEST_NULL;
    job(&request);
    for (int done = 0, polls = 1; done == 0 && !stop.stop_requested();
         polls = (polls + 1) % polls_between_naps) {
      if (polls == 0) std::this_thread::sleep_for(std::chrono::microseconds(200));
      MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    }
  }

  void stop_serving() {
    thread_.request_stop();
    thread_.join();
  }

  int index_ = 0;
  int count_ = 1;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  /// The first stays here until it is complete.
  std::deque<Job> jobs_;
  std::jthread thread_;
};

}  // namespace
}  // namespace ck

/// The number in its name rises with any change to the class Ranks.
extern "C" [[gnu::visibility("default")]] ck::Ranks* ckernel_mpi_ranks_2() {
  int threading = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &threading);
  return threading < MPI_THREAD_SERIALIZED ? nullptr : new ck::MpiRanks;
}
