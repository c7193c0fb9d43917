#pragma once

#include <dlfcn.h>
#include <fmt/format.h>

#include <string>

#include "hingefit/errors.hpp"

namespace hingefit::cuda {

/// One of NVIDIA's libraries, loaded for good on first use. Linking cuBLAS alone would cost every start-up
/// about 90 ms and 200 MiB, with or without a GPU.
class SharedLibrary {
 public:
  explicit SharedLibrary(std::string name) : name_(std::move(name)) {
    for (const std::string& path : {name_, HINGEFIT_CUDA_LIBRARY_DIR "/" + name_}) {
      file_ = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
      if (file_ != nullptr) return;
    }
    throw DeviceError(fmt::format("{} cannot be loaded ({}); add the folder that holds it to LD_LIBRARY_PATH",
                                  name_, dlerror()));
  }

  template <class Function>
  Function* find(const char* function) const {
    if (void* found = dlsym(file_, function)) return reinterpret_cast<Function*>(found);
    throw DeviceError(fmt::format("the installed {} has no {}", name_, function));
  }

 private:
  std::string name_;
  void* file_ = nullptr;
};

/// Declares a pointer to a function, in a struct whose SharedLibrary is called `file`.
// NOLINTNEXTLINE(bugprone-macro-parentheses): `member` is the name being declared
#define HINGEFIT_FUNCTION(member, name) decltype(&(name)) member = file.find<decltype(name)>(#name)

}  // namespace hingefit::cuda
