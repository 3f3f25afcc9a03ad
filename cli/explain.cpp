#include <algorithm>
#include <memory>
#include <utility>

#include "cli/command.hpp"
#include "cli/selection.hpp"
#include "coll/execution.hpp"
#include "coll/registry.hpp"
#include "core/error.hpp"
#include "topology/devices.hpp"
#include "topology/libraries.hpp"
#include "topology/machine.hpp"
#include "tuner/review.hpp"

namespace trimtab {
namespace {

struct ExplainOptions {
  std::string table;
  std::string op;
  std::string bytes;
  std::string memory = "host";
  std::string form = "blocking";
  std::string to;
  std::string peer;
  int ranks = 0;
  int nodes = 0;
  int ranks_per_gpu = 0;
  bool mps = false;
  bool gaps = false;
  bool cuda_aware = false;

  bool operator==(const ExplainOptions&) const = default;
};

int share_of_fullest(int items, int holders) { return (items - 1) / holders + 1; }

// One rank per GPU, unless this machine has too few for that.
int usual_ranks_per_gpu(int ranks_per_node) {
  const auto gpus = static_cast<int>(count_gpus());
  return gpus == 0 ? 1 : share_of_fullest(ranks_per_node, gpus);
}

Problem as_message(Problem problem, const ExplainOptions& options) {
  problem.to = options.to.empty() ? problem.memory : parse_option("--to", options.to, parse_memory_kind);
  const Shape& shape = problem.shape;
  if (!options.peer.empty()) {
    problem.peer = parse_option("--peer", options.peer, parse_locality);
  } else if (shape.nodes > 1 && shape.ranks_per_node == 1) {
    problem.peer = Locality::remote;
  } else if (can_lie(problem.memory, problem.to, Locality::gpu) && count_gpus() == 1) {
    problem.peer = Locality::gpu;
  }
  if (options.ranks_per_gpu > 0) {
    throw Error{Fault::bad_input, "--ranks-per-gpu does not apply to {}; write --peer gpu for ranks that share a GPU",
                name(problem.op)};
  }
  if (!can_lie(problem.memory, problem.to, problem.peer)) {
    throw Error{Fault::bad_input, "--peer gpu needs managed or device memory for both --memory and --to"};
  }
  if (problem.peer == Locality::remote && shape.nodes == 1) {
    throw Error{Fault::bad_input, "--peer remote needs 2 nodes or more, and as many ranks"};
  }
  if (options.mps && cpu_can_access(problem.memory) && cpu_can_access(problem.to)) {
    throw Error{Fault::bad_input, "--mps does not apply between host or pinned buffers; add --memory device"};
  }
  problem.mps = options.mps;
  problem.gaps = options.gaps;
  return problem;
}

Problem problem_to_explain(ExplainOptions options, const Settings& settings) {
  const Operation op = parse_option("--op", options.op, parse_operation);
  if (has_peer(op)) {
    if (options.ranks == 0) options.ranks = std::max(2, options.nodes);
    const bool remote =
        !options.peer.empty() && parse_option("--peer", options.peer, parse_locality) == Locality::remote;
    if (remote && options.nodes == 0 && settings.virtual_nodes == 1) options.nodes = std::min(2, options.ranks);
  } else if (!options.to.empty() || !options.peer.empty() || options.gaps || options.cuda_aware) {
    throw Error{Fault::bad_input,
                "--to, --peer, --gaps and --cuda-aware apply only to --op p2p, put, get, accumulate and enqueue_p2p"};
  } else if (options.ranks == 0) {
    throw Error{Fault::bad_input, "{} needs the size of its communicator; add it, as in --ranks 4", name(op)};
  }
  if (options.nodes > options.ranks) {
    throw Error{Fault::bad_input, "--nodes {} is more than --ranks {}, which counts the ranks of all nodes",
                options.nodes, options.ranks};
  }
  const int nodes =
      options.nodes > 0 ? options.nodes : std::min(options.ranks, static_cast<int>(settings.virtual_nodes));
  Problem problem{.op = op,
                  .bytes = options.bytes.empty() ? 0 : parse_option("--bytes", options.bytes, parse_bytes),
                  .memory = parse_option("--memory", options.memory, parse_memory_kind),
                  .shape = {options.ranks, nodes, share_of_fullest(options.ranks, nodes)}};
  if (problem.op == Operation::barrier) return {.op = problem.op, .shape = problem.shape};
  if (options.bytes.empty())
    throw Error{Fault::bad_input, "{} needs a size; add one, as in --bytes 64K", name(problem.op)};
  if (has_peer(op)) return as_message(problem, options);
  if (problem.memory == MemoryKind::host) {
    if (options.ranks_per_gpu == 0 && !options.mps) return problem;
    throw Error{Fault::bad_input, "--ranks-per-gpu and --mps do not apply to host memory; add --memory device"};
  }
  if (options.ranks_per_gpu > problem.shape.ranks_per_node) {
    throw Error{Fault::bad_input, "--ranks-per-gpu {} is more than the {} on a node", options.ranks_per_gpu,
                counted(static_cast<std::size_t>(problem.shape.ranks_per_node), "rank")};
  }
  problem.ranks_per_gpu =
      options.ranks_per_gpu > 0 ? options.ranks_per_gpu : usual_ranks_per_gpu(problem.shape.ranks_per_node);
  problem.mps = options.mps;
  return problem;
}

std::string describe_route(const Problem& problem) {
  std::string text = fmt::format("{} {} {} {}, peer {}", name(problem.memory),
                                 is_one_sided(problem.op) ? "memory at the origin, in a" : "to", name(problem.to),
                                 is_one_sided(problem.op) ? "window" : "memory", name(problem.peer));
  if (problem.gaps) text += ", with gaps";
  if (cpu_can_access(problem.memory) && cpu_can_access(problem.to)) return text;
  return fmt::format("{}, {} MPS", text, problem.mps ? "under" : "without");
}

std::string describe_call(const Problem& problem, Form form) {
  std::string text = form == Form::blocking ? "" : fmt::format("{} ", name(form));
  text += name(problem.op);
  if (has_peer(problem.op)) {
    text += fmt::format(" of {} bytes {} {}", format_bytes(problem.bytes), is_one_sided(problem.op) ? "with" : "from",
                        describe_route(problem));
  } else if (problem.op != Operation::barrier) {
    text += fmt::format(" of {} bytes in {} memory", format_bytes(problem.bytes), name(problem.memory));
  }
  text += fmt::format(", {} on {}", counted(static_cast<std::size_t>(problem.shape.ranks), "rank"),
                      counted(static_cast<std::size_t>(problem.shape.nodes), "node"));
  if (problem.ranks_per_gpu > 0)
    text += fmt::format(", {} per GPU, {} MPS", problem.ranks_per_gpu, problem.mps ? "under" : "without");
  return text;
}

std::string describe_origin(const Selection& selection, std::size_t rule) {
  const Policy::Origin origin = selection.policy.origin(rule);
  if (origin.source == Policy::Source::safe_default) return "the safe default";
  if (origin.source == Policy::Source::offload) return "TRIMTAB_OFFLOAD";
  const bool is_built_in = origin.source == Policy::Source::built_in;
  return fmt::format("rules[{}] of {}", origin.rule, is_built_in ? "the built-in table" : selection.settings.table);
}

void print_explanation(std::string_view label, std::string_view value) { fmt::print("{:<11}{}\n", label, value); }

void explain_forced(const Choice& choice, const Facts& facts) {
  const std::string algorithm = format_choice(catalogue(), choice);
  if (const std::string_view reason = obstacle(choice, facts); !reason.empty()) {
    throw Error{Fault::cannot_run, "TRIMTAB_FORCE: {} cannot run this call ({}); force another algorithm", algorithm,
                reason};
  }
  print_explanation("algorithm", algorithm);
  print_explanation("chosen by", "TRIMTAB_FORCE");
}

void explain_selected(const Selection& selection, const Plan& plan, const Facts& facts) {
  const Selector::Entry& winner = plan.select(facts);
  print_explanation("algorithm", format_choice(catalogue(), winner.choice));
  print_explanation("chosen by", describe_origin(selection, winner.rule));
  const Rule& rule = selection.policy.rules()[winner.rule];
  print_explanation("rule", format_rule(rule, catalogue()));
  if (rule.extrapolated) {
    print_explanation("evidence",
                      "extrapolated by a cost model; `trimtab tune` on a job of this shape would measure it");
  }
  for (const Selector::Entry& entry : plan.selector().entries(facts.problem.op, facts.problem.memory)) {
    if (&entry == &winner) break;
    if (!entry.matches(facts.problem)) continue;
    print_explanation("gave way", fmt::format("{}, {}: {}", describe_origin(selection, entry.rule),
                                              format_choice(catalogue(), entry.choice), obstacle(entry.choice, facts)));
  }
}

void explain_choice(const Selection& selection, const Plan& plan, const Facts& facts) {
  if (const std::optional<Choice>& forced = plan.forced(facts.problem.op)) {
    explain_forced(*forced, facts);
  } else {
    explain_selected(selection, plan, facts);
  }
}

void explain_enqueued(const Selection& selection, const Plan& plan, const Facts& given) {
  const Facts facts = facts_on_a_stream(plan, given);
  if (has_peer(facts.problem.op)) {
    print_explanation("sender",
                      "each end chooses by its own buffer; this one goes by " + describe_route(facts.problem));
  } else if (facts.problem.memory != given.problem.memory) {
    print_explanation("memory", "ipc and nccl are chosen as for device memory, since the ranks' kinds may differ");
  }
  explain_choice(selection, plan, facts);
}

// The sender decides first, on a guess. Only if it announces the message do the true kinds and locality count.
void explain_message(const Selection& selection, const Plan& plan, Facts facts) {
  Facts guess = facts;
  guess.problem = senders_guess(facts.problem);
  const std::string basis =
      guess.problem == facts.problem
          ? ""
          : fmt::format("; it cannot see the destination, and goes by {}", describe_route(guess.problem));
  const std::optional<Choice>& forced = plan.forced(Operation::p2p);
  const Choice* const carrier = plan.carrier(guess);
  if (carrier != nullptr) {
    print_explanation("sender", "carries the data in the message" + basis);
    facts = guess;
  } else {
    const bool could_carry = facts.problem.bytes <= facts.eager_limit_bytes;
    print_explanation("sender",
                      "announces the message, and the receiver chooses" + (could_carry && !forced ? basis : ""));
    facts.announced = true;
  }
  if (forced && (carrier == nullptr || carrier == &*forced)) {
    explain_forced(*forced, facts);
    return;
  }
  explain_selected(selection, plan, facts);
  if (forced) print_explanation("gave way", fmt::format("TRIMTAB_FORCE: {}", obstacle(*forced, facts)));
}

bool is_native_from_the_start(const Settings& settings, const Plan& plan, const Facts& facts) {
  const Problem& problem = facts.problem;
  const bool has_gpu = problem.memory != MemoryKind::host || (settings.gpu && gpu_is_visible());
  const Unknowns unknowns{has_gpu && problem.op != Operation::barrier, has_private_counts(problem.op)};
  return native_from_the_start(plan, facts, unknowns, settings.check).has_value();
}

void explain_collective(const Selection& selection, const Plan& plan, Facts facts) {
  if (!facts.blocking && is_native_from_the_start(selection.settings, plan, facts)) {
    facts.blocking = true;
    facts.libraries.ucc = facts.libraries.hcoll = false;
  }
  explain_choice(selection, plan, facts);
}

bool has_one_socket() {
  const Properties machine = describe_machine();
  return !machine.contains("sockets") || machine.at("sockets") == "1";
}

void explain_table(const Selection& selection) {
  const TableChoice& choice = selection.choice;
  if (selection.settings.disable) return;
  print_explanation("table", choice.describe());
  for (const PassedOverTable& other : choice.passed_over) {
    print_explanation(other.is_damaged ? "damaged" : "not used",
                      other.is_damaged ? other.reason : fmt::format("{}: {}", other.file, other.reason));
  }
}

int explain_search(const Selection& selection) {
  if (selection.settings.disable) print_explanation("table", "none, as TRIMTAB_DISABLE is set");
  explain_table(selection);
  for (const auto& [label, facts] : {std::pair{"machine", describe_machine()}, {"libraries", library_versions()}}) {
    std::string_view heading = label;
    for (const auto& [key, value] : facts) {
      print_explanation(std::exchange(heading, ""), fmt::format("{:<14}{}", key, value));
    }
  }
  if (selection.choice.how != TableChoice::How::searched) return exit_success;
  std::string_view heading = "searched";
  for (const TableFolder& folder : table_folders(selection.settings)) {
    print_explanation(std::exchange(heading, ""), folder.path.native());
  }
  return exit_success;
}

int explain_call(const ExplainOptions& options) {
  const Selection selection = load_selection(options.table);
  if (options == ExplainOptions{.table = options.table}) return explain_search(selection);
  if (options.op.empty()) throw Error{Fault::bad_input, "--op is required to explain a call, as in --op allreduce"};
  const Problem problem = problem_to_explain(options, selection.settings);
  const bool leaves_host = problem.memory != MemoryKind::host || problem.to != MemoryKind::host;
  if (leaves_host && !selection.settings.gpu) {
    throw Error{Fault::bad_input, "TRIMTAB_GPU=0 has every buffer taken for host memory; unset it for other kinds"};
  }
  warn_of_other_machine(selection.table, selection.settings.table);
  const Form form = parse_option("--form", options.form, parse_form);
  if (!is_collective(problem.op) && form != Form::blocking) {
    throw Error{Fault::bad_input, "--form applies only to collectives; {} is served alike in every form",
                name(problem.op)};
  }
  Facts facts = ideal_facts(problem, form);
  if (problem.shape.nodes == 1 && has_one_socket()) facts.divides = {};
  facts.shared_memory = facts.shared_memory && selection.settings.shared_memory;
  facts.cross_memory = facts.cross_memory && selection.settings.shared_memory && selection.settings.cross_memory;
  facts.ipc = facts.ipc && selection.settings.shared_memory && selection.settings.ipc;
  facts.eager_limit_bytes = selection.settings.eager_bytes;
  facts.cuda_aware = options.cuda_aware;
  facts.libraries.nccl = selection.settings.nccl_communicators > 0;
  const Plan plan{selection.policy, problem.shape};

  print_explanation("call", describe_call(problem, form));
  if (selection.settings.disable || (!selection.settings.gpu && has_peer(problem.op) && !is_enqueued(problem.op))) {
    print_explanation("algorithm", "native");
    print_explanation("chosen by", selection.settings.disable ? "TRIMTAB_DISABLE" : "TRIMTAB_GPU=0");
  } else if (problem.bytes == 0 && problem.op != Operation::barrier) {
    print_explanation("algorithm", "none, as the call moves no data");
  } else if (problem.op == Operation::p2p) {
    explain_message(selection, plan, facts);
  } else if (is_enqueued(problem.op)) {
    explain_enqueued(selection, plan, facts);
  } else {
    explain_collective(selection, plan, facts);
  }
  explain_table(selection);
  return exit_success;
}

}  // namespace

Command explain_command() {
  const auto options = std::make_shared<ExplainOptions>();
  return {
      .name = "explain",
      .summary = "Show which table applies and which algorithm a call would use, and why",
      .examples = {"trimtab explain", "trimtab explain --op allreduce --bytes 64K --ranks 4",
                   "trimtab explain --table site.json --op bcast --bytes 1M --ranks 4 --memory device --mps",
                   "trimtab explain --op p2p --bytes 1M --memory device --to host --peer remote",
                   "trimtab explain --op put --bytes 1M --memory host --to device"},
      .options =
          {
              {"--table", "TABLE", &options->table,
               "The table to consult, or builtin; by default TRIMTAB_TABLE, or else the best one found"},
              {"--op", "OP", &options->op,
               "The operation, such as allreduce; without one, only the table is explained"},
              {"--bytes", "SIZE", &options->bytes,
               "The buffer's size, such as 64K; where each rank has a block, the largest of those"},
              {"--form", "FORM", &options->form, "For a collective: blocking, nonblocking or persistent"},
              {"-n,--ranks", "N", &options->ranks,
               "The ranks of the communicator, on all nodes; for calls with a peer, by default 2"},
              {"--nodes", "N", &options->nodes, "The nodes that they are spread over; by default 1"},
              {"--memory", "KIND", &options->memory,
               "host, pinned, managed or device; a message's source, or a one-sided call's origin"},
              {"--to", "KIND", &options->to,
               "The kind of a message's destination, or of a window; by default that of --memory"},
              {"--peer", "WHERE", &options->peer, "Not for collectives: gpu (both buffers on one GPU), node or remote"},
              {"--gaps", "", &options->gaps, "Not for collectives: the buffers' datatypes have gaps"},
              {"--cuda-aware", "", &options->cuda_aware, "For p2p: Open MPI itself takes GPU memory"},
              {"--ranks-per-gpu", "N", &options->ranks_per_gpu,
               "By default a node's ranks share this machine's GPUs, or have one each if it has none"},
              {"--mps", "", &options->mps, "The ranks use CUDA's Multi-Process Service"},
          },
      .run = [options] { return explain_call(*options); }};
}

}  // namespace trimtab
