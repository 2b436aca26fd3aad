#include "tests/cuda/emulator/fiber.h"

#include <sanitizer/common_interface_defs.h>
#include <sanitizer/tsan_interface.h>

#include "tests/cuda/emulator/pages.h"

// Null unless the program has that sanitizer.
#pragma weak __sanitizer_start_switch_fiber
#pragma weak __sanitizer_finish_switch_fiber
#pragma weak __tsan_create_fiber
#pragma weak __tsan_get_current_fiber
#pragma weak __tsan_switch_to_fiber
#pragma weak __tsan_acquire
#pragma weak __tsan_release

namespace shardwise::emulator {
namespace {

using namespace boost::context::detail;

constexpr size_t kStackBytes = 256 << 10;

bool checks_addresses() { return &__sanitizer_start_switch_fiber != nullptr; }
bool checks_threads() { return &__tsan_switch_to_fiber != nullptr; }

// Stacks that all began at the start of a page would compete for the same few cache sets.
size_t next_stagger() {
  static size_t count = 0;
  return count++ % 64 * 320;
}

}  // namespace

Fiber::Fiber(void (*body)()) : body_(body), stack_(reserve_pages(kStackBytes)) {
  map_zeros(stack_, kStackBytes);
  const size_t bytes = kStackBytes - next_stagger();
  context_ = make_fcontext(stack_ + bytes, bytes, enter);
  if (checks_threads()) sanitizer_thread_ = __tsan_create_fiber(0);
}

void Fiber::resume() {
  void* fake_stack = nullptr;
  if (checks_addresses()) __sanitizer_start_switch_fiber(&fake_stack, stack_, kStackBytes);
  if (checks_threads()) {
    caller_sanitizer_thread_ = __tsan_get_current_fiber();
    __tsan_switch_to_fiber(sanitizer_thread_, __tsan_switch_to_fiber_no_sync);
  }
  context_ = jump_fcontext(context_, this).fctx;
  if (checks_addresses()) __sanitizer_finish_switch_fiber(fake_stack, nullptr, nullptr);
}

void Fiber::suspend() {
  if (checks_addresses()) __sanitizer_start_switch_fiber(&fake_stack_, caller_stack_, caller_stack_bytes_);
  if (checks_threads()) __tsan_switch_to_fiber(caller_sanitizer_thread_, __tsan_switch_to_fiber_no_sync);
  arrive(jump_fcontext(caller_, nullptr));
}

void Fiber::enter(transfer_t from) {
  auto& fiber = *static_cast<Fiber*>(from.data);
  fiber.arrive(from);
  fiber.body_();
}

void Fiber::arrive(transfer_t from) {
  caller_ = from.fctx;
  if (checks_addresses()) __sanitizer_finish_switch_fiber(fake_stack_, &caller_stack_, &caller_stack_bytes_);
}

void release(void* gate) {
  if (checks_threads()) __tsan_release(gate);
}

void acquire(void* gate) {
  if (checks_threads()) __tsan_acquire(gate);
}

}  // namespace shardwise::emulator
