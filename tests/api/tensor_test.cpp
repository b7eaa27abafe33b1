#include <array>
#include <limits>

#include "braze/braze.h"
#include "tests/support/catch.h"

namespace braze {
namespace {

static_assert(dtype_of<bool>() == DType::boolean && dtype_of<uint16_t>() == DType::u16 &&
              dtype_of<long long>() == DType::i64 && dtype_of<double>() == DType::f64);

TEST_CASE("a tensor borrows elements, and keeps their owner") {
  auto owner = std::make_shared<std::array<int32_t, 6>>(std::array{1, 2, 3, 4, 5, 6});
  const std::weak_ptr<void> watch = owner;
  {
    const Tensor tensor = Tensor::borrow(DType::i32, {2, 3}, owner->data(), owner);
    CHECK(tensor.data() == owner->data());
    owner.reset();
    CHECK_FALSE(watch.expired());
    CHECK(tensor.element_count() == 6);
    CHECK(tensor.byte_count() == 24);
    CHECK(to_string(tensor) == "i32[2, 3] = [1, 2, 3, 4, 5, 6]");
  }
  CHECK(watch.expired());
}

TEST_CASE("a tensor prints extreme and absent values") {
  const uint64_t largest = std::numeric_limits<uint64_t>::max();
  CHECK(to_string(Tensor::borrow(DType::u64, {}, &largest)) == "u64[] = 18446744073709551615");
  CHECK(to_string(Tensor::borrow(DType::f32, {0, 2}, nullptr)) == "f32[0, 2] = []");
}

TEST_CASE("a tensor of strings owns them, and cannot be made of bytes") {
  const Tensor texts = Tensor::from_strings({3}, {"a\"b", "", std::string(1, '\0')});
  CHECK(texts.string_at(0) == "a\"b");
  CHECK(to_string(texts) == R"(string[3] = ["a\"b", "", "\x00"])");
  CHECK_THROWS_WITH(texts.string_at(3), mentions("position 3"));
  CHECK_THROWS_WITH(Tensor::from_strings({2}, {"a"}), mentions("2 elements"));
  CHECK_THROWS_WITH(Tensor::allocate(DType::string, {1}), mentions("from_strings"));
  CHECK_THROWS_WITH(Tensor::borrow(DType::string, {1}, texts.data()), mentions("from_strings"));
}

TEST_CASE("a tensor refuses what cannot be") {
  CHECK_THROWS_WITH(Tensor::allocate(DType::f32, {2, -1}), mentions("negative"));
  CHECK_THROWS_AS(Tensor::allocate(DType::f32, {int64_t{1} << 40, int64_t{1} << 40}), Error);
  CHECK_THROWS_WITH(Tensor::borrow(DType::f32, {1}, nullptr), mentions("null"));
  CHECK_THROWS_WITH(Tensor::allocate(DType::f32, {1}).elements<double>(), mentions("not f64"));
}

}  // namespace
}  // namespace braze
