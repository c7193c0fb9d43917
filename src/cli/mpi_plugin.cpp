// A library of its own, which the program loads for --distributed alone: MPI is optional, and slow to load.

#include <cstdlib>

#include "hingefit/mpi.hpp"

namespace {

// Finalising waits for every rank, so one that failed must end the job instead.
void leave(int status, void* /*unused*/) {
  constexpr int interrupted = 130;
  if (status != 0 && status != interrupted) MPI_Abort(MPI_COMM_WORLD, status);
  MPI_Finalize();
}

}  // namespace

extern "C" [[gnu::visibility("default")]] hingefit::Communicator* hingefit_join_mpi_job() {
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  static hingefit::MpiCommunicator world(MPI_COMM_WORLD);
  on_exit(leave, nullptr);
  return &world;
}
