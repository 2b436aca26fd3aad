// A stack on which one CUDA thread runs. Each is a thread of its own to ThreadSanitizer, and switching orders
// nothing: only `release` and `acquire` do.
#pragma once

#include <boost/context/detail/fcontext.hpp>
#include <cstddef>

namespace shardwise::emulator {

// Fibers are reused from block to block, and last as long as the process.
class Fiber {
 public:
  // `body` never returns.
  explicit Fiber(void (*body)());
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;

  // Runs the fiber until it calls `suspend`.
  void resume();
  void suspend();

 private:
  static void enter(boost::context::detail::transfer_t from);
  void arrive(boost::context::detail::transfer_t from);

  void (*body_)();
  std::byte* stack_;
  boost::context::detail::fcontext_t context_;
  boost::context::detail::fcontext_t caller_ = nullptr;

  void* sanitizer_thread_ = nullptr;
  void* caller_sanitizer_thread_ = nullptr;
  void* fake_stack_ = nullptr;
  const void* caller_stack_ = nullptr;
  size_t caller_stack_bytes_ = 0;
};

// What a fiber did before it released a gate happens before what another does after acquiring it.
void release(void* gate);
void acquire(void* gate);

}  // namespace shardwise::emulator
