// Prints the seconds that read_csv takes on a file, the process's peak memory in bytes, and the rows.

#include <chrono>
#include <fstream>
#include <iostream>
#include <string>

#include "hingefit/hingefit.hpp"

namespace {

/// getrusage() would count the memory of the program that started this one.
long long peak_bytes() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmHWM:") {
  }
  long long kilobytes = 0;
  status >> kilobytes;
  return kilobytes * 1024;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: read_csv_benchmark FILE\n";
    return 2;
  }
  const auto start = std::chrono::steady_clock::now();
  const hingefit::Dataset data = hingefit::read_csv(argv[1]);
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  std::cout << seconds.count() << ' ' << peak_bytes() << ' ' << data.rows() << '\n';
}
