#include "absl/strings/str_replace.h"
#include "core/sampling/epoch_tracker.h"
#include "core/sampling/saved_state.h"
#include "tests/support/status_matchers.h"

namespace feedline {
namespace {

constexpr absl::StatusCode kMismatch = absl::StatusCode::kFailedPrecondition;

// Five steps of two samples.
class Tracker : public testing::Test {
 protected:
  EpochTracker::Pass Take(int steps) {
    EpochTracker::Pass pass = tracker_.Begin();
    for (int i = 0; i < steps; ++i) tracker_.Advance(pass);
    return pass;
  }
  Cursor Next() const { return tracker_.next().start(); }
  Cursor Saved(int64_t unconsumed = 0) const { return tracker_.Checkpoint(unconsumed).value(); }

  EpochTracker tracker_{EpochPlan::Create(10, {2}).value()};
};

TEST_F(Tracker, APassMovesToTheNextEpochWhetherWholeOrLeftEarly) {
  tracker_.End(Take(5));
  EXPECT_EQ(Next(), (Cursor{1, 0}));
  tracker_.End(Take(2));
  EXPECT_EQ(Next(), (Cursor{2, 0}));
  EXPECT_EQ(Saved(), (Cursor{1, 4}));
  Take(2);  // Never ended.
  EXPECT_EQ(Next(), (Cursor{3, 0}));
}

TEST_F(Tracker, APeekMovesNothing) {
  ASSERT_OK(tracker_.Restore({3, 4}));
  const EpochTracker::Pass peek = Take(1);
  EXPECT_EQ(Saved(), (Cursor{3, 6}));
  tracker_.End(peek);
  EXPECT_EQ(Next(), (Cursor{3, 4}));
  EXPECT_EQ(Saved(), (Cursor{3, 4}));
}

TEST_F(Tracker, APeekInsideAPassLeavesThatPassItsState) {
  EpochTracker::Pass outer = Take(2);
  tracker_.End(Take(1));
  EXPECT_EQ(Saved(), (Cursor{0, 4}));
  EXPECT_EQ(tracker_.epoch(), 0);
  EXPECT_EQ(tracker_.steps_remaining(), 3);
  tracker_.Advance(outer);
  EXPECT_EQ(Saved(), (Cursor{0, 6}));
}

TEST_F(Tracker, TheOnlyBatchOfAPassIsNoPeek) {
  ASSERT_OK(tracker_.Restore({0, 8}));
  tracker_.End(Take(1));
  EXPECT_EQ(Next(), (Cursor{1, 0}));
}

TEST_F(Tracker, StateAfterTheLastBatchIsTheNextEpoch) {
  const EpochTracker::Pass pass = Take(5);
  EXPECT_EQ(Saved(), (Cursor{1, 0}));
  EXPECT_EQ(tracker_.epoch(), 0);
  EXPECT_EQ(tracker_.steps_remaining(), 0);
  tracker_.End(pass);
  EXPECT_EQ(tracker_.epoch(), 1);
  EXPECT_EQ(tracker_.steps_remaining(), 5);
}

TEST_F(Tracker, UnconsumedBatchesAreTakenBackAcrossEpochs) {
  tracker_.End(Take(5));
  ASSERT_OK(tracker_.SetEpoch(1));
  Take(1);
  EXPECT_EQ(Saved(1), (Cursor{1, 0}));
  EXPECT_EQ(Saved(3), (Cursor{0, 6}));
  EXPECT_TRUE(FailsWith(tracker_.Checkpoint(7), absl::StatusCode::kInvalidArgument, "0 to 6"));
}

TEST_F(Tracker, SetEpochKeepsOnlyAPositionJustRestoredIntoIt) {
  ASSERT_OK(tracker_.Restore({3, 4}));
  ASSERT_OK(tracker_.SetEpoch(3));
  EXPECT_EQ(Next(), (Cursor{3, 4}));
  tracker_.End(Take(2));
  ASSERT_OK(tracker_.SetEpoch(3));
  EXPECT_EQ(Next(), (Cursor{3, 0}));
  ASSERT_OK(tracker_.Restore({3, 4}));
  ASSERT_OK(tracker_.SetEpoch(2));
  EXPECT_EQ(Next(), (Cursor{2, 0}));
}

TEST_F(Tracker, SetEpochInsideAPassOutlastsThatPass) {
  EpochTracker::Pass pass = Take(4);
  ASSERT_OK(tracker_.SetEpoch(0));
  tracker_.Advance(pass);
  tracker_.End(pass);
  EXPECT_EQ(Next(), (Cursor{0, 0}));
  EXPECT_EQ(Saved(), (Cursor{0, 0}));
}

TEST_F(Tracker, SuspendingMakesTheNextPassTheRest) {
  const EpochTracker::Pass pass = Take(1);
  ASSERT_OK(tracker_.Suspend());
  tracker_.End(pass);
  EXPECT_EQ(Next(), (Cursor{0, 2}));
  EXPECT_EQ(Saved(), (Cursor{0, 2}));

  tracker_.End(Take(3));
  ASSERT_OK(tracker_.Suspend(/*unconsumed=*/1));
  EXPECT_EQ(Next(), (Cursor{0, 6}));
  EXPECT_EQ(Saved(2), (Cursor{0, 2}));
}

TEST_F(Tracker, SetEpochDoesNotReplayAnEpochThatWasSavedAtItsEnd) {
  ASSERT_OK(tracker_.Restore({4, 0}));
  ASSERT_OK(tracker_.SetEpoch(3));
  EXPECT_EQ(tracker_.steps_remaining(), 0);
  EXPECT_EQ(Saved(), (Cursor{4, 0}));
  tracker_.End(Take(0));
  EXPECT_EQ(Next(), (Cursor{4, 0}));
  ASSERT_OK(tracker_.SetEpoch(3));
  EXPECT_EQ(tracker_.steps_remaining(), 5);
}

const OrderIdentity kOrder{"abc", 10, true, UINT64_MAX};
// Users' checkpoints hold this text.
constexpr char kVersion1[] =
    R"({"version":1,"order_version":1,"num_samples":10,"fingerprint":"abc","shuffle":true,)"
    R"("seed":18446744073709551615,"epoch":3,"position":4})";

TEST(SavedState, IsPinned) {
  EXPECT_EQ(SaveState(kOrder, {3, 4}), kVersion1);
  EXPECT_EQ(LoadState(kOrder, kVersion1).value(), (Cursor{3, 4}));
}

TEST(SavedState, ShowsBothValuesOfWhatDiffers) {
  EXPECT_TRUE(FailsWith(LoadState({"abc", 10, true, 7}, kVersion1), kMismatch,
                        "seed 18446744073709551615, but this loader has 7"));
  EXPECT_TRUE(FailsWith(LoadState({"abc", 10, false, UINT64_MAX}, kVersion1), kMismatch,
                        "shuffle true, but this loader has false"));
  EXPECT_TRUE(FailsWith(LoadState({"xyz", 10, true, UINT64_MAX}, kVersion1), kMismatch,
                        R"("abc", but this loader has "xyz")"));
}

TEST(SavedState, RefusesWhatIsNotState) {
  const auto changed = [](const char* from, const char* to) {
    return absl::StrReplaceAll(kVersion1, {{from, to}});
  };
  for (const std::string& text :
       {std::string("[]"), std::string("{}"), std::string("{"), std::string(1 << 20, '['),
        changed(":4}", ":11}"), changed(":4}", ":-1}"), changed(":3,", ":\"3\","),
        changed("{\"version\":1", "{\"version\":2")}) {
    EXPECT_TRUE(FailsWith(LoadState(kOrder, text), kMismatch)) << text.substr(0, 200);
  }
}

}  // namespace
}  // namespace feedline
