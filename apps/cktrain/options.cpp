#include "options.hpp"

#include <set>
#include <sstream>

namespace ck::cli {
namespace {

constexpr int64_t max_batch = 1 << 16;
constexpr double below_one = 0.999999;

/// Declares the options, and keeps those that cannot go straight into their places.
class Parser {
 public:
  explicit Parser(TrainArguments& arguments) : to_(arguments), settings_(arguments.settings) {
    add_files();
    add_data();
    add_steps();
    add_optimiser();
    add_lora();
    to_.model.add_to(line_,
                     "fp32, or bf16 for mixed precision. With --lora also a quantised one, such as q4_0. "
                     "Default: as stored, and fp32 for fp16");
    to_.compute.add_kernel_options_to(line_);
    line_.flag("recompute", to_.recompute,
               "Save memory by running each layer twice. Default: if memory needs it");
    line_.flag("explain", to_.explain, "Show each node's kernel, and why the others were not used");
    line_.flag("profile", to_.profile, "Report time, GFLOP/s and GB/s for each op");
  }

  bool parse(const Arguments& arguments) {
    if (!line_.parse(arguments)) return false;
    check();
    settings_.shuffle = !in_order_;
    settings_.epochs = epochs_.value_or(settings_.epochs);
    // PEFT's word for the default.
    if (targets_.size() == 1) targets_.erase("all-linear");
    if (rank_) {
      settings_.lora = {
          *rank_, alpha_.value_or(2 * static_cast<double>(*rank_)), {targets_.begin(), targets_.end()}};
      settings_.lora->alpha_is_given = alpha_.has_value();
      settings_.lora->dropout = lora_dropout_;
    }
    return true;
  }

 private:
  void add_files() {
    line_.text("data", "FILE", settings_.data,
               "Plain text, or records as JSON Lines, a JSON array, CSV or TSV");
    line_.text("out,o", "DIR", to_.run.out,
               "A new or empty folder for the model, the metrics and the checkpoint");
    line_.flag("resume", to_.run.resume,
               "Go on from the checkpoint there. Repeat the other options; --steps or --epochs may grow");
    line_.integer("checkpoint-every", to_.run.checkpoint_every, 1, max_count,
                  "In steps. Default: every 10 minutes");
    line_.text("gradients", "FILE", to_.gradients,
               "Write the first step's unclipped gradients as safetensors, and stop");
    line_.flag("dry-run", to_.dry_run,
               "Show the first examples and the run's memory and time, and write nothing");
  }

  void add_data() {
    line_.section("Data");
    line_.option(
        "columns", "LIST", [this](const std::string& list) { settings_.columns = parse_column_names(list); },
        "Such as user=Question,assistant=Reply or text=Review. Default: by their usual names");
    line_.integer("seq-len", settings_.seq_len, 2, max_count,
                  "Tokens in a sequence. Default: 512 for text, and the model's window for other records");
    line_.flag("truncate", settings_.truncate, "Cut the end off a longer record, instead of failing");
    line_.text("tokenizer", "PATH", to_.tokenizer, "A folder or hf:ORG/NAME. Default: the model's own");
    line_.text("validation", "FILE", settings_.validation, "Report the loss on this data");
    line_.real("validation-share", settings_.validation_share, 0, 1,
               "Or on this share of --data, which is held out");
    line_.integer("validate-every", settings_.validate_every, 1, max_count,
                  "In steps. Default: a tenth of the run, and at least 10");
    line_.flag("no-shuffle", in_order_, "Keep the order of the file");
    line_.integer("seed", settings_.seed, 0, max_seed,
                  "For the shuffle, dropout and new weights. Default: 0");
  }

  void add_steps() {
    line_.section("Steps");
    line_.integer("batch", settings_.batch, 1, max_batch, "Sequences in a micro-batch. Default: 8");
    line_.integer("accumulate", settings_.accumulate, 1, max_batch, "Micro-batches in a step. Default: 1");
    line_.integer("epochs", epochs_, 1, max_count, "Passes over the data. Default: 1");
    line_.integer("steps", settings_.steps, 1, max_count,
                  "Or this many steps, over as many epochs as it takes");
    line_.real("dropout", settings_.dropout, 0, below_one,
               "In place of each rate in the model's config; 0 turns them off");
  }

