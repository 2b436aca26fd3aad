#include "worker/checkpoint/pickle.h"

#include <fmt/format.h>

#include <map>

namespace shardwise::worker {
namespace {

using enum PickleValue::Kind;

// A tensor takes about 35 steps. Each makes at most one value, so this bounds both time and memory.
constexpr size_t kStepLimit = 1 << 21;
constexpr size_t kTextLimit = 1024;
constexpr std::string_view kOrderedDict = "collections.OrderedDict";

// Those of protocols 2 to 5 that plain data needs.
enum class Opcode : uint8_t {
  kMark = '(',
  kEmptyTuple = ')',
  kStop = '.',
  kFloat = 'G',
  kInt32 = 'J',
  kUint8 = 'K',
  kUint16 = 'M',
  kNone = 'N',
  kPersistentId = 'Q',
  kReduce = 'R',
  kString = 'T',
  kShortString = 'U',
  kUnicode = 'X',
  kEmptyList = ']',
  kAppend = 'a',
  kBuild = 'b',
  kGlobal = 'c',
  kAppends = 'e',
  kShortGet = 'h',
  kGet = 'j',
  kShortPut = 'q',
  kPut = 'r',
  kSetItem = 's',
  kTuple = 't',
  kSetItems = 'u',
  kEmptyDict = '}',
  kProtocol = 0x80,
  kTuple1 = 0x85,
  kTuple2 = 0x86,
  kTuple3 = 0x87,
  kTrue = 0x88,
  kFalse = 0x89,
  kLong = 0x8A,
  kShortUnicode = 0x8C,
  kStackGlobal = 0x93,
  kMemoize = 0x94,
  kFrame = 0x95,
};

void require(bool condition) {
  if (!condition) throw std::runtime_error("its pickle is damaged");
}

}  // namespace

class Unpickler::Machine {
 public:
  Machine(Unpickler& owner, ByteReader& reader) : owner_(owner), reader_(reader) {}

  const PickleValue& run() {
    for (Opcode opcode{}; (opcode = reader_.read<Opcode>()) != Opcode::kStop;) {
      count_step();
      execute(opcode);
    }
    return pop();
  }

 private:
  using Items = std::vector<const PickleValue*>;

  void execute(Opcode opcode) {
    // clang-format off
    switch (opcode) {
      case Opcode::kProtocol: reader_.take(1); return;
      case Opcode::kFrame: reader_.take(8); return;
      case Opcode::kMark: return marks_.push_back(stack_.size());

      case Opcode::kNone: return push({kNone});
      case Opcode::kFalse: return push({kInteger, 0});
      case Opcode::kTrue: return push({kInteger, 1});
      case Opcode::kUint8: return push({kInteger, reader_.read<uint8_t>()});
      case Opcode::kUint16: return push({kInteger, reader_.read<uint16_t>()});
      case Opcode::kInt32: return push({kInteger, reader_.read<int32_t>()});
      case Opcode::kLong: return push_long(reader_.take(reader_.read<uint8_t>()));
      case Opcode::kFloat: reader_.take(8); return push({kOtherNumber});
      case Opcode::kShortString:
      case Opcode::kShortUnicode: return push_text(reader_.read<uint8_t>());
      case Opcode::kString:
      case Opcode::kUnicode: return push_text(reader_.read<uint32_t>());

      case Opcode::kEmptyDict: return push({kDictionary});
      case Opcode::kEmptyList:
      case Opcode::kEmptyTuple: return push({kSequence});
      case Opcode::kTuple1: return push_holder(kSequence, pop_items(1));
      case Opcode::kTuple2: return push_holder(kSequence, pop_items(2));
      case Opcode::kTuple3: return push_holder(kSequence, pop_items(3));
      case Opcode::kTuple: return push_holder(kSequence, pop_to_mark());
      case Opcode::kAppend: return extend(kSequence, pop_items(1));
      case Opcode::kAppends: return extend(kSequence, pop_to_mark());
      case Opcode::kSetItem: return extend(kDictionary, pop_items(2));
      case Opcode::kSetItems: return extend(kDictionary, pop_to_mark());

      case Opcode::kShortPut: return remember(reader_.read<uint8_t>());
      case Opcode::kPut: return remember(reader_.read<uint32_t>());
      case Opcode::kMemoize: return remember(memo_.size());
      case Opcode::kShortGet: return recall(reader_.read<uint8_t>());
      case Opcode::kGet: return recall(reader_.read<uint32_t>());

      case Opcode::kGlobal: return read_global();
      case Opcode::kStackGlobal: return pop_global();
      case Opcode::kReduce: return push_call(pop_items(2));
      case Opcode::kPersistentId: return push_holder(kPersistentId, pop_items(1));
      case Opcode::kBuild: pop(); return;  // Attributes, such as a state dict's _metadata, are of no use.
      case Opcode::kStop: return;
    }
    // clang-format on
    throw std::runtime_error(
        fmt::format("its pickle has opcode 0x{:02X}, which weights do not need", static_cast<int>(opcode)));
  }

