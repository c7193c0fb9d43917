#pragma once

#include <stdexcept>

#include "hingefit/api.hpp"

namespace hingefit {

/// The base of everything that the library throws, apart from std::bad_alloc.
struct HINGEFIT_API Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Data, a model file or a checkpoint cannot be read or used.
struct HINGEFIT_API InputError : Error {
  using Error::Error;
};

/// An option is out of range, or contradicts another option or the data.
struct HINGEFIT_API OptionError : Error {
  using Error::Error;
};

/// The engine that was asked for by name cannot run this job.
struct HINGEFIT_API UnsupportedError : OptionError {
  using OptionError::OptionError;
};

/// A file cannot be written. Whatever was at its path is unchanged.
struct HINGEFIT_API OutputError : Error {
  using Error::Error;
};

/// The device is missing, or a call to it failed.
struct HINGEFIT_API DeviceError : Error {
  using Error::Error;
};

/// The device has too little memory. The message says how much was needed.
struct HINGEFIT_API DeviceMemoryError : DeviceError {
  using DeviceError::DeviceError;
};

/// The loss or the weights ran away.
struct HINGEFIT_API DivergenceError : Error {
  using Error::Error;
};

}  // namespace hingefit
