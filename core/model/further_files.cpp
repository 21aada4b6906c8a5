#include "model/further_files.hpp"

#include "support/error.hpp"

namespace ck {
namespace {

class CheckpointAndFiles final : public WeightSource {
 public:
  CheckpointAndFiles(std::shared_ptr<const WeightSource> checkpoint,
                     ByName<std::shared_ptr<const StoredTensors>> files)
      : checkpoint_(std::move(checkpoint)), files_(std::move(files)) {}

  void check(const Buffer& weight, const Shape& shape) const override {
    home_of(weight).check(weight, shape);
  }
  RowReader open(const Buffer& weight, const Shape& shape) const override {
    return home_of(weight).open(weight, shape);
  }
  bool reads_in_place(const Buffer& weight) const override {
    return (checkpoint_ || reads_further_file(weight)) && home_of(weight).reads_in_place(weight);
  }
  bool converts(const Buffer& weight) const override { return home_of(weight).converts(weight); }

 private:
  const WeightSource& home_of(const Buffer& weight) const {
    if (reads_further_file(weight)) return *files_.at(weight.source->file);
    if (!checkpoint_) fail(Remedy::give_weights, "the model has no checkpoint");
    return *checkpoint_;
  }

  std::shared_ptr<const WeightSource> checkpoint_;
  ByName<std::shared_ptr<const StoredTensors>> files_;
};

}  // namespace

std::shared_ptr<const WeightSource> with_further_files(std::shared_ptr<const WeightSource> checkpoint,
                                                       ByName<std::shared_ptr<const StoredTensors>> files) {
  if (files.empty()) return checkpoint;
  return std::make_shared<CheckpointAndFiles>(std::move(checkpoint), std::move(files));
}

}  // namespace ck
