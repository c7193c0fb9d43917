#include "support/calibration.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <nlohmann/json.hpp>

#include "hingefit/errors.hpp"

namespace hingefit {
namespace {

// Raise it whenever an estimate changes, so that older corrections lapse.
constexpr int estimates_revision = 1;

}  // namespace

std::filesystem::path Calibration::path_for(std::string gpu_name) {
  std::ranges::replace_if(gpu_name, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '-');
  for (const auto& [variable, below] : {std::pair{"HINGEFIT_CALIBRATIONS", ""},
                                        {"XDG_CONFIG_HOME", "hingefit"},
                                        {"HOME", ".config/hingefit"}}) {
    const char* folder = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe): the library sets none
    if (folder != nullptr && *folder != 0)
      return std::filesystem::path(folder) / below / (gpu_name + ".json");
  }
  return {};
}

Calibration Calibration::read(const std::filesystem::path& path) {
  std::ifstream file(path);
  if (!file) return {};
  const auto refuse = [&] {
    return InputError(fmt::format("{} is not a calibration; delete it", path.string()));
  };
  Calibration calibration;
  try {
    const auto json = nlohmann::json::parse(file);
    if (json.at("revision") != estimates_revision) return {};
    for (const auto& [kernel, entry] : json.at("kernels").items()) {
      const Correction correction{entry.at("factor").get<double>(), entry.at("power").get<double>()};
      if (correction.factor <= 0 || correction.power <= 0) throw refuse();
      calibration.kernels[kernel] = correction;
    }
  } catch (const nlohmann::json::exception&) {
    throw refuse();
  }
  return calibration;
}

std::string Calibration::text() const {
  nlohmann::json json{{"revision", estimates_revision}, {"kernels", nlohmann::json::object()}};
  for (const auto& [kernel, correction] : kernels)
    json["kernels"][kernel] = {{"factor", correction.factor}, {"power", correction.power}};
  return json.dump(2) + "\n";
}

}  // namespace hingefit
