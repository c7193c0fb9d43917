#pragma once

// The sanitizers' hooks, as weak symbols: the emulator is built once, without instrumentation, and each
// hook is null unless the test program brings that sanitizer.

#include <cstddef>

extern "C" {
[[gnu::weak]] void __sanitizer_start_switch_fiber(void** fake_stack, const void* bottom, size_t size);
[[gnu::weak]] void __sanitizer_finish_switch_fiber(void* fake_stack, const void** bottom, size_t* size);
[[gnu::weak]] void __asan_poison_memory_region(const volatile void* address, size_t size);
[[gnu::weak]] void __asan_unpoison_memory_region(const volatile void* address, size_t size);
[[gnu::weak]] void* __tsan_get_current_fiber();
[[gnu::weak]] void* __tsan_create_fiber(unsigned flags);
[[gnu::weak]] void __tsan_switch_to_fiber(void* fiber, unsigned flags);
[[gnu::weak]] void __tsan_acquire(void* address);
[[gnu::weak]] void __tsan_release(void* address);
}

namespace hingefit::emulator {

template <class... Parameters, class... Arguments>
void if_present(void (*hook)(Parameters...), Arguments... arguments) {
  if (hook != nullptr) hook(arguments...);
}

// A thread in ThreadSanitizer's eyes. Only release() and acquire() order what two actors do.
class Actor {
 public:
  static Actor current() { return Actor(present() ? __tsan_get_current_fiber() : nullptr); }
  static Actor create() { return Actor(present() ? __tsan_create_fiber(0) : nullptr); }

  void become() const {
    constexpr unsigned without_synchronising = 1;
    if_present(__tsan_switch_to_fiber, fiber_, without_synchronising);
  }
  static void release(void* token) { if_present(__tsan_release, token); }
  static void acquire(void* token) { if_present(__tsan_acquire, token); }

 private:
  explicit Actor(void* fiber) : fiber_(fiber) {}
  static bool present() { return __tsan_create_fiber != nullptr; }

  void* fiber_;
};

}  // namespace hingefit::emulator
