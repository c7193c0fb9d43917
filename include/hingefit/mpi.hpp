#pragma once

// For programs that use MPI themselves. It is compiled with the program, so any MPI library will do.

#include <mpi.h>

#include <algorithm>
#include <string>

#include "hingefit/communicator.hpp"
#include "hingefit/errors.hpp"

namespace hingefit {

class MpiCommunicator : public Communicator {
 public:
  /// Every rank must call this. MPI must be initialised, and `ranks` must outlive the object.
  explicit MpiCommunicator(MPI_Comm ranks) : ranks_(ranks) {
    check(MPI_Comm_rank(ranks, &rank_));
    check(MPI_Comm_size(ranks, &size_));
    MPI_Comm machine = MPI_COMM_NULL;
    check(MPI_Comm_split_type(ranks, MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, &machine));
    check(MPI_Comm_rank(machine, &local_rank_));
    check(MPI_Comm_free(&machine));
  }

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return size_; }
  [[nodiscard]] int local_rank() const override { return local_rank_; }

  void sum(std::span<float> values) override {
    in_pieces(values, [&](float* piece, int count) {
      return MPI_Allreduce(MPI_IN_PLACE, piece, count, MPI_FLOAT, MPI_SUM, ranks_);
    });
  }
  void broadcast(std::span<std::byte> bytes) override {
    in_pieces(bytes,
              [&](std::byte* piece, int count) { return MPI_Bcast(piece, count, MPI_BYTE, 0, ranks_); });
  }

 private:
  static void check(int status) {
    if (status == MPI_SUCCESS) return;
    std::string text(MPI_MAX_ERROR_STRING, '\0');
    int length = 0;
    MPI_Error_string(status, text.data(), &length);
    throw Error("MPI failed: " + text.substr(0, length));
  }

  // MPI counts in ints.
  template <class T, class Call>
  static void in_pieces(std::span<T> values, Call call) {
    constexpr std::size_t most = std::size_t{1} << 28;
    for (std::size_t done = 0; done < values.size(); done += most) {
      check(call(values.data() + done, static_cast<int>(std::min(most, values.size() - done))));
    }
  }

  MPI_Comm ranks_;
  int rank_ = 0;
  int size_ = 1;
  int local_rank_ = 0;
};

}  // namespace hingefit
