#include "kernels/team.h"

namespace shardwise::kernels {

Team::Team(int32_t size) : barrier_(size), cursors_(size) {
  // A thread that cannot be started ends the process: those already waiting could never be joined.
  [&]() noexcept {
    for (int32_t index = 1; index < size; ++index) threads_.emplace_back([this, index] { serve(index); });
  }();
}

Team::~Team() {
  work_ = nullptr;
  barrier_.arrive_and_wait();
}

void Team::run(const std::function<void(Member&)>& work) noexcept {
  work_ = &work;
  barrier_.arrive_and_wait();
  work(first_member_);
  barrier_.arrive_and_wait();
}

void Team::serve(int32_t index) {
  Member member(*this, index);
  while (true) {
    barrier_.arrive_and_wait();
    if (work_ == nullptr) return;
    (*work_)(member);
    barrier_.arrive_and_wait();
  }
}

}  // namespace shardwise::kernels
