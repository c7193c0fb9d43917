#include "fuzz/readers.hpp"

#include <algorithm>
#include <stdexcept>

#include "data/data_file.hpp"
#include "data/encoded_rows.hpp"
#include "data/npy.hpp"
#include "fixtures/options.hpp"
#include "hingefit/errors.hpp"
#include "hingefit/text.hpp"
#include "model/model_file.hpp"
#include "support/tensor_file.hpp"
#include "train/checkpoint.hpp"
#include "train/recipe.hpp"

namespace hingefit::test {
namespace {

std::string fixture(const std::string& name) {
  return std::string(InputFile::open(HINGEFIT_FIXTURES "/" + name)->bytes());
}

std::shared_ptr<const InputFile> file_of(const std::string& bytes) {
  return std::make_shared<InputFile>("fuzz", bytes);
}

/// The checksum would otherwise turn nearly everything away.
InputFile resealed(std::string bytes) {
  reseal(bytes);
  return {"fuzz", std::move(bytes)};
}

void require(bool condition, const std::string& property) {
  if (!condition) throw std::logic_error(property);
}

bool succeeds(const auto& action) {
  try {
    action();
    return true;
  } catch (const Error& error) {
    require(printable(error.what()) == error.what(), "a message can act on a terminal");
    return false;
  }
}

bool accepts_table(const std::string& bytes) {
  return succeeds([&] {
    // The length picks the options, so that the seeds can be ordinary files.
    const DataOptions options =
        bytes.size() % 4 == 3 ? DataOptions{.missing = {"-1", "x"}, .keep = {"1"}} : DataOptions{};
    const Table table = read_table(file_of(bytes), options);
    const Encoding encoding = Encoding::fit(
        table, bytes.size() % 8 == 7 ? std::optional(Task::classification) : std::nullopt, true, {});
    const DenseRows rows = DenseRows::copy_of(*encoding.training_rows(table));
    require(std::all_of(rows.row(0), rows.row(rows.shape().rows),
                        [](float value) { return std::isfinite(value); }),
            "a feature is not finite");
    const Table again = read_table(file_of(bytes), options, &encoding.schema());
    DenseRows::copy_of(EncodedRows::for_prediction(encoding, again));
  });
}

bool accepts_npy(const std::string& bytes) { return is_npy(bytes) && accepts_table(bytes); }

bool accepts_model(const std::string& bytes) {
  return succeeds([&] {
    const ModelData model = read_model(resealed(bytes));
    const Encoding& encoding = model.encoding;
    const std::vector<double> inputs(encoding.schema().inputs.size(), 1.0);
    std::vector<float> features(encoding.features());
    encoding.encode_rows(inputs.data(), 1, features.data(), 0);
    const std::vector<float> outputs(encoding.outputs());
    std::vector<double> values(outputs.size());
    encoding.decode_rows(outputs.data(), 1, 1, 0, values.data());
    require(std::ssize(model.parameters) == model.members() * model.architecture.parameter_count(),
            "parameters are lacking");
    static const auto data = file_of(fixture("mixed.csv"));
    succeeds([&] {
      DenseRows::copy_of(EncodedRows::for_prediction(encoding, read_table(data, {}, &encoding.schema())));
    });
  });
}

bool accepts_checkpoint(const std::string& bytes) {
  static const Table table = read_table(file_of(fixture("mixed.csv")), {});
  static const Encoding encoding = Encoding::fit(table, std::nullopt, true, {});
  const TrainOptions options = fixture_options();
  const std::int64_t held_out = table.rows / 4;
  const Recipe recipe =
      overridden(plain_defaults(Optimizer::adam), options, encoding.task(), table.rows, held_out);
  Job job{.architecture = architecture_of(recipe, encoding), .members = std::vector<Member>(recipe.models)};
  job.batching.training_rows = table.rows - held_out;
  job.batching.batch_size = recipe.batch_size;
  return succeeds([&] {
    Checkpointer checkpointer(options, Fingerprint(options, table, encoding), SavedTraining(resealed(bytes)));
    const std::optional<FitState> state = checkpointer.begin(job, recipe);
    if (!state) return;
    const std::int64_t squares = state->finished ? 0 : recipe.models * job.architecture.parameter_count();
    require(state->step >= 0 && std::ssize(state->networks.squares) == squares,
            "the state does not suit the job");
  });
}

std::vector<std::string> table_seeds() {
  // NOLINTBEGIN(bugprone-suspicious-missing-comma)
  return {fixture("mixed.csv"),
          "\xEF\xBB\xBF"
          "Title;;\r\na;b;y\r\nkg;m;s\r\n1,5;1.234,5;3\r\n-2;(7);4\r\nTotal;1;7\r\n",
          "k,d,v,y\nNA,\"Mon, May 1st, 2023\",R$ 2,1\nEU,May-23, - ,2\nEU Total,,R$ "
          "2,3\nAS,6/15/40,R$(3),4\nAverage,,1,2\n\nSource: x\n",
          "# a b y\n1e3  \"x \"\"y\"\"\"\t2\n?  z\t3\n4  z\t3\n",
          "sep=|\nid|when|at|y\n1|31 Jan 2024 1:00 "
          "pm UTC|18:00|$5\n2|2024-02-01T10:00:00+01:00|9:30:15|$6\n3|2024-03|1:00|$7\n"};
  // NOLINTEND(bugprone-suspicious-missing-comma)
}

std::vector<std::string> npy_seeds() {
  std::vector<std::string> seeds;
  for (const char* type : {"<f4", ">i4", "<u4"}) {
    std::string& bytes = seeds.emplace_back(npy_header(3, 2) + "abcdefghijklmnopqrstuvwx");
    bytes.replace(bytes.find("<f4"), 3, type);
  }
  return seeds;
}

}  // namespace

const std::vector<Reader>& readers() {
  static const std::vector<Reader> all{
      {"table", accepts_table, table_seeds},
      {"npy", accepts_npy, npy_seeds},
      {"model", accepts_model,
       [] {
         return std::vector{fixture("model-1.safetensors"), fixture("model-2.safetensors"),
                            fixture("encodings-model-2.safetensors")};
       }},
      {"checkpoint", accepts_checkpoint, [] {
         return std::vector{fixture("checkpoint-1.safetensors"), fixture("checkpoint-2.safetensors"),
                            fixture("checkpoint-3.safetensors")};
       }}};
  return all;
}

}  // namespace hingefit::test