  void add_optimiser() {
    line_.section("AdamW");
    line_.real("lr", settings_.learning_rate, 0, 1e38,
               "The peak learning rate. Default: 5e-5, 3e-4 with --lora, 6e-4 from scratch");
    line_.real("min-lr", settings_.min_learning_rate, 0, 1e38, "Where its cosine decay ends. Default: 0");
    line_.integer("warmup", settings_.warmup, 0, max_count,
                  "Steps of linear warm-up. Default: 5% of the run");
    line_.real("weight-decay", settings_.adamw.weight_decay, 0, 1000, "Of the matrices. Default: 0");
    line_.real("beta1", settings_.adamw.beta1, 0, below_one, "Default: 0.9");
    line_.real("beta2", settings_.adamw.beta2, 0, below_one, "Default: 0.999");
    line_.real("eps", settings_.adamw.eps, 1e-30, 1, "Default: 1e-8");
    line_.real("clip", settings_.clip, 0, 1e38,
               "The most that the gradient's norm may be; 0 is no limit. Default: 1");
  }

  void add_lora() {
    line_.section("LoRA");
    line_.integer("lora", rank_, 1, max_lora_rank,
                  "Train adapters of this rank for PEFT: new ones, or those that MODEL has");
    line_.real("lora-alpha", alpha_, 0, 1e6, "Default: twice the rank");
    line_.real("lora-dropout", lora_dropout_, 0, below_one,
               "On the adapters' input. Default: 0, or that of the adapter in MODEL");
    const auto take_targets = [this](const std::string& list) {
      std::istringstream names(list);
      for (std::string name; std::getline(names >> std::ws, name, ',');) targets_.insert(name);
      if (targets_.empty() || targets_.contains("")) fail("expected names such as q_proj,v_proj");
    };
    line_.option("lora-targets", "A,B", take_targets,
                 "Such as q_proj,v_proj. Default: all-linear, every linear map in the layers");
    line_.flag("merge", to_.run.merge, "Also write the model with the adapters added in, to DIR/merged");
  }

  void check() const {
    const DType dtype = to_.model.options.dtype.value_or(DType::fp32);
    const std::pair<bool, const char*> faults[] = {
        {to_.model.name.empty(), "a MODEL is needed"},
        {settings_.data.empty(), "--data is needed"},
        {to_.run.out.empty() && to_.gradients.empty() && !to_.dry_run, "--out is needed"},
        {to_.dry_run && !to_.gradients.empty(), "--gradients and --dry-run exclude each other"},
        {to_.run.resume && !to_.gradients.empty(), "--gradients and --resume exclude each other"},
        {!to_.model.options.weights.empty() && to_.model.options.random_weights,
         "--weights and --random-weights exclude each other"},
        {dtype != DType::fp32 && dtype != DType::bf16 && !(rank_ && is_quantized(dtype)),
         "training needs --dtype fp32 or bf16, or --lora for a quantised dtype"},
        {settings_.validation_share == 1, "--validation-share 1 leaves nothing to train on"},
        {settings_.learning_rate && settings_.min_learning_rate > *settings_.learning_rate,
         "--min-lr is above --lr"},
        {alpha_ == 0, "--lora-alpha must be above 0"},
        {epochs_ && settings_.steps, "--epochs and --steps exclude each other"},
        {!settings_.validation.empty() && settings_.validation_share > 0,
         "--validation and --validation-share exclude each other"},
        {settings_.validate_every && settings_.validation.empty() && settings_.validation_share == 0,
         "--validate-every needs --validation or --validation-share"},
        {!rank_ && (alpha_ || lora_dropout_ || !targets_.empty() || to_.run.merge),
         "--lora-alpha, --lora-dropout, --lora-targets and --merge need --lora"}};
    for (const auto& [found, message] : faults) {
      if (found) throw UsageError(message);
    }
  }

  CommandLine line_{"cktrain MODEL --data FILE --out DIR [options]",
                    "Trains a model. MODEL is a Hugging Face folder, hf:ORG/NAME or a graph.json.\n"
                    "With --lora it may be a GGUF file, whose weights stay quantised, or an adapter.\n"
                    "A config.json with no weights beside it is trained from scratch."};
  TrainArguments& to_;
  TrainingSettings& settings_;
  bool in_order_ = false;
  std::optional<int64_t> epochs_;
  std::optional<int64_t> rank_;
  std::optional<double> alpha_;
  std::optional<double> lora_dropout_;
  std::set<std::string> targets_;
};

}  // namespace

bool TrainArguments::parse(const Arguments& arguments) { return Parser(*this).parse(arguments); }

}  // namespace ck::cli
