// Files that change, and hosts that fork.

#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "api/examples.hpp"

namespace hingefit::test {
namespace {

TEST(Upsets, AMappedArrayThatChangesIsAnErrorAndNeverAModel) {
  const Scratch scratch;
  const auto path = scratch / "rows.npy";
  const std::vector<std::function<void()>> changes{
      [&] { std::filesystem::resize_file(path, 1000); },
      [&] {
        std::fstream(path, std::ios::in | std::ios::out).seekp(4096) << std::string(1 << 20, '\x40');
        // The clock of a file system may tick too seldom to tell.
        std::filesystem::last_write_time(path,
                                         std::filesystem::last_write_time(path) + std::chrono::seconds(1));
      }};
  for (const auto& change : changes) {
    // Too many rows to be copied, with classes, which index the outputs.
    write_synthetic({.kind = SyntheticKind::classes, .rows = 500'000}, path);
    const Dataset data = read_npy(path);
    TrainOptions options{.preset = Preset::plain,
                         .hidden = {2},
                         .batch_size = 4096,
                         .epochs = 1,
                         .compute = {.device = Device::cpu()}};
    const Model model = train(data, options).model;
    options.epochs = 3;
    options.on_epoch = [&](const EpochReport&) {
      change();
      return Next::go_on;
    };
    EXPECT_TRUE(has(message_of<InputError>([&] { train(data, options); }), "rows.npy changed"));
    EXPECT_TRUE(has(message_of<InputError>([&] { return model.predict(data); }), "rows.npy changed"));
  }
}

TEST(Upsets, AnArrayThatIsReplacedByRenamingIsNotDisturbed) {
  const Scratch scratch;
  write_synthetic({.rows = 1000}, scratch / "rows.npy");
  const Dataset data = read_npy(scratch / "rows.npy");
  const std::string expected = bytes_of(train(data, quick()).model);
  write_synthetic({.rows = 10}, scratch / "rows.npy");
  EXPECT_TRUE(bytes_of(train(data, quick()).model) == expected);
}

TEST(Upsets, AForkedChildCanUseAndDestroyAPredictorWithThreads) {
  const std::vector<float> values = smooth_rows(100);
  std::optional<Predictor> predictor(std::in_place, train(Dataset(view_of(values)), quick()).model, 2);
  const std::vector<float> rows(3UL * 50'000, 0.5F);
  std::vector<float> expected(50'000);
  predictor->predict(rows, expected);
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    // It takes over the stack, and so the handle, of the thread that the child lacks.
    std::thread([] { pause(); }).detach();
    std::vector<float> results(expected.size());
    predictor->predict(rows, results);
    predictor.reset();
    _exit(results == expected ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace hingefit::test
