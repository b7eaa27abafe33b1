#include "support/machine/machine_memory.h"

#include <list>

#include <catch2/catch.hpp>
#include <sys/sysinfo.h>

#include "ir/tensor.h"

namespace brz {

TEST_CASE("tensors that fit only one by one are refused") {
  struct sysinfo machine{};
  REQUIRE(sysinfo(&machine) == 0);
  constexpr int64_t kBlock = MachineShare::kSmallest;
  const auto most =
      static_cast<int64_t>((machine.totalram + machine.totalswap) * machine.mem_unit) / kBlock;
  std::list<MachineShare> taken;
  const auto take_too_many = [&] {
    while (std::ssize(taken) <= most) taken.emplace_back(kBlock);
  };
  CHECK_THROWS_WITH(take_too_many(), Catch::Contains("out of memory"));
  CHECK_THROWS_WITH(Tensor::allocate(DType::u8, {kBlock}), Catch::Contains("the machine has"));
  taken.pop_back();
  CHECK(Tensor::allocate(DType::u8, {kBlock}).bytes() == kBlock);
}

}  // namespace brz
