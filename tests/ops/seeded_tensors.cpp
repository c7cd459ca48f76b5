// Gives every test of tensors the same random numbers in every run. LibTorch would otherwise seed
// its generator from the clock, and a test with a tolerance could fail once in a hundred runs.
#include <ATen/Context.h>

#include <catch2/reporters/catch_reporter_event_listener.hpp>
#include <catch2/reporters/catch_reporter_registrars.hpp>

namespace onmt::test {
namespace {

class SeedsTensors final : public Catch::EventListenerBase {
 public:
  using EventListenerBase::EventListenerBase;
  void testCaseStarting(const Catch::TestCaseInfo& /*test*/) override { at::manual_seed(1); }
};

}  // namespace
}  // namespace onmt::test

CATCH_REGISTER_LISTENER(onmt::test::SeedsTensors)
