#include "worker/checkpoint/torch_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "worker/checkpoint/pickle.h"
#include "worker/checkpoint/zip_archive.h"

namespace shardwise::worker {
namespace {

using kernels::DType;
using Kind = PickleValue::Kind;

constexpr std::string_view kRebuildTensor = "torch._utils._rebuild_tensor_v2";
constexpr std::string_view kRebuildParameter = "torch._utils._rebuild_parameter";
constexpr size_t kAxisLimit = 8;

struct StorageType {
  std::string_view global;
  std::string_view name;  // as safetensors has it
  uint64_t element_bytes;
  std::optional<DType> weight_type;
};

constexpr std::array<StorageType, 10> kStorageTypes = {{{"torch.FloatStorage", "F32", 4, DType::kF32},
                                                        {"torch.HalfStorage", "F16", 2, DType::kF16},
                                                        {"torch.BFloat16Storage", "BF16", 2, DType::kBF16},
                                                        {"torch.DoubleStorage", "F64", 8},
                                                        {"torch.LongStorage", "I64", 8},
                                                        {"torch.IntStorage", "I32", 4},
                                                        {"torch.ShortStorage", "I16", 2},
                                                        {"torch.CharStorage", "I8", 1},
                                                        {"torch.ByteStorage", "U8", 1},
                                                        {"torch.BoolStorage", "BOOL", 1}}};

const StorageType* find_storage_type(std::string_view global) {
  const auto* const found = std::ranges::find(kStorageTypes, global, &StorageType::global);
  return found == kStorageTypes.end() ? nullptr : found;
}

std::string_view allowed_global(std::string_view global) {
  for (const std::string_view function : {kRebuildTensor, kRebuildParameter}) {
    if (global == function) return function;
  }
  const StorageType* const type = find_storage_type(global);
  return type == nullptr ? "" : type->global;
}

void require(bool condition) {
  if (!condition) throw std::runtime_error("its pickle does not describe tensors as torch.save does");
}

const PickleValue& item(const PickleValue& holder, size_t index, Kind kind) {
  require(index < holder.items.size() && holder.items[index]->kind == kind);
  return *holder.items[index];
}

uint64_t size_at(const PickleValue& holder, size_t index) {
  const int64_t size = item(holder, index, Kind::kInteger).integer;
  require(size >= 0);
  return size;
}

std::vector<uint64_t> sizes_at(const PickleValue& holder, size_t index) {
  const PickleValue& sequence = item(holder, index, Kind::kSequence);
  require(sequence.items.size() <= kAxisLimit);
  std::vector<uint64_t> sizes(sequence.items.size());
  for (size_t axis = 0; axis < sizes.size(); ++axis) sizes[axis] = size_at(sequence, axis);
  return sizes;
}

// The arguments of `value`, if it is a call of `function`.
const PickleValue* arguments_of(const PickleValue& value, std::string_view function) {
  return value.kind == Kind::kCall && value.items[0]->text == function ? value.items[1] : nullptr;
}

// A tensor whose storage is yet to be found.
struct View {
  std::string_view storage_key;
  const StorageType* type;
  uint64_t offset;  // in elements
  std::vector<uint64_t> shape;
  std::vector<uint64_t> strides;
};

using Views = std::map<std::string_view, View>;

// The arguments are a storage, the offset, the shape, the strides, and what only training needs. A storage is
// ("storage", type, key, device, elements), and in the older form one more item, None.
View read_view(const PickleValue& arguments) {
  const PickleValue& storage = item(item(arguments, 0, Kind::kPersistentId), 0, Kind::kSequence);
  View view{.storage_key = item(storage, 2, Kind::kText).text,
            .type = find_storage_type(item(storage, 1, Kind::kGlobal).text),
            .offset = size_at(arguments, 1),
            .shape = sizes_at(arguments, 2),
            .strides = sizes_at(arguments, 3)};
  require(view.type != nullptr && view.shape.size() == view.strides.size());
  require(storage.items.size() == 5 || storage.items.back()->kind == Kind::kNone);
  return view;
}

Views read_state_dict(const PickleValue& dictionary) {
  Views views;
  for (size_t key = 0; dictionary.kind == Kind::kDictionary && key < dictionary.items.size(); key += 2) {
    const PickleValue* value = dictionary.items[key + 1];
    if (const PickleValue* const parameter = arguments_of(*value, kRebuildParameter))
      value = &item(*parameter, 0, Kind::kCall);
    if (const PickleValue* const arguments = arguments_of(*value, kRebuildTensor))
      views.insert_or_assign(item(dictionary, key, Kind::kText).text, read_view(*arguments));
  }
  if (views.empty()) throw std::runtime_error("it holds no state dict, which maps names to tensors");
  return views;
}

bool fits(const View& view, uint64_t elements) {
  if (std::ranges::count(view.shape, 0) > 0) return view.offset <= elements;
  uint64_t last = view.offset;
  for (size_t axis = 0; axis < view.shape.size(); ++axis) {
    uint64_t reach = 0;
    if (__builtin_mul_overflow(view.shape[axis] - 1, view.strides[axis], &reach) ||
        __builtin_add_overflow(last, reach, &last)) {
      return false;
    }
  }
  return last < elements;
}

using FindStorage = std::function<std::optional<std::string_view>(std::string_view key)>;

Tensors place(const Views& views, const FindStorage& find_storage) {
  Tensors tensors;
  for (const auto& [name, view] : views) {
    const std::optional<std::string_view> storage = find_storage(view.storage_key);
    if (!storage || !fits(view, storage->size() / view.type->element_bytes)) {
      throw std::runtime_error(
          fmt::format("tensor {:?} {}", name, storage ? "reaches past its storage" : "has no storage"));
    }
    // Along an axis of length one, torch may state any stride.
    std::vector<uint64_t> strides = row_major_strides(view.shape);
    for (size_t axis = 0; axis < strides.size(); ++axis) {
      if (view.shape[axis] > 1) strides[axis] = view.strides[axis];
    }
    tensors.emplace(name, Tensor{.data = reinterpret_cast<const std::byte*>(storage->data()) +
                                         view.offset * view.type->element_bytes,
                                 .shape = view.shape,
                                 .strides = std::move(strides),
                                 .type = view.type->weight_type,
                                 .type_name = std::string(view.type->name)});
  }
  return tensors;
}

Tensors read_zip_form(std::string_view file) {
  const ZipArchive archive(file);
  // All is in one folder, named after the file as it was first saved.
  const std::string root(archive.first_name().substr(0, archive.first_name().find('/')));
  const std::optional<std::string_view> pickle = archive.find(root + "/data.pkl");
  if (!pickle) throw std::runtime_error("it is a zip archive without data.pkl");
  if (archive.find(root + "/byteorder").value_or("little") != "little")
    throw std::runtime_error("it is not little-endian");
  ByteReader reader(*pickle);
  Unpickler unpickler(allowed_global);
  return place(read_state_dict(unpickler.load(reader)),
               [&](std::string_view key) { return archive.find(fmt::format("{}/data/{}", root, key)); });
}

// Five pickles: a magic number, a version, facts about the machine, the state dict and the storages' keys.
// Then each storage, after its count of elements.
Tensors read_older_form(std::string_view file) {
  ByteReader reader(file);
  Unpickler unpickler(allowed_global);
  for (int preamble = 0; preamble < 3; ++preamble) unpickler.load(reader);
  const Views views = read_state_dict(unpickler.load(reader));
  std::map<std::string_view, uint64_t> element_bytes;
  for (const auto& [name, view] : views) element_bytes[view.storage_key] = view.type->element_bytes;

  std::map<std::string_view, std::optional<std::string_view>> storages;
  for (const PickleValue* const key : unpickler.load(reader).items) {
    // Without its type, there is no telling where the next storage begins.
    if (!element_bytes.contains(key->text)) throw std::runtime_error("it holds more than a state dict");
    const uint64_t elements = std::min<uint64_t>(reader.read<uint64_t>(), file.size());
    storages[key->text] = reader.take(elements * element_bytes[key->text]);
  }
  return place(views, [&](std::string_view key) { return storages[key]; });
}

}  // namespace

Tensors read_torch_file(std::string_view file, const std::string& file_name) {
  constexpr std::string_view kMagicNumber = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";
  constexpr size_t kLongestFirstPickle = 24;
  try {
    if (file.starts_with("PK")) return read_zip_form(file);
    if (file.substr(0, kLongestFirstPickle).find(kMagicNumber) != std::string_view::npos)
      return read_older_form(file);
    // A bare pickle is no torch file either, but one that names a function deserves to be told apart.
    if (file.starts_with('\x80')) {
      ByteReader reader(file);
      Unpickler(allowed_global).load(reader);
    }
    throw std::runtime_error("it is in neither the zip form nor the older form of torch.save");
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt::format("{} is not a usable torch file: {}", file_name, error.what()));
  }
}

}  // namespace shardwise::worker
