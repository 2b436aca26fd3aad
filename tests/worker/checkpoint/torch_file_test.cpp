#include "worker/checkpoint/torch_file.h"

#include <gmock/gmock.h>

#include "tests/worker/checkpoint/torch_files.h"

namespace shardwise::worker {
namespace {

using namespace std::string_literals;
using kernels::DType;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

// Row by row.
std::vector<float> values_of(const Tensor& tensor) {
  std::vector<uint64_t> offsets = {0};
  for (size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    std::vector<uint64_t> finer;
    for (const uint64_t offset : offsets) {
      for (uint64_t index = 0; index < tensor.shape[axis]; ++index)
        finer.push_back(offset + index * tensor.strides[axis]);
    }
    offsets = finer;
  }
  const DType type = tensor.type.value_or(DType::kF32);
  std::vector<float> values;
  values.reserve(offsets.size());
  for (const uint64_t offset : offsets)
    values.push_back(load_element(type, tensor.data + offset * size_of(type)));
  return values;
}

std::string failure(std::string_view file) {
  try {
    read_torch_file(file, "weights.bin");
    return "";
  } catch (const std::runtime_error& error) {
    return error.what();
  }
}

// The older form, with `pickle` in place of the state dict.
std::string older_form(const std::string& pickle) {
  const std::string file = saved_by_torch("older.bin");
  return file.substr(0, file.find("\x80\2ccollections")) + pickle;
}

std::string with(std::string file, const std::string& before, const std::string& after) {
  return file.replace(file.find(before), before.size(), after);
}

class TorchFormTest : public testing::TestWithParam<const char*> {
 protected:
  std::string file_ = saved_by_torch(GetParam());
};

TEST_P(TorchFormTest, GivesTheTensorsThatTorchSaved) {
  const Tensors tensors = read_torch_file(file_, "weights.bin");
  EXPECT_EQ(tensors.size(), 9);
  EXPECT_THAT(values_of(tensors.at("grid")), ElementsAre(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11));
  EXPECT_THAT(values_of(tensors.at("transposed")), ElementsAre(0, 4, 8, 1, 5, 9, 2, 6, 10, 3, 7, 11));
  EXPECT_THAT(values_of(tensors.at("corner")), ElementsAre(6, 7, 10, 11));
  EXPECT_THAT(values_of(tensors.at("column")), ElementsAre(1, 5, 9));
  EXPECT_THAT(values_of(tensors.at("parameter")), ElementsAre(0.5, -2));
  EXPECT_THAT(values_of(tensors.at("scalar")), ElementsAre(7));
  EXPECT_THAT(tensors.at("row").strides, ElementsAre(2, 1));
  EXPECT_THAT(tensors.at("empty").shape, ElementsAre(0, 3));
  EXPECT_EQ(tensors.at("positions").type, std::nullopt);
  EXPECT_EQ(tensors.at("positions").type_name, "I64");
}

TEST_P(TorchFormTest, CopiesNothing) {
  const Tensors tensors = read_torch_file(file_, "weights.bin");
  const auto* const start = reinterpret_cast<const std::byte*>(file_.data());
  EXPECT_THAT(tensors.at("grid").data, AllOf(testing::Gt(start), testing::Lt(start + file_.size())));
  EXPECT_EQ(tensors.at("transposed").data, tensors.at("grid").data);
}

TEST_P(TorchFormTest, IsRefusedWhereverItIsCut) {
  for (size_t size = 0; size < file_.size(); ++size) {
    const std::vector<char> cut(file_.data(), file_.data() + size);  // A copy, for the sanitizer to guard.
    ASSERT_THAT(failure({cut.data(), cut.size()}), HasSubstr("weights.bin is not a usable")) << size;
  }
}

TEST_P(TorchFormTest, RefusesATensorThatLeavesItsStorage) {
  EXPECT_THAT(failure(with(file_, "K\3K\4\x86", "K\4K\4\x86")),
              HasSubstr("\"grid\" reaches past its storage"));
}

TEST_P(TorchFormTest, RefusesOtherGlobalsByName) {
  EXPECT_THAT(failure(with(file_, "_rebuild_parameter", "_import_dotted_nam")),
              HasSubstr("names \"torch._utils._import_dotted_nam\""));
}

INSTANTIATE_TEST_SUITE_P(, TorchFormTest, testing::Values("zip.bin", "protocol4.bin", "older.bin"));

TEST(TorchFileTest, NamesTheFaultOfAPickle) {
  for (const auto& [pickle, cause] : std::vector<std::pair<std::string, const char*>>{
           {"cos\nsystem\n(U\4truetR.", "names \"os.system\""},
           {"\x8c\2os\x8c\6system\x93.", "names \"os.system\""},
           {"c\xff\r\nx\n.", R"(names "\xff\r.x")"},
           {"(ios\nsystem\n.", "opcode 0x69"},
           {"}.", "holds no state dict"},
           {"}U\5model}s.", "holds no state dict"},
           {"]q\0h\0a."s, "holds no state dict"},  // a list that holds itself
           {"N" + std::string(1'000'000, '\x85') + ".", "holds no state dict"},
           {std::string(3'000'000, '('), "over 2097152 steps"},
           {"X\xff\xff\xff\xff", "a string of over 1024 bytes"},
           {"h\7.", "pickle is damaged"},
           {"N(\x85.", "pickle is damaged"},
           {"}(Nu.", "pickle is damaged"},
           {"N)R.", "pickle is damaged"},
           {"}U\1actorch._utils\n_rebuild_tensor_v2\n)Rs.", "does not describe tensors"}}) {
    EXPECT_THAT(failure(older_form(pickle)), HasSubstr(cause)) << pickle.substr(0, 50);
  }
}

TEST(TorchFileTest, CountsTheEntriesThatOrderedDictsCopy) {
  std::string pickle = "ccollections\nOrderedDict\nq\1NN\x86q\2(";
  for (int entry = 0; entry < 10'000; ++entry) pickle += "h\2";
  pickle += "t\x85q\3";
  for (int copy = 0; copy < 10'000; ++copy) pickle += "h\1h\3R";
  EXPECT_THAT(failure(older_form(pickle + ".")), HasSubstr("steps"));
}

TEST(TorchFileTest, RefusesStridesThatOverflow) {
  const std::string huge = "\x8a\x08\0\0\0\0\0\0\0\x40"s;
  EXPECT_THAT(failure(with(saved_by_torch("older.bin"), "K\3K\4\x86", huge + "K\5\x86")),
              HasSubstr("reaches past its storage"));
}

TEST(TorchFileTest, NamesOtherKindsOfFile) {
  EXPECT_THAT(failure("<!DOCTYPE html>"), HasSubstr("neither the zip form nor the older form"));
  EXPECT_THAT(failure(with(saved_by_torch("zip.bin"), "little", "big   ")), HasSubstr("not little-endian"));
}

}  // namespace
}  // namespace shardwise::worker