  void count_step() {
    if (++owner_.steps_ > kStepLimit)
      throw std::runtime_error(fmt::format("its pickle has over {} steps", kStepLimit));
  }

  void push(PickleValue value) { stack_.push_back(&owner_.values_.emplace_back(std::move(value))); }

  void push_holder(PickleValue::Kind kind, Items items) { push({.kind = kind, .items = std::move(items)}); }

  void push_long(std::string_view bytes) {
    if (bytes.size() > sizeof(int64_t)) return push({kOtherNumber});
    int64_t value = !bytes.empty() && (bytes.back() & 0x80) != 0 ? -1 : 0;
    std::memcpy(&value, bytes.data(), bytes.size());
    push({kInteger, value});
  }

  std::string_view take_text(size_t bytes) {
    if (bytes > kTextLimit)
      throw std::runtime_error(fmt::format("its pickle has a string of over {} bytes", kTextLimit));
    return reader_.take(bytes);
  }

  void push_text(size_t bytes) { push({.kind = kText, .text = take_text(bytes)}); }

  // Nothing below the last mark can be reached until that mark is taken.
  [[nodiscard]] size_t reachable() const { return stack_.size() - (marks_.empty() ? 0 : marks_.back()); }

  PickleValue& top() {
    require(reachable() > 0);
    return *stack_.back();
  }

  const PickleValue& pop() { return *pop_items(1)[0]; }

  Items pop_items(size_t count) {
    require(count <= reachable());
    Items items(stack_.end() - static_cast<ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return items;
  }

  Items pop_to_mark() {
    require(!marks_.empty());
    Items items = pop_items(reachable());
    marks_.pop_back();
    return items;
  }

  void extend(PickleValue::Kind kind, const Items& items) {
    require(top().kind == kind && (kind != kDictionary || items.size() % 2 == 0));
    top().items.insert(top().items.end(), items.begin(), items.end());
  }

  void remember(size_t key) { memo_[key] = &top(); }

  void recall(size_t key) {
    require(memo_.contains(key));
    stack_.push_back(memo_[key]);
  }

  std::string_view take_line() {
    const std::string_view start = reader_.rest().substr(0, kTextLimit + 1);
    const std::string_view line = take_text(std::min(start.find('\n'), start.size()));
    reader_.take(1);
    return line;
  }

  void read_global() {
    const std::string_view module = take_line();
    push_global(module, take_line());
  }

  void pop_global() {
    const Items names = pop_items(2);
    push_global(names[0]->text, names[1]->text);
  }

  void push_global(std::string_view module, std::string_view name) {
    const std::string global = fmt::format("{}.{}", module, name);
    const std::string_view allowed = global == kOrderedDict ? kOrderedDict : owner_.allow_list_(global);
    if (allowed.empty()) {
      throw std::runtime_error(
          fmt::format("its pickle names {:?}, which is no part of plain weights. Nothing was run", global));
    }
    push({.kind = kGlobal, .text = allowed});
  }

  void push_call(Items call) {
    require(call[0]->kind == kGlobal && call[1]->kind == kSequence);
    if (call[0]->text != kOrderedDict) return push_holder(kCall, std::move(call));
    push({kDictionary});
    if (call[1]->items.empty()) return;
    // Python 2 passes the entries as a list of pairs.
    for (const PickleValue* const pair : call[1]->items[0]->items) {
      count_step();
      require(pair->items.size() == 2);
      extend(kDictionary, pair->items);
    }
  }

  Unpickler& owner_;
  ByteReader& reader_;
  std::vector<PickleValue*> stack_;
  std::vector<size_t> marks_;
  std::map<size_t, PickleValue*> memo_;
};

const PickleValue& Unpickler::load(ByteReader& reader) { return Machine(*this, reader).run(); }

}  // namespace shardwise::worker
