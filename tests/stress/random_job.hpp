// A random program under a random table and random settings. --gtest_shuffle draws others.
#pragma once

#include "coll/registry.hpp"
#include "table/table.hpp"
#include "tests/messages/scenario_jobs.hpp"
#include "tests/support/dice.hpp"
#include "tests/support/sampling.hpp"
#include "tests/support/sandbox.hpp"

namespace trimtab {

inline Rule random_rule(Dice& dice) {
  const std::size_t algorithm = dice.below(catalogue().size());
  const AlgorithmInfo& info = catalogue()[algorithm];
  Rule rule{.op = info.op, .choice = {algorithm}};
  for (const ParameterInfo& parameter : info.parameters) {
    const std::size_t any = parameter.min + dice.below(std::min<std::size_t>(parameter.max - parameter.min + 1, 9000));
    rule.choice.parameters.*parameter.field = dice.one_in(2) ? dice.pick(parameter.sweep) : any;
  }
  if (dice.one_in(4)) rule.ranks_per_node.min = 1 + dice.below(3);
  if (info.op == Operation::barrier) return rule;
  if (dice.one_in(2)) rule.memory = {dice.pick(all_memory_kinds)};
  if (dice.one_in(2)) rule.bytes.min = dice.below(std::size_t{1} << dice.below(15));
  if (dice.one_in(2)) rule.bytes.max = rule.bytes.min + dice.below(std::size_t{1} << dice.below(17));
  return rule;
}

inline Table random_table(Dice& dice) {
  Table table{.rules = std::vector<Rule>(dice.one_in(8) ? 0 : dice.below(300))};
  for (Rule& rule : table.rules) rule = random_rule(dice);
  return table;
}

inline Environment random_settings(Dice& dice) {
  const std::map<std::string, std::vector<const char*>> unusual{{"TRIMTAB_CHECK", {"1"}},
                                                                {"TRIMTAB_CROSS_MEMORY", {"0"}},
                                                                {"TRIMTAB_EAGER_BYTES", {"4K", "20K"}},
                                                                {"TRIMTAB_IPC", {"0"}},
                                                                {"TRIMTAB_IPC_CACHE_ENTRIES", {"0", "2"}},
                                                                {"TRIMTAB_POOL_BYTES", {"0", "100K"}},
                                                                {"TRIMTAB_PROGRESS_THREAD", {"1"}},
                                                                {"TRIMTAB_SHARED_BYTES", {"64K", "300K"}},
                                                                {"TRIMTAB_STAGING_BYTES", {"64K"}}};
  Environment environment{{"TRIMTAB_VIRTUAL_NODES", dice.pick(std::array{"1", "1", "2", "3"})}};
  for (const auto& [variable, values] : unusual) {
    if (dice.one_in(5)) environment.emplace(variable, dice.pick(values));
  }
  return environment;
}

class RandomJob {
 public:
  explicit RandomJob(int number, int steps = is_long_run() ? 2000 : 700)
      : seed_{shuffling_seed()},
        trace_{__FILE__, __LINE__,
               seed_ == 0 ? "" : fmt::format("repeat it with --gtest_shuffle --gtest_random_seed={}", seed_)} {
    const unsigned own_seed = seed_ * 10 + number;
    Dice dice{own_seed};
    const int lanes = dice.one_in(4) ? 2 : 1;
    ranks = 2 + static_cast<int>(dice.below(4));
    arguments = fmt::format("a_random_program seed={} steps={} lanes={}{}", own_seed, steps / lanes, lanes,
                            lanes > 1 ? " threads=multiple" : "");
    environment = random_settings(dice);
    has_threads = lanes > 1 || environment.contains("TRIMTAB_PROGRESS_THREAD");
    environment.emplace("TRIMTAB_TABLE", scratch_.write("table.json", format_table(random_table(dice), catalogue())));
  }

  std::string arguments;
  Environment environment;
  int ranks = 0;
  bool has_threads = false;

 private:
  unsigned seed_;
  testing::ScopedTrace trace_;
  ScratchDirectory scratch_;
};

}  // namespace trimtab
