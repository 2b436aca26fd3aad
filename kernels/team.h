// Threads that run a whole program together. They are woken once, and meet at a barrier after each loop.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <functional>
#include <thread>
#include <vector>

#include "kernels/barrier.h"
#include "kernels/range.h"

namespace shardwise::kernels {

class Team {
 public:
  // One thread's view of the team. Every member must make the same calls in the same order.
  class Member {
   public:
    Member(Team& team, int32_t index) : team_(team), index_(index) {}

    [[nodiscard]] int32_t index() const { return index_; }
    [[nodiscard]] int32_t team_size() const { return team_.size(); }

    // Calls body(item) once for each item of [0, count), and returns when all are done. A member walks its
    // own consecutive share, so that it streams through memory and can prefetch the next item. Then it helps
    // its neighbours, which evens out unequal items and stolen time.
    template <typename Body>
    void share(int32_t count, const Body& body) {
      const int32_t helped = count > team_size() ? std::min(team_size(), kSharesVisited) : 1;
      for (int32_t turn = 0; turn < helped; ++turn) {
        const int32_t owner = (index_ + turn) % team_size();
        const Range items = Range{0, count}.part(owner, team_size());
        std::atomic<int32_t>& taken = team_.cursors_[owner].taken[parity_];
        for (int32_t item;
             (item = items.begin + taken.fetch_add(1, std::memory_order_relaxed)) < items.end;) {
          body(item);
        }
      }
      // Loops alternate between two cursors, so that the idle one can be reset without another barrier.
      parity_ ^= 1;
      team_.cursors_[index_].taken[parity_].store(0, std::memory_order_relaxed);
      team_.barrier_.arrive_and_wait();
    }

    // Runs `body` on the thread that called Team::run, while the others wait.
    template <typename Body>
    void alone(const Body& body) {
      if (index_ == 0) body();
      team_.barrier_.arrive_and_wait();
    }

   private:
    static constexpr int32_t kSharesVisited = 4;

    Team& team_;
    int32_t index_;
    int32_t parity_ = 0;
  };

  explicit Team(int32_t size);
  ~Team();

  [[nodiscard]] int32_t size() const { return static_cast<int32_t>(cursors_.size()); }

  // Runs `work` on every member. The calling thread is member 0.
  void run(const std::function<void(Member&)>& work) noexcept;

 private:
  struct alignas(128) Cursor {
    std::array<std::atomic<int32_t>, 2> taken{};
  };

  void serve(int32_t index);

  Barrier barrier_;
  std::vector<Cursor> cursors_;
  Member first_member_{*this, 0};
  const std::function<void(Member&)>* work_ = nullptr;  // Null tells the threads to end.
  std::vector<std::jthread> threads_;
};

}  // namespace shardwise::kernels
