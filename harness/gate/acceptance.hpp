// The verdict of `hetbench check`, in words that need no knowledge of interconnects.
#pragma once

#include "profile/profile.hpp"
#include "results/results.hpp"

namespace hetbench {

/// What the probe found of the things that a profile requires.
struct Equipment {
  std::vector<std::string> present;
  std::vector<std::string> missing;  ///< Each with the cause.
};

CheckPart judge_equipment(const Equipment& equipment);

/// A check that this machine could not run withholds the pass, unless its name has one of `waived` in it.
CheckPart judge_correctness(const std::vector<RuleCheck>& checks, const std::vector<std::string>& waived);

CheckPart judge_measurement(const Results& results);

/// `judgements` are those of the profile's budgets.
CheckPart judge_speed(const std::vector<Judgement>& judgements, const Profile& profile);

/// For a part that could not be done, or not to its end. `part` is what is known of it so far, and a failure stands.
CheckPart unfinished(CheckPart part, const std::string& cause);

/// The verdict is that of the worst part.
Check conclude_check(std::vector<CheckPart> parts, const std::string& host, const std::string& profile);

std::string to_text(const Check& check);

/// A test for each part. One that is inconclusive fails too, so that no CI system shows it as green.
std::string to_junit(const Check& check);

}  // namespace hetbench
