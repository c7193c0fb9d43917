// The libFuzzer program for the reader that HINGEFIT_READER names. See scripts/fuzz.

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <stdexcept>

#include "fuzz/readers.hpp"

namespace {

const hingefit::test::Reader* reader = nullptr;

}  // namespace

/// Puts the reader's seeds in the corpus, which is the last argument.
extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  const char* name = std::getenv("HINGEFIT_READER");
  for (const auto& known : hingefit::test::readers()) {
    if (name != nullptr && std::string(name) == known.name) reader = &known;
  }
  if (reader == nullptr)
    throw std::invalid_argument("HINGEFIT_READER must be table, npy, model or checkpoint");
  const std::filesystem::path corpus = (*argv)[*argc - 1];
  if (!std::filesystem::is_directory(corpus)) return 0;
  int number = 0;
  for (const std::string& seed : reader->seeds()) std::ofstream(corpus / std::to_string(++number)) << seed;
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  reader->accepts({reinterpret_cast<const char*>(data), size});
  return 0;
}
