#pragma once

// What libFuzzer and the seeded property tests both do with arbitrary bytes. Each function gives whether the
// bytes were accepted. Only the library's own errors may refuse them, and what is accepted must be usable.

#include <string>
#include <vector>

namespace hingefit::test {

struct Reader {
  const char* name;
  bool (*accepts)(const std::string& bytes);
  std::vector<std::string> (*seeds)();
};

/// table, npy, model and checkpoint.
const std::vector<Reader>& readers();

}  // namespace hingefit::test
