#include "support/mapping.hpp"

#include <sys/mman.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <mutex>
#include <system_error>

namespace hingefit {

// The handler can take no lock, so regions are reused and never freed.
struct Mapping::Region {
  std::atomic<void*> start = nullptr;
  std::atomic<std::size_t> size = 0;
  std::atomic<bool> is_lost = false;
  Region* next = nullptr;
};

namespace {

std::atomic<Mapping::Region*> regions = nullptr;
std::mutex registry_mutex;
int live_regions = 0;
bool is_installed = false;
struct sigaction earlier_action{};

void on_bus_error(int number, siginfo_t* fault, void* context) {
  for (Mapping::Region* region = regions; region != nullptr; region = region->next) {
    void* start = region->start;
    const auto offset =
        reinterpret_cast<std::uintptr_t>(fault->si_addr) - reinterpret_cast<std::uintptr_t>(start);
    if (start == nullptr || fault->si_code <= 0 || offset >= region->size) continue;
    region->is_lost = true;
    if (mmap(start, region->size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED)
      return;
  }
  if ((earlier_action.sa_flags & SA_SIGINFO) != 0) {
    earlier_action.sa_sigaction(number, fault, context);
  } else if (earlier_action.sa_handler != SIG_DFL && earlier_action.sa_handler != SIG_IGN) {
    earlier_action.sa_handler(number);
  } else {
    sigaction(number, &earlier_action, nullptr);
    raise(number);
  }
}

void install_handler() {
  struct sigaction action{};
  action.sa_sigaction = on_bus_error;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  is_installed = sigaction(SIGBUS, &action, &earlier_action) == 0;
}

// A handler that the host has set since may pass faults on to ours, which must then stay as it is.
void remove_handler() {
  struct sigaction current{};
  if (sigaction(SIGBUS, nullptr, &current) == 0 && current.sa_sigaction == on_bus_error)
    is_installed = sigaction(SIGBUS, &earlier_action, nullptr) != 0;
}

}  // namespace

Mapping::Mapping(int descriptor, std::size_t size) {
  const std::scoped_lock lock(registry_mutex);
  for (region_ = regions; region_ != nullptr && region_->start != nullptr;) region_ = region_->next;
  if (region_ == nullptr) regions = region_ = new Region{.next = regions};
  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (start == MAP_FAILED) throw std::system_error(errno, std::generic_category());
  region_->size = size;
  region_->is_lost = false;
  region_->start = start;
  if (live_regions++ == 0 && !is_installed) install_handler();
}

Mapping::~Mapping() {
  const std::scoped_lock lock(registry_mutex);
  munmap(region_->start.exchange(nullptr), region_->size);
  if (--live_regions == 0) remove_handler();
}

std::string_view Mapping::bytes() const {
  return {static_cast<const char*>(region_->start.load()), region_->size};
}
bool Mapping::is_lost() const { return region_->is_lost; }
void Mapping::release(std::size_t size) const { madvise(region_->start, size, MADV_DONTNEED); }

}  // namespace hingefit
